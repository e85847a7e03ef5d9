# Writes intervals.json: cohorts with two models, and their scores with standard errors.
# Run from this directory: Rscript intervals.R
suppressMessages({
  library(survival)
  library(prodlim)
  library(riskRegression)
})
set.seed(3)
times <- c(3, 5.5)

simulate_case <- function(n, digits, competing_rate) {
  x <- rnorm(n)
  latent <- cbind(rexp(n, 1 / 9), rexp(n, exp(x) / 6), rexp(n, exp(-x / 2)) / competing_rate)
  predict_risk <- function(z) round(plogis(outer(z, log(times) - 1.8, "+")), 2)
  list(
    time = round(apply(latent, 1, min) + 1, digits), cause = apply(latent, 1, which.min) - 1,
    risks = list(a = predict_risk(x), b = predict_risk((x + rnorm(n)) / 2)),
    weight = round(rlnorm(n, 0, 0.5), 2), cluster = sample(n / 3, n, replace = TRUE)
  )
}

list_columns <- function(estimate, error) list(estimate = unname(estimate), error = unname(error))

score_with_risk_regression <- function(case) {
  order <- order(case$time, -(case$cause > 0))
  data <- data.frame(time = case$time, event = case$cause)[order, ]
  scores <- Score(
    lapply(case$risks, function(risk) risk[order, ]), Hist(time, event) ~ 1, data, cause = 1,
    times = times, cens.model = "km", keep = "iid"
  )
  select <- function(table, name) as.data.frame(table)[table$model == name, ]
  auc <- select(scores$AUC$score, "a")
  brier <- select(scores$Brier$score, "a")
  null <- select(scores$Brier$score, "Null model")
  # The IPA's standard error follows from Score's influence functions by the delta method.
  iid <- function(name) matrix(select(scores$Brier$iid.decomp, name)$IF.Brier, ncol = length(times))
  ratio <- brier$Brier / null$Brier
  ipa_iid <- t((t(iid("a")) - ratio * t(iid("Null model"))) / null$Brier)
  contrast <- function(table) as.data.frame(table)[table$reference == "a", ]
  auc_contrast <- contrast(scores$AUC$contrasts)
  brier_contrast <- contrast(scores$Brier$contrasts)
  list(
    scores = list(
      auc = list_columns(auc$AUC, auc$se), brier = list_columns(brier$Brier, brier$se),
      ipa = list_columns(1 - ratio, apply(ipa_iid, 2, sd) / sqrt(nrow(data)))
    ),
    contrasts = list(
      auc = c(list_columns(auc_contrast$delta.AUC, auc_contrast$se), list(p = auc_contrast$p)),
      brier = c(
        list_columns(brier_contrast$delta.Brier, brier_contrast$se), list(p = brier_contrast$p)
      )
    )
  )
}

score_with_survival <- function(case) {
  y <- Surv(ifelse(case$cause == 2, 1000, case$time), case$cause == 1)
  fit <- function(k, ...) {
    result <- concordance(
      y ~ case$risks$a[, k], weights = case$weight, cluster = case$cluster, reverse = TRUE, ...
    )
    c(result$concordance, sqrt(result$var))
  }
  harrell <- cbind(fit(2))
  uno <- sapply(1:2, function(k) fit(k, timewt = "n/G2", ymax = times[k]))
  scores <- list(harrell_c = list_columns(harrell[1, ], harrell[2, ]))
  if (max(case$cause) == 1) scores$uno_c <- list_columns(uno[1, ], uno[2, ])
  scores
}

# The calibration measures and the net benefit at the last horizon, for any case weights.
compute_measures <- function(case, w) {
  risk <- case$risks$a[, 2]
  horizon <- times[2]
  compute_incidence <- function(rows) {
    fit <- survfit(Surv(case$time, factor(case$cause, 0:2)) ~ 1, weights = w, subset = rows)
    unname(summary(fit, times = horizon)$pstate[, 2])
  }
  # Events precede the censorings that are tied with them.
  shifted <- case$time - 1e-4 * (case$cause > 0)
  censoring <- survfit(Surv(shifted, case$cause == 0) ~ 1, weights = w)
  uncensored <- stepfun(censoring$time, c(1, censoring$surv))(pmin(shifted, horizon))
  ipcw <- ifelse(case$cause > 0 | case$time > horizon, w / uncensored, 0)
  is_case <- case$cause == 1 & case$time <= horizon
  x <- qlogis(risk)
  fraction <- cumsum(case$weight[order(x)]) / sum(case$weight)
  knots <- sapply(c(0.1, 0.5, 0.9), function(p) sort(x)[fraction >= p][1])
  regress <- function(formula) {
    environment(formula) <- environment()
    glm(formula, quasibinomial, weights = ipcw, control = list(epsilon = 1e-14))
  }
  spline <- regress(is_case ~ splines::ns(x, knots = knots[2], Boundary.knots = knots[-2]))
  treated <- compute_incidence(risk >= 0.4)
  c(
    observed_expected = compute_incidence(risk >= 0) / weighted.mean(risk, w),
    calibration_slope = unname(coef(regress(is_case ~ x))[2]),
    ici = weighted.mean(abs(fitted(spline) - risk), w),
    net_benefit = weighted.mean(risk >= 0.4, w) * (treated - (1 - treated) * 0.4 / 0.6),
    curve = unname(fitted(spline)[which.min(risk)])
  )
}

# Standard errors by the infinitesimal jackknife, with numerical derivatives.
differentiate_measures <- function(case) {
  influence <- sapply(unique(case$cluster), function(id) {
    change <- 1e-4 * case$weight * (case$cluster == id)
    (compute_measures(case, case$weight + change) - compute_measures(case, case$weight - change)) / 2e-4
  })
  Map(list_columns, compute_measures(case, case$weight), sqrt(rowSums(influence^2)))
}

add_scores <- function(case) {
  data <- data.frame(time = case$time, event = as.integer(case$cause > 0))
  follow_up <- prodlim(Hist(time, event) ~ 1, data, reverse = TRUE)
  c(case, list(
    unweighted = score_with_risk_regression(case), concordance = score_with_survival(case),
    measures = differentiate_measures(case),
    median_follow_up = min(follow_up$time[follow_up$surv <= 0.5])
  ))
}

cases <- list(
  many_ties = simulate_case(60, 0, 0), few_ties = simulate_case(60, 3, 0),
  competing_many_ties = simulate_case(60, 0, 0.15), competing_few_ties = simulate_case(60, 3, 0.15)
)
jsonlite::write_json(
  list(times = times, cases = lapply(cases, add_scores)), "intervals.json",
  digits = NA, auto_unbox = TRUE
)
