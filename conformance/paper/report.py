"""Generate docs/reproduction.md and its figures from page.md and the committed results."""

from pathlib import Path
from string import Template

import pandas as pd

from paper import importance_tables, plots, prediction_tables, summaries
from paper.importance import open_importance_store
from paper.markdown import format_number, format_signed
from paper.prediction import open_prediction_store

TEMPLATE_PATH = Path(__file__).with_name("page.md")
RESULTS_DIRECTORY = Path(__file__).with_name("results")
PAGE_PATH = Path(__file__).parents[2] / "docs" / "reproduction.md"

FULLY_REPLICATED_TECHNIQUES = ["negation", "permutation", "anova"]


def write_report() -> None:
    """Write the page and its figures."""
    prediction, posterior, importance = _read_results()
    rows = summaries.select_designs(prediction)["every learner"]
    figures = {
        "tasks": plots.plot_tasks(prediction),
        "posterior": plots.plot_posterior(posterior.query("design == 'every learner'"), rows),
        "importance": plots.plot_importance(importance),
    }
    directory = PAGE_PATH.with_name("figures")
    directory.mkdir(exist_ok=True)
    for name, figure in figures.items():
        figure.savefig(directory / f"reproduction-{name}.png", dpi=100, metadata={"Software": None})
    PAGE_PATH.write_text(render_page(), encoding="utf-8", newline="\n")


def render_page() -> str:
    """Return the text of the page."""
    prediction, posterior, importance = _read_results()
    fields = _format_prediction(prediction, posterior) | _format_importance(importance)
    return Template(TEMPLATE_PATH.read_text(encoding="utf-8")).substitute(fields)


def _read_results() -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    return (
        open_prediction_store(RESULTS_DIRECTORY / "prediction.csv").read_results(),
        pd.read_csv(RESULTS_DIRECTORY / "posterior.csv"),
        open_importance_store(RESULTS_DIRECTORY / "importance.csv").read_results(),
    )


def _format_prediction(results: pd.DataFrame, posterior: pd.DataFrame) -> dict[str, str]:
    timings = open_prediction_store(RESULTS_DIRECTORY / "prediction_seconds.csv").read_results()
    fields = {
        "tasks": prediction_tables.format_tasks(results),
        "coverage": prediction_tables.format_coverage(results),
        "prediction_seconds": prediction_tables.format_seconds(timings),
        "reversals": prediction_tables.format_reversals(summaries.select_common_splits(results)),
        "timed_tasks": str(summaries.select_common_splits(timings)["task"].nunique()),
        "r_hat": format_number(posterior["r_hat"].max()),
        "effective_draws": f"{posterior['effective_draws'].min():,}",
        "divergences": str(posterior["divergences"].max()),
    }
    for design, rows in summaries.select_designs(results).items():
        name, fit = design.replace(" ", "_"), posterior[posterior["design"] == design]
        fields[f"{name}_extent"] = prediction_tables.describe_extent(rows)
        fields[f"{name}_means"] = prediction_tables.format_means(rows)
        fields[f"{name}_posterior"] = prediction_tables.format_posterior(fit, rows)
    for metric in summaries.METRICS:
        tasks = summaries.compare_tasks(results, metric)
        fields[f"fast_{metric}"] = format_number(tasks["fast"].mean(), 4)
        fields[f"published_{metric}"] = format_number(tasks["published"].mean(), 4)
        fields[f"below_{metric}"] = ", ".join(tasks.index[tasks["z"] < -2]) or "none"
        fields[f"above_{metric}"] = ", ".join(tasks.index[tasks["z"] > 2]) or "none"
    return fields


def _format_importance(results: pd.DataFrame) -> dict[str, str]:
    timings = open_importance_store(RESULTS_DIRECTORY / "importance_seconds.csv").read_results()
    negation = summaries.summarize_overall_c(results).query("technique == 'negation'")
    difference = negation["mean"] - negation["published"]
    techniques = FULLY_REPLICATED_TECHNIQUES
    return {
        "negation_range": f"{format_signed(difference.min())} to {format_signed(difference.max())}",
        "importance_overall": importance_tables.format_overall(results, techniques),
        "importance_reversals": importance_tables.format_reversals(results, techniques),
        "importance_differences": importance_tables.format_differences(results),
        "importance_classes": importance_tables.format_classes(results),
        "importance_seconds": importance_tables.format_seconds(timings),
    }
