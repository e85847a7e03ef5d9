# Writes designs.json: cohorts with competing risks and with intervals, and their scores from
# riskRegression and survival. Run from this directory: Rscript designs.R
suppressMessages({
  library(survival)
  library(prodlim)
  library(riskRegression)
})
set.seed(2)

simulate_competing <- function(n, digits) {
  x <- rnorm(n)
  latent <- cbind(rexp(n, 1 / 9), rexp(n, exp(x) / 6), rexp(n, exp(-x / 2) / 8))
  times <- c(2, 3.5, 6)
  risk <- plogis(outer(x, log(times) - 2, "+") + rnorm(3 * n, 0, 0.2))
  list(
    time = round(apply(latent, 1, min) + 1, digits), cause = apply(latent, 1, which.min) - 1,
    times = times, risk = round(risk, 2), counts = sample(0:3, n, replace = TRUE),
    weight = round(rlnorm(n), 2)
  )
}

# Score takes no case weights, so each row is repeated by its count.
score_rows <- function(case, rows, cause) {
  data <- data.frame(time = case$time, event = case$cause)[rows, ]
  scores <- Score(
    list(model = case$risk[rows, ]), Hist(time, event) ~ 1, data, cause = cause,
    times = case$times, summary = c("ibs", "ipa"), cens.model = "km", se.fit = FALSE
  )
  model <- subset(as.data.frame(scores$Brier$score), model == "model")
  list(auc = scores$AUC$score$AUC, brier = model$Brier, ipa = model$IPA, ibs = tail(model$IBS, 1))
}

score_cause <- function(cause, case) {
  rows <- seq_along(case$time)
  fit <- survfit(Surv(case$time, factor(case$cause)) ~ 1, weights = case$weight)
  curve <- summary(fit, times = case$times)
  # A competing event is a control for ever: it is censored after the last time.
  y <- Surv(ifelse(case$cause %in% c(0, cause), case$time, 1000), case$cause == cause)
  list(
    unweighted = score_rows(case, rows, cause),
    counted = score_rows(case, rep(rows, case$counts), cause),
    incidence = curve$pstate[, cause + 1], standard_error = curve$std.err[, cause + 1],
    concordance = concordance(y ~ case$risk[, 1], weights = case$weight, reverse = TRUE)$concordance
  )
}

competing <- lapply(
  list(many_ties = simulate_competing(70, 0), few_ties = simulate_competing(50, 3)),
  function(case) c(case, list(by_cause = lapply(1:2, score_cause, case = case)))
)

subjects <- with(simulate_competing(40, 0), data.frame(id = 1:40, time, cause, weight))
subjects$entry <- sample(0:3, 40, replace = TRUE)
subjects$time <- subjects$time + subjects$entry
intervals <- survSplit(Surv(entry, time, cause > 0) ~ ., subjects, cut = c(3, 5), event = "event")
intervals$cause <- subjects$cause[intervals$id] * intervals$event
intervals$risk <- round(rnorm(nrow(intervals)) + intervals$event, 1)
compute_concordance <- function(is_event) {
  y <- Surv(intervals$entry, intervals$time, is_event)
  concordance(y ~ intervals$risk, weights = intervals$weight, reverse = TRUE)$concordance
}
concordance <- list(
  any = compute_concordance(intervals$cause > 0), second = compute_concordance(intervals$cause == 2)
)
variance <- with(intervals, concordance(
  Surv(entry, time, cause == 2) ~ risk, weights = weight, cluster = id, reverse = TRUE
)$var)
intervals <- c(intervals, list(concordance = concordance, standard_error = sqrt(variance)))

jsonlite::write_json(
  list(competing = competing, intervals = intervals),
  "designs.json", digits = NA, auto_unbox = TRUE
)
