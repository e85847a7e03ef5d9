# Writes expected.json: small cohorts, with the scores that riskRegression and survival give them.
# Run from this directory: Rscript expected.R
suppressMessages({
  library(survival)
  library(prodlim)
  library(riskRegression)
})

# Predictions are rounded, so that many are tied.
add_predictions <- function(time, event, score, times) {
  risk <- outer(exp(score), times / median(time), function(a, b) 1 - exp(-0.6 * a * b))
  noise <- runif(length(risk), -0.1, 0.1)
  list(
    time = time, event = event, score = round(score, 1), times = times,
    risk = round(pmin(pmax(risk + noise, 0), 1), 2),
    counts = sample(0:3, length(time), replace = TRUE),
    weight = round(rlnorm(length(time)), 2)
  )
}

simulate_case <- function(n, digits, times) {
  score <- rnorm(n)
  failure <- rexp(n, exp(score) / 5)
  censoring <- rexp(n, 1 / 9)
  time <- round(pmin(failure, censoring) + 1, digits)
  add_predictions(time, as.integer(failure <= censoring), score, times)
}

# Score takes no case weights, so each row is repeated by its count.
score_with_risk_regression <- function(case, rows) {
  data <- data.frame(time = case$time, event = case$event)[rows, ]
  scores <- Score(
    list(model = case$risk[rows, ]), Hist(time, event) ~ 1, data,
    times = case$times, summary = c("ibs", "ipa"), cens.model = "km", se.fit = FALSE
  )
  model <- subset(as.data.frame(scores$Brier$score), model == "model")
  null <- subset(as.data.frame(scores$Brier$score), model != "model")
  list(
    auc = scores$AUC$score$AUC, brier = model$Brier, ipa_at = model$IPA,
    ibs = tail(model$IBS, 1), ipa = 1 - tail(model$IBS, 1) / tail(null$IBS, 1)
  )
}

score_with_survival <- function(case, weight) {
  y <- Surv(case$time, case$event)
  curve <- summary(survfit(y ~ 1, weights = weight, robust = TRUE), times = case$times)
  list(
    concordance = concordance(y ~ case$score, weights = weight, reverse = TRUE)$concordance,
    survival = curve$surv, standard_error = curve$std.err
  )
}

add_scores <- function(case) {
  rows <- seq_along(case$time)
  c(case, list(
    unweighted = c(
      score_with_risk_regression(case, rows), score_with_survival(case, rep(1, length(rows)))
    ),
    counted = score_with_risk_regression(case, rep(rows, case$counts)),
    weighted = score_with_survival(case, case$weight)
  ))
}

set.seed(1)
cases <- list(
  many_ties = simulate_case(60, 0, c(1, 2, 3.5, 6)),
  few_ties = simulate_case(50, 3, c(2, 3, 7)),
  # The Veterans' Administration lung cancer trial (Kalbfleisch and Prentice), from survival.
  veteran = with(veteran, add_predictions(time, status, (60 - karno) / 30, c(25, 87, 100, 200)))
)
sources <- sapply(c("riskRegression", "survival"), function(name) format(packageVersion(name)))
jsonlite::write_json(
  list(sources = as.list(sources), cases = lapply(cases, add_scores)),
  "expected.json", digits = NA, auto_unbox = TRUE
)
