"""Large inputs from short descriptions: rows, and forests to predict from.

They come from the draws of section 1, by arithmetic that every platform rounds identically.
"""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from orsf_ref.core import Outcome, draws
from orsf_ref.core.arrays import Floats, Ints, compute_offsets
from orsf_ref.inputs import EncodedData
from orsf_ref_conformance.messages import write_arrays, write_table
from orsf_ref_conformance.schema import Json


def generate(
    key: int,
    rows: int,
    levels: list[int],
    times: int,
    weighted: bool = False,
    *,
    columns: int | None = None,
    event_rate: float = 0.75,
    causes: int = 0,
    entry: bool = False,
    rows_per_subject: float = 0,
    diagonal: int = 0,
) -> EncodedData:
    """Generate rows. `levels` is repeated until there are `columns` of them.

    With u(j) = uniform(draw(key, j), row), and p columns:

        x_j    = floor(u(j) levels_j) / levels_j
        time   = 1 + floor(times u(p) / (1 + 4 x_0 + 2 x_{p-1}))
        event  = u(p + 1) < event_rate
        weight = 2 ** (floor(5 u(p + 2)) - 2) if weighted, or else 1
        cause  = 1 + floor(causes ((u(p + 3)^2 + x_0) mod 1)), for an event
        entry  = floor(time u(p + 4)^2)

    A row begins a new subject if u(p + 5) `rows_per_subject` < 1. With `entry`, a subject's rows
    are shifted to follow one another, and only the last keeps its event. A `diagonal` other
    than 0 then replaces x with that multiple of the identity matrix.

    >>> table = generate(key=1, rows=3, levels=[2, 4], times=10)
    >>> table.x.shape, table.weight
    ((3, 2), array([1., 1., 1.]))
    """
    n_levels = np.resize(levels, p := columns or len(levels))
    u = draws.uniform(draws.draw(key, np.arange(p + 6)), np.arange(rows)[:, None])
    x = np.floor(u[:, :p] * n_levels) / n_levels
    time = 1 + np.floor(times * u[:, p] / (1 + 4 * x[:, 0] + 2 * x[:, -1]))
    outcome = Outcome(time, u[:, p + 1] < event_rate)
    if entry:
        outcome = replace(outcome, entry=np.floor(time * u[:, p + 4] ** 2))
    if rows_per_subject:
        outcome = _group_rows(outcome, np.append(0, u[1:, p + 5] * rows_per_subject < 1).cumsum())
    if causes:
        cause = 1 + (causes * ((u[:, p + 3] ** 2 + x[:, 0]) % 1)).astype(int)
        outcome = replace(outcome, cause=cause * outcome.event, causes=tuple(range(1, causes + 1)))
    weight = 2 ** (np.floor(5 * u[:, p + 2]) - 2) if weighted else np.ones(rows)
    return EncodedData(diagonal * np.eye(rows) if diagonal else x, outcome, weight)


def _group_rows(outcome: Outcome, subject: Ints) -> Outcome:
    if outcome.entry is None:
        return replace(outcome, subject=subject)
    elapsed = compute_offsets(outcome.time.astype(int))[:-1]
    shift = elapsed - elapsed[subject.searchsorted(subject)]
    is_last = np.append(np.diff(subject) > 0, True)
    return Outcome(outcome.time + shift, outcome.event & is_last, subject, outcome.entry + shift)


@dataclass(frozen=True)
class SyntheticForest:
    """The sizes of a `predict` request. Its projections are exact, so that some meet a threshold.

    >>> request = SyntheticForest(key=1, trees=2, leaves=3).create_request()
    >>> request["trees"]["children"], len(request["x"])
    ([[-1, 1], [-2, -3], [-4, 3], [-5, -6]], 9)
    """

    key: int
    trees: int = 3
    leaves: int = 6
    """Of each tree."""
    shape: Literal["balanced", "left", "right"] = "balanced"
    """Whether trees are balanced, or chains that descend to one side."""
    columns: int = 5
    terms: int = 3
    """The splits have this many terms, then one fewer, and so on cyclically."""
    steps: int = 4
    """Likewise for the steps of the leaves, down to 0."""
    event_times: int = 12
    rows: int = 9
    times: int = 5
    used_fraction: float = 1
    """The fraction of 1s in `use`, which is omitted if that is 1."""
    weighted: bool = False
    causes: int = 0
    cohort_rows: int = 0
    """With entry times, the number of rows in the cohort; otherwise 0."""
    rows_per_subject: float = 0
    count_unit: int = 1
    """The in-bag counts are 0, 1 or 2 times this."""
    origin: float = 0
    """What is added to every time."""

    def create_request(self) -> Json:
        """Return the fields of the request."""
        fields, event_times = dict[str, Any](), 1 + np.arange(self.event_times) / 2
        trees: Json = {**self._create_splits(), **self._create_references()}
        if self.cohort_rows:
            table = self._create_cohort()
            event_times = np.unique(table.outcome.time[table.outcome.event])
            trees |= self._create_members(table.create_cohort().outcome)
            entry, time = np.asarray(table.entry) + self.origin, table.time + self.origin
            fields["data"] = write_table(table) | write_arrays({"entry": entry, "time": time})
            fields |= {"start": self.origin} if self.origin else {}
        elif self.weighted:
            trees["leaf_weight"] = 2.0 ** self._draw_integers(0, self.trees * self.leaves, 5) / 4
        trees |= self._create_curves(len(event_times))
        x = self._draw_integers(1, self.rows * self.columns, 33).reshape(self.rows, -1) / 16 - 1
        times = np.sort(self._draw_integers(2, self.times - 1, 4 * int(event_times[-1]) + 4) / 4)
        times = np.sort(np.append(times, event_times[-1]))
        arrays: Json = {"event_times": event_times + self.origin, "times": times + self.origin}
        if self.used_fraction < 1:
            use = self._draw(3, self.trees * self.rows).reshape(self.trees, -1) < self.used_fraction
            use[self._draw_integers(4, self.rows, self.trees), np.arange(self.rows)] = True
            arrays["use"] = use.astype(int)
        return {**fields, "trees": write_arrays(trees), "x": x.tolist(), **write_arrays(arrays)}

    def _draw(self, purpose: int, size: int) -> Floats:
        return draws.uniform(draws.draw(self.key, purpose), np.arange(size))

    def _draw_integers(self, purpose: int, size: int, bound: int | Ints) -> Ints:
        return draws.sample_integer(bound, draws.draw(self.key, purpose), np.arange(size))

    def _create_references(self) -> Json:
        children: list[tuple[int, int]] = []
        stack = [(0, self.leaves)]
        while stack:
            first_leaf, size = stack.pop()
            if size > 1:
                split = len(children)
                n_left = {"balanced": size // 2, "left": size - 1, "right": 1}[self.shape]
                right = split + n_left if size - n_left > 1 else ~(first_leaf + n_left)
                children.append((split + 1 if n_left > 1 else ~first_leaf, right))
                stack += [(first_leaf + n_left, size - n_left), (first_leaf, n_left)]
        references = np.array([(0, 0) if children else (-1, -1), *children])
        offset = np.where(references >= 0, self.leaves - 1, -self.leaves)
        references = references + offset * np.arange(self.trees)[:, None, None]
        return {
            "first_leaf": self.leaves * np.arange(self.trees + 1),
            "root": references[:, 0, 0],
            "children": references[:, 1:].reshape(-1, 2),
        }

    def _create_splits(self) -> Json:
        split = np.arange(self.trees * (self.leaves - 1))
        first_term, owner, index = _enumerate_entries(self.terms - split % self.terms)
        threshold = self._draw_integers(5, len(split), 17) / 32 - 1 / 4
        if self.shape != "balanced":  # Rows leave a chain only at its last 3 splits, or midway.
            height = self.leaves - 1 - split % (self.leaves - 1)
            is_passed = (height > 3) & (height != self.leaves // 2)
            threshold[is_passed] = 1e9 if self.shape == "left" else -1e9
        first_column = self._draw_integers(6, len(split), self.columns)
        return {
            "threshold": threshold,
            "first_term": first_term,
            "column": (first_column[owner] - index) % self.columns,
            "coefficient": self._draw_integers(7, len(owner), 16) / 4 - 15 / 8,
        }

    def _create_curves(self, n_event_times: int) -> Json:
        max_steps = min(self.steps, n_event_times)
        n_steps = max_steps - np.arange(self.trees * self.leaves) % (max_steps + 1)
        first_step, owner, index = _enumerate_entries(n_steps)
        low, high = ((index + offset) * n_event_times // n_steps[owner] for offset in (0, 1))
        risk = (index + self._draw(8, len(owner))) / n_steps[owner]
        risk *= self._draw(9, len(n_steps))[owner]
        curves = {"survival": 1 - risk, "cumulative_hazard": risk * (1 + risk / 2)}
        if self.causes:
            rate = 1 + self._draw_integers(10, self.causes * len(n_steps), 8)
            rate = rate.reshape(self.causes, -1)
            curves["incidence"] = (rate / rate.sum(axis=0))[:, owner] * risk
        tick = low + self._draw_integers(11, len(owner), high - low)
        return {"first_step": first_step, "tick": tick, **curves}

    def _create_cohort(self) -> EncodedData:
        """Return rows of which the first is at risk throughout, and the last has an event."""
        options: Json = {"causes": self.causes, "rows_per_subject": self.rows_per_subject}
        sizes = self.cohort_rows, [1], self.event_times
        table = generate(self.key, *sizes, self.weighted, columns=1, entry=True, **options)
        outcome = table.outcome
        np.asarray(outcome.entry)[0], outcome.time[0] = 0, outcome.time.max()
        outcome.event[-1] = True
        if outcome.cause is not None:
            outcome.cause[-1] = self.causes
        if outcome.subject is not None:
            outcome.subject[1:] += 1
        return table

    def _create_members(self, outcome: Outcome) -> Json:
        """Give each subject a count from 0 to 2, and distribute its rows among a tree's leaves."""
        shape = self.trees, self.cohort_rows
        subject = np.arange(self.cohort_rows) if outcome.subject is None else outcome.subject
        count = self._draw_integers(12, self.trees * self.cohort_rows, 3).reshape(shape)
        leaf = self._draw_integers(13, count.size, self.leaves).reshape(shape)
        count[:, subject[: self.leaves]] = 2  # No leaf is empty.
        leaf[:, : self.leaves] = np.arange(self.leaves)
        tree, row = np.nonzero(count := count[:, subject])
        order = (owner := tree * self.leaves + leaf[tree, row]).argsort(stable=True)
        return {
            "first_member": compute_offsets(np.bincount(owner)),
            "member_row": row[order],
            "member_count": count[tree, row][order] * self.count_unit,
        }


def _enumerate_entries(sizes: Ints) -> tuple[Ints, Ints, Ints]:
    """Return the offsets for `sizes`, and each entry's owner and index within its owner."""
    first, owner = compute_offsets(sizes), np.arange(len(sizes)).repeat(sizes)
    return first, owner, np.arange(len(owner)) - first[owner]
