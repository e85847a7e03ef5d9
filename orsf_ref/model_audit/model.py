"""Audit a fitted estimator against its training data."""

import warnings
from collections.abc import Container
from contextlib import suppress
from dataclasses import asdict, replace
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from orsf_ref.auditing import AuditReport, Violation, audit_forest
from orsf_ref.base import BaseForest
from orsf_ref.ensemble.evaluation_data import EvaluationData
from orsf_ref.ensemble.fitted_forest import TrainingRecord
from orsf_ref.inputs.recipe import recode_target
from orsf_ref.inputs.subjects import number_subjects
from orsf_ref.model_audit.encoding import (
    LENIENT_POLICY,
    TypedTable,
    compare_encodings,
    learn_encoding,
)
from orsf_ref.model_audit.fields import Findings, compare_field, report_field
from orsf_ref.model_audit.file_options import check_file_options
from orsf_ref.model_audit.parameters import check_parameters, check_scores
from orsf_ref.utils.notes import get_stored_schema


def audit(
    forest: BaseForest,
    X: Any,
    y: Any,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
) -> AuditReport:
    """Recompute a fitted forest from its training data, and report the first incorrect part.

    Pass what was passed to `fit`; other data raise `ValueError`. Without `groups`, the forest's
    stored subjects are used. The audit covers the encoding, the training record, the parameters,
    every node, the out-of-bag score and a tuned forest's trials. Each tree's sample and each node's
    draws are replayed from the seed, so a leaf that should have been split is detected too. A large
    forest's blocks are distributed over its `n_jobs` processes.

    >>> from orsf_ref import ObliqueSurvivalForest
    >>> from orsf_ref.datasets import load_veteran
    >>> X, y = load_veteran()
    >>> forest = ObliqueSurvivalForest(5, backend="numpy").fit(X, y)
    >>> audit(forest, X, y).passed
    True
    >>> print(audit(forest.set_params(n_cuts=1), X, y).faults[0])
    The model's setting n_cuts is incorrect: the parameters give 1, but tree 0 has 5.
    """
    return audit_model(forest, X, y, sample_weight, groups, confirmed_options=())


def audit_model(
    model: BaseForest,
    X: Any,
    y: Any,
    sample_weight: ArrayLike | None,
    groups: ArrayLike | None,
    confirmed_options: Container[str],
) -> AuditReport:
    """Run `audit`. Reading the data has proved the stored file options `confirmed_options`."""
    X, y, forest = model.recode_predictors(X), recode_target(y, model.notes_), model.fitted_forest_
    table = EvaluationData.encode(forest, X, y, sample_weight, LENIENT_POLICY)
    report = AuditReport(0, 0, 0, ())
    findings = chain(_check_inputs(table, y, groups), check_file_options(forest, confirmed_options))
    if not (report := _add_findings(report, findings)).passed:
        return report
    data, solver = table.training_data, model.fitted_solver()
    if forest.trees.n_trees:  # Otherwise `audit_forest` reports that.
        report = _add_findings(report, check_parameters(model, data, solver))
    if report.passed:
        tree_report = audit_forest(forest, data, solver, model.n_jobs)
        report = replace(tree_report, unchecked=report.unchecked + tree_report.unchecked)
    return _add_findings(report, check_scores(model, data, solver)) if report.passed else report


def _add_findings(report: AuditReport, findings: Findings) -> AuditReport:
    """Consume `findings` up to the first violation, so each check may assume the earlier ones."""
    for finding in findings:
        if isinstance(finding, Violation):
            return replace(report, faults=(finding,))
        report = replace(report, unchecked=(*report.unchecked, finding))
    return report


def _check_inputs(data: EvaluationData, y: Any, groups: ArrayLike | None) -> Findings:
    """Check the training record, the subjects and the encoding. Other data raise `InputError`."""
    forest, rows = data.forest, data.require_outcomes()
    record = TrainingRecord.of(rows)
    # The dtypes in which Python reads a file say nothing of how `orsf fit` read it.
    table = TypedTable(data.X, forest.encoding, data.weight, not get_stored_schema(forest.notes))
    encoding, error = None, None
    if not forest.is_exported and (forest.subject is None or len(forest.subject) == record.n_rows):
        try:
            with warnings.catch_warnings(action="ignore"):  # The fit has given these warnings.
                encoding = learn_encoding(table, replace(rows.outcome, subject=forest.subject))
        except ValueError as raised:
            error = str(raised).removesuffix(".")
    if encoding and record.fingerprint != forest.training.fingerprint:
        with suppress(ValueError):  # The stored encoding may be what differs from the fit.
            x = encoding.transform(data.X, data.weight, LENIENT_POLICY)
            record = TrainingRecord.of(replace(rows, x=x))
    if forest.is_exported or record.fingerprint != forest.training.fingerprint:
        _ = data.training_data  # This raises the error that says how the data differ.
    for name, value in asdict(record).items():
        yield from compare_field(f"training {name}", getattr(forest.training, name), value)
    yield from _check_subjects(data, groups)
    if forest.is_version_1:
        yield "the input ranges and leaf weights, which a model of orsf-ref 0.1.0 lacks"
    if encoding:
        yield from compare_encodings(table, encoding)
    elif forest.is_version_1:
        yield f"the encoding, because this release rejects the data: {error}"
    else:
        yield report_field("encoding", f"a fit rejects the data: {error}")


def _check_subjects(data: EvaluationData, groups: ArrayLike | None) -> Findings:
    stored, n_rows = data.forest.subject, len(data.x)
    if groups is None and stored is None:
        return
    actual = np.arange(n_rows) if stored is None else stored
    expected = number_subjects(actual if groups is None else groups, data.X)
    for row in np.flatnonzero(actual != expected)[:1].tolist():
        yield from compare_field(f"subject of row {row}", actual[row], expected[row])
    if groups is None:
        yield "whether the stored subjects, which the trees sampled, are those of the data"
