"""Harrell's and Uno's C with their influence values, from each row's sums over its pairs.

`concordance` defines the time ranks and counts inversions in total. Here each inversion is also
added to both of its rows.
"""

from functools import cached_property
from typing import Self

import numpy as np

from orsf_ref.core import Outcome
from orsf_ref.core.arrays import Floats, Ints
from orsf_ref.metrics.auc import compute_placements
from orsf_ref.metrics.cohort import SortedCohort, find_run_bounds, sum_remaining_rows
from orsf_ref.metrics.concordance import Ranks, compute_time_ranks, rank_comparable_rows
from orsf_ref.metrics.influence import Estimate, HorizonCohort


class _PairSet:
    """The pairs of a case i and a row j of higher time rank, each of weight v_i w_j.

    The arrays are sorted by `rank`, and `index` gives each one's row in the cohort.
    """

    def __init__(self, rank: Ranks, index: Ints, v: Floats, w: Floats) -> None:
        self.rank, self.index, self.v, self.w = rank, index, v * (rank & 1), w

    @cached_property
    def comparable(self) -> Floats:
        """The weight of each row's pairs."""
        return _sum_tied_pairs(np.zeros(len(self.rank), np.int64), self.rank, self.v, self.w)

    def sum_concordant(self, risk_rank: Ints) -> Floats:
        """Return the weight of each row's concordant pairs, plus half that of its tied pairs."""
        count = len(self.index)
        risk, order = np.divmod(np.sort(risk_rank[self.index] * count + np.arange(count)), count)
        in_risk_order = self.rank[order], self.v[order], self.w[order]
        total = _sum_inversions(*in_risk_order)
        if np.any(risk[1:] == risk[:-1]):
            total += _sum_tied_pairs(risk, *in_risk_order) / 2
        concordant = np.empty(count)
        concordant[order] = total
        return concordant


class ComparablePairs:
    """The weighted pairs of a concordance index, on which any risks can be scored."""

    def __init__(self, *pair_sets: _PairSet, later: HorizonCohort | None = None) -> None:
        """With `later`, each case up to that horizon is also paired with all rows after it."""
        self.pair_sets, self.later = pair_sets, later

    @classmethod
    def create_harrell(cls, cohort: SortedCohort) -> Self:
        """Return the pairs of `concordance_index`."""
        rank, index, sign = rank_comparable_rows(cohort)
        return cls(_PairSet(rank, index, cohort.weight[index], cohort.weight[index] * sign))

    @classmethod
    def create_uno(cls, horizon: HorizonCohort) -> Self:
        """Return the pairs whose case i has its event by the horizon, weighted by 1 / G(T_i-)^2.

        A pair with an earlier competing event j has the weight 1 / (G(T_i-) G(T_j-)).
        """
        cohort, ended = horizon.cohort, np.flatnonzero(horizon.has_ended)
        outcome = Outcome(cohort.outcome.time, cohort.is_case)[ended]
        index = outcome.sort_rows(stable=False)
        rank = compute_time_ranks(outcome[index])
        w, v = cohort.weight[index], cohort.event_weight[index]
        pair_sets = [_PairSet(rank, index, v * (v / w), w)]
        if cohort.is_competing.any():
            reversed_rank = 2 * len(index) - rank[::-1].astype(np.int64)
            competing_weight = v * cohort.is_competing[index]
            pair_sets.append(_PairSet(reversed_rank, index[::-1], v[::-1], competing_weight[::-1]))
        return cls(*pair_sets, later=horizon)

    def estimate_concordance(self, risk_rank: Ints) -> Estimate:
        """Return C for the ranks of the risks. The censoring weights count as known."""
        concordant, comparable = np.zeros((2, len(risk_rank)))
        for pairs in self.pair_sets:
            concordant += np.bincount(pairs.index, pairs.sum_concordant(risk_rank), len(risk_rank))
            comparable += np.bincount(pairs.index, pairs.comparable, len(risk_rank))
        if self.later is not None:
            cohort = self.later.cohort
            v = self.later.is_case * cohort.event_weight * (cohort.event_weight / cohort.weight)
            w = ~self.later.has_ended * cohort.weight
            as_case, as_control = compute_placements(risk_rank, v, w)
            concordant += v * w.sum() * as_case + w * v.sum() * as_control
            comparable += v * w.sum() + w * v.sum()
        value = float(np.clip(concordant.sum() / comparable.sum(), 0, 1))
        return Estimate(value, (concordant - value * comparable) / (comparable.sum() / 2))


def _sum_tied_pairs(risk: Ints, rank: Ranks, v: Floats, w: Floats) -> Floats:
    """Return the weight of each row's pairs within its run of equal `risk`, sorted by rank."""
    is_new_risk = np.diff(risk, prepend=-1) != 0
    is_new_rank = is_new_risk | (rank != np.roll(rank, 1))
    (run_start, run_stop), (rank_start, rank_stop) = map(
        find_run_bounds, (is_new_risk, is_new_rank)
    )
    cases, controls = np.cumulative_sum(v, include_initial=True), sum_remaining_rows(w)
    as_case = v * (controls[rank_stop] - controls[run_stop])
    as_control: Floats = w * (cases[rank_start] - cases[run_start])
    return as_case + as_control


def _sum_inversions(rank: Ranks, v: Floats, w: Floats) -> Floats:
    """Return the weight of each row's inversions: a row of higher rank that precedes a case.

    From the highest bit down, rows that agree in all higher bits are adjacent. Within each such
    group, the 1s that precede a 0 are its inversions. A stable partition then puts the 0s first.
    """
    total, position = np.zeros(len(rank)), np.arange(len(rank))
    for bit in range(int(rank.max()).bit_length() - 1, 0, -1):
        is_one = (rank & (1 << bit)) != 0
        zeros, ones = np.flatnonzero(~is_one), np.flatnonzero(is_one)
        order, split = np.concatenate([zeros, ones]), len(zeros)
        group = rank >> bit >> 1
        bounds = np.r_[0, np.flatnonzero(group[1:] != group[:-1]) + 1, len(rank)]
        ones_before = np.cumulative_sum(is_one, dtype=np.int32, include_initial=True)[bounds]
        zeros_before = bounds - ones_before
        rank, position = rank.take(order), position.take(order)
        v, w, total = v.take(order), w.take(order), total.take(order)
        controls = np.cumulative_sum(w[split:], include_initial=True)
        cases = np.cumulative_sum(v[:split], include_initial=True)
        before_group = controls[ones_before[:-1]].repeat(np.diff(zeros_before))
        through_group = cases[zeros_before[1:]].repeat(np.diff(ones_before))
        total[:split] += v[:split] * (controls.take(zeros - np.arange(split)) - before_group)
        total[split:] += w[split:] * (through_group - cases.take(ones - np.arange(len(ones))))
    result = np.empty(len(rank))
    result[position] = total
    return result
