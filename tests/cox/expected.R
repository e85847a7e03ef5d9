# Writes expected.json: a cohort with ties, causes, entry times and weights, and its Cox models from
# survival and riskRegression. Run from this directory: Rscript expected.R
suppressMessages({
  library(survival)
  library(prodlim)
  library(riskRegression)
})
set.seed(1)
n <- 120
data <- data.frame(
  age = round(rnorm(n, 60, 10)), stage = sample(c("a", "b", "c"), n, replace = TRUE),
  weight = round(runif(n, 0.5, 2), 1), entry = sample(0:3, n, replace = TRUE)
)
latent <- cbind(runif(n, 0, 40), rexp(n, exp((data$age - 60) / 20) / 20), rexp(n, 1 / 20))
data$time <- data$entry + ceiling(apply(latent, 1, min))
data$cause <- apply(latent, 1, which.min) - 1
times <- c(4, 9.5, 15)
new <- data[1:3, ]
control <- coxph.control(eps = 1e-11)

fit_single <- function(formula, ties, is_weighted) {
  environment(formula) <- environment()
  fit <- coxph(formula, data, weights = weight^is_weighted, ties = ties, control = control)
  curves <- survfit(fit, new[c("age", "stage")])
  list(coefficients = coef(fit), survival = t(summary(curves, times)$surv))
}

fit_causes <- function(ties) {
  fit <- CSC(Hist(time, cause) ~ age + stage, data, ties = ties)
  risks <- function(...) lapply(1:2, \(k) predict(fit, new, times, cause = k, ...)$absRisk)
  list(coefficients = sapply(fit$models, coef), incidence = risks(), conditional = risks(landmark = 3.5))
}

# The penalty is on columns that are scaled by their standard deviations, with the divisor n.
x <- scale(model.matrix(~ age + stage, data)[, -1]) * sqrt(n / (n - 1))
ridge_fit <- coxph(Surv(time, cause > 0) ~ ridge(x, theta = 20, scale = FALSE), data, control = control)

expected <- list(
  data = data, times = times,
  ridge = coef(ridge_fit) / attr(x, "scaled:scale") * sqrt(n / (n - 1))
)
for (ties in c("efron", "breslow")) {
  expected[[ties]] <- list(
    plain = fit_single(Surv(time, cause > 0) ~ age + stage, ties, FALSE),
    weighted = fit_single(Surv(time, cause > 0) ~ age + stage, ties, TRUE),
    weighted_entry = fit_single(Surv(entry, time, cause > 0) ~ age + stage, ties, TRUE),
    causes = fit_causes(ties)
  )
}
jsonlite::write_json(expected, "expected.json", dataframe = "columns", digits = 12)
