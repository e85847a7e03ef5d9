"""Every public operation, as a Python call and, where aorsf has it, as R code.

Both do the same work: aorsf computes importance and out-of-bag predictions only if orsf_ref does,
and saves without compression.
"""

import io
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from timing import NO_EXTRA_OUTPUT, AorsfSession
from unmatched import OPERATIONS_BY_DESIGN
from workloads import Workload, derive_design

from orsf_ref import (
    ObliqueCompetingRisksForest,
    ObliqueSurvivalForest,
    TunedObliqueCompetingRisksForest,
    TunedObliqueSurvivalForest,
    audit,
    effects,
    importance,
    inspection,
    load,
    metrics,
    plots,
    survival_target,
)
from orsf_ref.inputs import Encoding
from orsf_ref_solvers import NetSolver, RandomSolver

AORSF_CONTROLS = {
    "fast": "NULL",  # The default is one step. orsf_control_survival() alone would take up to 20.
    "cph": "orsf_control_survival(max_iter = 15)",
    "random": "orsf_control_survival(method = 'random')",
    "net": "orsf_control_survival(method = 'net')",
}


@dataclass(frozen=True)
class Operation:
    call: Callable[[], object]
    r_code: str | None = None
    """It may use `train`, `new`, `times` and `model`, which the R session defines."""


@dataclass(frozen=True)
class OperationFactory:
    """A workload on one backend and number of threads. Its methods prepare operations."""

    workload: Workload
    n_trees: int
    backend: str
    threads: int
    directory: str
    designs: dict = field(default_factory=dict, init=False)

    def get_design(self, design):
        """Return the factory of `derive_design`'s workload; for None, this one."""
        if design and design not in self.designs:
            self.designs[design] = replace(self, workload=derive_design(self.workload, design))
        return self.designs.get(design, self)

    def make_tuner(self):
        """Scale the trials' trees with `n_trees`, in the ratio of the defaults."""
        has_causes, n_trial_trees = self.workload.cause, math.ceil(self.n_trees * 64 / 500)
        kind = TunedObliqueCompetingRisksForest if has_causes else TunedObliqueSurvivalForest
        return self.make_estimator(kind=kind, n_trial_trees=n_trial_trees)

    def make_estimator(self, n_trees=None, kind=None, **parameters):
        kind = kind or (
            ObliqueCompetingRisksForest if self.workload.cause else ObliqueSurvivalForest
        )
        execution = {"backend": self.backend, "n_jobs": self.threads}
        return kind(n_trees or self.n_trees, random_state=0, **execution, **parameters)

    @cached_property
    def forest(self):
        return self.make_estimator().fit(*self.data, groups=self.workload.groups)

    @property
    def model_code(self):
        """The R code that fits `model`."""
        return (
            AorsfSession.format_fit(self.n_trees, options="importance = 'anova'") + "; model <- fit"
        )

    @property
    def data(self):
        return self.workload.X, self.workload.y

    @property
    def time(self):
        return self.workload.times[15]

    @property
    def width(self):
        """The number of encoded columns."""
        return len(self.forest.encoding_.centre)

    def prepare_fit(self, options=(), n_trees=None, weight=None, **parameters):
        code = AorsfSession.format_fit(
            n_trees or self.n_trees, self.threads, ", ".join([NO_EXTRA_OUTPUT, *options])
        )
        return Operation(
            partial(self.make_estimator(n_trees, **parameters).fit, *self.data, weight), code
        )

    def prepare_fit_with_solver(self, name, solver=None, n_trees=None):
        return self.prepare_fit(
            [f"control = {AORSF_CONTROLS[name]}"], n_trees, solver=solver or name
        )

    def prepare_net_fit(self):
        """Use aorsf's default size, and few trees, because aorsf is slow with this solver."""
        return self.prepare_fit_with_solver(
            "net", NetSolver(size=math.ceil(math.sqrt(self.width))), n_trees=2
        )

    def prepare_weighted_fit(self):
        weight = 1.0 + np.arange(1, len(self.workload.y) + 1) % 3
        return self.prepare_fit(["weights = 1 + seq_len(nrow(train)) %% 3"], weight=weight)

    def prepare_tied_fit(self):
        X, y = self.data
        tied = survival_target(np.ceil(y["time"] / y["time"].max() * 12), y["event"])
        train = "transform(train, time = ceiling(time / max(time) * 12))"
        code = AorsfSession.format_fit(self.n_trees, self.threads, train=train)
        return Operation(partial(self.make_estimator().fit, X, tied), code)

    def prepare_fit_with_scores(self):
        """Also compute the out-of-bag C and ANOVA importance, as aorsf does by default."""
        model = self.make_estimator(oob_score=True)
        code = AorsfSession.format_fit(self.n_trees, self.threads, "importance = 'anova'")
        return Operation(lambda: importance.anova(model.fit(*self.data)), code)

    def prepare_prediction(self, method, kind=None, *times, one_row=False):
        new, rows = (self.workload.new[:1], "new[1, ]") if one_row else (self.workload.new, "new")
        code = kind and AorsfSession.format_predict(self.threads, kind, rows, "model")
        return Operation(partial(getattr(self.forest, method), new, *times), code)

    def prepare_curves(self, method, kind, **options):
        return self.prepare_prediction(method, kind, self.workload.times, **options)

    def prepare_step_functions(self):
        """Use 100 rows, because each function stores a value for every event time."""
        return Operation(partial(self.forest.predict_survival_function, self.workload.new[:100]))

    def prepare_out_of_bag(self, method, kind, *times):
        forest = self.forest
        code = AorsfSession.format_predict(self.threads, kind, "oobag = TRUE", "model")
        return Operation(lambda: getattr(forest.out_of_bag(*self.data), method)(*times), code)

    def prepare_explanation(self, function, *arguments, r_code=None, **options):
        call = partial(function, self.forest, *arguments, **options, progress=False)
        return Operation(call, r_code and f"{r_code}, n_thread = {self.threads})")

    def prepare_importance(self, function, name):
        return self.prepare_explanation(function, *self.data, r_code=f"orsf_vi_{name}(model")

    def prepare_shap(self):
        new, X = self.workload.new, self.workload.X
        return self.prepare_explanation(importance.shap_values, new[:2], X[:10], exact=False)

    def prepare_dependence(self, function, name, out_of_bag=True):
        (X, y), grid = self.data, {"x0": np.linspace(0.5, 1.5, 10)}
        code = (
            f"orsf_{name}_{'oob(model' if out_of_bag else 'new(model, new_data = train'}, "
            f"pred_spec = list(x0 = seq(0.5, 1.5, length.out = 10)), pred_horizon = {self.time}, "
            "boundary_checks = FALSE"
        )
        code += "" if out_of_bag else ", na_action = 'impute_meanmode'"
        return self.prepare_explanation(
            function, X, grid, self.time, y=y, out_of_bag=out_of_bag, r_code=code
        )

    def prepare_interaction(self):
        (X, y), code = self.data, "orsf_vint(model, c('x0', 'x1')"
        return self.prepare_explanation(
            effects.interactions, X, ["x0", "x1"], y=y, out_of_bag=True, r_code=code
        )

    def prepare_summary(self):
        """Use 15 grid points: 5 variables x 3 values here, and 3 x 5 in aorsf."""
        ranking = importance.anova(self.forest)
        operation = self.prepare_explanation(
            effects.summary, *self.data, self.time, importance=ranking
        )
        set_threads = f"model$n_thread <- {self.threads}"
        return Operation(
            operation.call, f"{set_threads}; orsf_summarize_uni(model, 3, {self.time})"
        )

    def prepare_selection(self):
        """Three fits, with a sixth fewer columns each time. aorsf counts encoded columns."""
        n, step = self.forest.n_features_in_, math.ceil(self.width / 6)
        sizes = {"min_variables": n - 2 * (n // 6), "step": n // 6}
        operation = self.prepare_explanation(
            effects.backward_selection, *self.data, method="anova", **sizes
        )
        set_threads = f"model$n_thread <- {self.threads}"
        return Operation(
            operation.call, f"{set_threads}; orsf_vs(model, {self.width - 2 * step}, {step})"
        )

    def prepare_metric(self, function):
        (X, y), times = self.data, self.workload.times
        return Operation(partial(function, y, self.forest.predict_survival(X, times), times))

    def prepare_concordance(self):
        X, y = self.data
        return Operation(partial(metrics.concordance_index, y, self.forest.predict(X)))

    def prepare_audit(self):
        return Operation(partial(audit, self.make_estimator(2).fit(*self.data), *self.data))

    def prepare_plot(self):
        from matplotlib.figure import Figure

        def draw_curves(forest):
            figure = Figure()
            plots.survival_curves(forest, self.workload.new[:5], ax=figure.subplots())
            figure.savefig(io.BytesIO(), format="svg")

        return Operation(partial(draw_curves, self.forest))

    def prepare_save(self):
        path = Path(self.directory, f"{len(self.workload.y)}.orsf")
        code = f"saveRDS(model, '{path.as_posix()}.rds', compress = FALSE)"
        return Operation(partial(self.forest.save, path), code)

    def prepare_load(self):
        save_operation = self.prepare_save()
        save_operation.call()
        path = save_operation.call.args[0]
        file = f"'{path.as_posix()}.rds'"
        return Operation(
            partial(load, path),
            f"if (!file.exists({file})) {save_operation.r_code}; readRDS({file})",
        )


BACKEND_OPERATIONS = {
    "fit, fast": lambda s: s.prepare_fit_with_solver("fast"),
    "fit, cph": lambda s: s.prepare_fit_with_solver("cph"),
    "fit, random": lambda s: s.prepare_fit_with_solver("random", RandomSolver(positive=True)),
    "fit, net, 2 trees": OperationFactory.prepare_net_fit,
    "fit, concordance rule": lambda s: s.prepare_fit(
        ["split_rule = 'cstat'"], split_rule="concordance"
    ),
    "fit, weights": OperationFactory.prepare_weighted_fit,
    "fit, 12 times": OperationFactory.prepare_tied_fit,
    "fit, out-of-bag C and ANOVA": OperationFactory.prepare_fit_with_scores,
    "tune, a fifth of the trees": lambda s: Operation(
        partial(replace(s, n_trees=max(s.n_trees // 5, 4)).make_tuner().fit, *s.data)
    ),
    "predict survival": lambda s: s.prepare_curves("predict_survival", "surv"),
    "predict risk": lambda s: s.prepare_curves("predict_risk", "risk"),
    "predict cumulative hazard": lambda s: s.prepare_curves("predict_cumulative_hazard", "chf"),
    "predict restricted mean": lambda s: s.prepare_curves("predict_restricted_mean", None),
    "predict mortality": lambda s: s.prepare_prediction("predict", "mort"),
    "predict leaves": lambda s: s.prepare_prediction("apply", "leaf"),
    "predict one row": lambda s: s.prepare_curves("predict_survival", "surv", one_row=True),
    "predict 100 functions": OperationFactory.prepare_step_functions,
    "out of bag, survival": lambda s: s.prepare_out_of_bag(
        "predict_survival", "surv", s.workload.times
    ),
    "out of bag, mortality": lambda s: s.prepare_out_of_bag("predict", "mort"),
    "importance, negation": lambda s: s.prepare_importance(importance.negation, "negate"),
    "importance, permutation": lambda s: s.prepare_importance(importance.permutation, "permute"),
    "importance, SHAP of 2 rows": OperationFactory.prepare_shap,
    "dependence, all trees": lambda s: s.prepare_dependence(
        effects.partial_dependence, "pd", False
    ),
    "dependence, out of bag": lambda s: s.prepare_dependence(effects.partial_dependence, "pd"),
    "dependence, each row": lambda s: s.prepare_dependence(effects.individual_curves, "ice"),
    "dependence, one interaction": OperationFactory.prepare_interaction,
    "dependence, summary": OperationFactory.prepare_summary,
    "backward selection, 3 fits": OperationFactory.prepare_selection,
    "C by number of trees": lambda s: s.prepare_explanation(effects.concordance_by_trees, *s.data),
}

BACKEND_INDEPENDENT_OPERATIONS = {
    "importance, ANOVA": lambda s: Operation(
        partial(importance.anova, s.forest), "orsf_vi_anova(model)"
    ),
    "encode": lambda s: Operation(partial(Encoding.fit_transform, s.workload.X)),
    "metrics, C": OperationFactory.prepare_concordance,
    "metrics, Brier score": lambda s: s.prepare_metric(metrics.integrated_brier_score),
    "metrics, IPA": lambda s: s.prepare_metric(metrics.index_of_prediction_accuracy),
    "metrics, AUC": lambda s: s.prepare_metric(
        lambda y, survival, times: metrics.time_dependent_auc(y, 1 - survival, times)
    ),
    "metrics, calibration": lambda s: s.prepare_metric(metrics.calibration_table),
    "audit 2 trees": OperationFactory.prepare_audit,
    "inspect, trace a root": lambda s: Operation(partial(inspection.trace, s.forest, *s.data)),
    "inspect, tabulate a tree": lambda s: Operation(partial(inspection.node_table, s.forest)),
    "plot 5 curves": OperationFactory.prepare_plot,
    "save": OperationFactory.prepare_save,
    "load": OperationFactory.prepare_load,
}
"""These take the same time on any backend and any number of threads."""


def _prepare_unmatched(design, prepare, factory):
    return Operation(prepare(factory.get_design(design)))


UNMATCHED_OPERATIONS = {
    f"{design}: {name}" if design else name: partial(_prepare_unmatched, design, prepare)
    for design, operations in OPERATIONS_BY_DESIGN.items()
    for name, prepare in operations.items()
}
"""These are timed on Numba and one thread only."""

OPERATIONS = BACKEND_OPERATIONS | BACKEND_INDEPENDENT_OPERATIONS | UNMATCHED_OPERATIONS
