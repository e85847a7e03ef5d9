"""The survival curves of peers.R, compared with those of the R packages' own functions."""

import shutil
import subprocess
from pathlib import Path

import pytest

import paper

R_SCRIPT = """
if (!requireNamespace("party", quietly = TRUE)) quit(status = 77)
library(survival)
source(commandArgs(trailingOnly = TRUE))
N_TREES <- 20
train <- veteran[1:100, c("time", "status", "karno", "age", "celltype")]
test <- veteran[101:110, c("karno", "age", "celltype")]
times <- c(0.5, 30, 90, 200)
evaluate_curve <- function(curve) summary(curve, times = times, extend = TRUE)$surv
assert_equal <- function(a, b) stopifnot(all.equal(a, b, check.attributes = FALSE))

weights <- cbind(1, rep(0:3, 25), train$time < 50)
run_survfit <- function(w) evaluate_curve(survfit(Surv(time, status) ~ 1, train, weights = w))
expected <- t(apply(weights, 2, run_survfit))
assert_equal(estimate_kaplan_meier(train$time, train$status, weights, times), expected)

predict_risk <- fit_cforest(train, 2)
curves <- party::treeresponse(environment(predict_risk)$fit, newdata = test)
expected <- 1 - t(sapply(curves, evaluate_curve))
assert_equal(predict_risk(test, times), expected)
"""


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R")
def test_peer_curves_with_weights_match_survfit_and_party(tmp_path):
    (tmp_path / "check.R").write_text(R_SCRIPT)
    command = ["Rscript", tmp_path / "check.R", Path(paper.__file__).with_name("peers.R")]
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    if process.returncode == 77:
        pytest.skip("needs the R package party")
    assert process.returncode == 0, process.stderr
