"""Compute the results of a report, and render its HTML template."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from importlib.resources import files
from typing import Any

import jinja2
import numpy as np
import pandas as pd

from orsf_ref.cli.report import accuracy, comparator, describe, figures
from orsf_ref.cli.report.assessment import Assessment
from orsf_ref.cli.report.calibration import HorizonRisks
from orsf_ref.cli.report.disclosure import MIN_PATIENTS
from orsf_ref.cli.report.explanation import Explanation
from orsf_ref.cli.report.horizons import select_horizons, select_landmark
from orsf_ref.cli.report.outcomes import describe_outcomes
from orsf_ref.cli.report.sample import Sample
from orsf_ref.ensemble.prediction_spec import find_cause_number
from orsf_ref.importance.ranking import FALSE_DISCOVERY_RATE
from orsf_ref.inputs.messages import warn_about_input


@dataclass(frozen=True)
class ReportOptions:
    """What a report shows. An empty `times`, `cause` or `landmark` selects the default."""

    times: Sequence[float]
    cause: Hashable
    landmark: float | None
    n_effects: int
    compare_with_cox: bool


def render_report(
    assessments: Sequence[Assessment], names: Sequence[str], options: ReportOptions
) -> str:
    """Return the report on one file, or on the training file and another, as HTML.

    `names` are those of the model and of the files.
    """
    forest, landmark = assessments[0].forest, options.landmark
    find_cause_number(options.cause, forest.forest_.causes)
    requested = forest.forest_.causes if options.cause is None else [options.cause]
    if landmark is None:
        landmark = select_landmark(assessments, options.times)
    samples = [Sample.create(assessment, landmark) for assessment in assessments]
    times, causes = select_horizons(samples, options.times, requested or [None])
    omitted = [cause for cause in requested if cause not in causes]
    for cause in omitted:
        warn_about_input(
            f"The cause {cause!r} is not reported: at some horizon, fewer than {MIN_PATIENTS} "
            "patients have had it since the previous one."
        )

    cox = None
    if options.compare_with_cox and assessments[0].out_of_bag:
        try:
            cox = comparator.predict_with_cox(assessments, times, causes, landmark)
        except ValueError as error:
            warn_about_input(f"The report has no Cox model, because it failed: {error}")
    results = []
    for cause in causes:
        comparisons = [
            accuracy.Comparison(sample, cause, times, cox.risks[cause][index] if cox else None)
            for index, sample in enumerate(samples)
        ]
        results.append(_compute_results(comparisons, options.n_effects))

    rankings = pd.concat(result["explanation"].ranking["importance"] for result in results)
    described = rankings.groupby(level=0).max().nlargest(describe.MAX_PREDICTORS).index
    return _load_template().render(
        names=names,
        samples=samples,
        landmark=landmark,
        cox=cox,
        has_omitted_causes=bool(omitted),
        outcomes=describe_outcomes(samples, causes, times[-1]),
        predictors=_describe_predictors(assessments, described),
        n_predictors=len(forest.encoding_.names),
        results=results,
        settings=describe.describe_model(forest.summary()),
    )


def _compute_results(comparisons: Sequence[accuracy.Comparison], n_effects: int) -> dict[str, Any]:
    """Return the tables and figures of one cause. Each comparison is for one file."""
    first = comparisons[0]
    explanation = Explanation.compute(first.sample, first.cause, first.times, n_effects)
    images = figures.draw_effects(list(explanation.effects.values()))
    margin = explanation.listed["standard_error"].fillna(0)
    listed = explanation.listed.assign(
        lower=explanation.listed["importance"] - margin,
        upper=explanation.listed["importance"] + margin,
        rank=explanation.listed["rank"].fillna(0),
    )
    return {
        "cause": first.cause,
        "comparisons": comparisons,
        "scores": accuracy.tabulate_scores(comparisons),
        "panels": {
            time: [_draw_panel(HorizonRisks.select(each, index)) for each in comparisons]
            for index, time in enumerate(first.times)
        },
        "explanation": explanation,
        "importance": listed.to_dict("index"),
        "bar_scale": 100 / max([np.finfo(float).eps, *listed["upper"]]),
        "effects": dict(zip(explanation.effects, images, strict=True)),
    }


def _draw_panel(risks: HorizonRisks) -> dict[str, Any]:
    groups, net_benefit = risks.compute_calibration_groups(), risks.compute_decision_curves()
    return {
        "sample": risks.sample,
        "groups": groups.to_dict("records"),
        "calibration": figures.draw_calibration(groups, risks.compute_calibration_curves()),
        "decision": figures.draw_decision_curves(net_benefit) if len(net_benefit) else None,
    }


def _describe_predictors(
    assessments: Sequence[Assessment], names: pd.Index[Any]
) -> dict[str, list[tuple[str, str]]]:
    """Return each file's summary and missing count of the predictors `names`, in file order."""
    cells: dict[str, list[tuple[str, str]]] = {}
    for assessment in assessments:
        X, rows = assessment.data.X, assessment.mark_intervals("first")
        X = X.loc[:, X.columns.isin(names)].iloc[assessment.scored_rows.indices[rows]]
        for _, column in X.items():
            name, summary, missing = describe.describe_predictor(column, assessment.patients[rows])
            cells.setdefault(name, []).append((summary, missing))
    return cells


def _load_template() -> jinja2.Template:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters |= {
        "time": describe.format_horizon,
        "percent": "{:.1%}".format,
        "differences": accuracy.describe_differences,
    }
    environment.globals |= {
        "min_patients": MIN_PATIENTS,
        "false_discovery_rate": FALSE_DISCOVERY_RATE,
        "n_folds": comparator.N_FOLDS,
        "version": version("orsf-ref"),
    }
    return environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))
