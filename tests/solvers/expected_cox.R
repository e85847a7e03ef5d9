# Writes expected_cox.json: small nodes, with the estimates that survival's coxph gives them.
# Run from this directory: Rscript expected_cox.R
library(survival)

# The columns are correlated, on different scales, and the last is binary if there are several.
simulate <- function(n, k, digits, weighted) {
  z <- matrix(rnorm(n * k), n) + 0.5 * rnorm(n)
  failure <- rexp(n, exp(drop(z %*% rnorm(k, sd = 1 / sqrt(k)))) / 5)
  censoring <- rexp(n, 1 / 12)
  x <- round(sweep(z + 2, 2, 10^(seq_len(k) %% 3 - 1), "*"), 3)
  if (k > 1) x[, k] <- z[, k] > 0
  list(
    x = x, time = round(pmin(failure, censoring), digits), event = as.integer(failure <= censoring),
    weight = if (weighted) round(rlnorm(n), 2) + 0.01 else rep(1, n)
  )
}

estimate <- function(node, ties, steps) {
  control <- coxph.control(iter.max = steps, eps = 1e-11, timefix = FALSE)
  fit <- coxph(Surv(node$time, node$event) ~ node$x,
    weights = node$weight, ties = ties, robust = FALSE, control = control
  )
  stopifnot(steps <= 1 || fit$iter < steps)
  list(beta = unname(coef(fit)), variance = diag(fit$var))
}

# The Wald statistic of one step uses the variance at zero, where the step starts.
solve_node <- function(node, ties) {
  step <- estimate(node, ties, 1)
  best <- estimate(node, ties, 50)
  list(
    fast = list(beta = I(step$beta), wald = I(step$beta^2 / estimate(node, ties, 0)$variance)),
    cph = list(beta = I(best$beta), wald = I(best$beta^2 / best$variance))
  )
}

set.seed(1)
options(warn = 2)
nodes <- list(
  one_column = simulate(30, 1, 4, FALSE),
  no_ties = simulate(50, 3, 4, FALSE),
  no_ties_weighted = simulate(50, 3, 4, TRUE),
  ties = simulate(60, 4, 0, FALSE),
  ties_weighted = simulate(60, 4, 0, TRUE),
  heavy_ties_weighted = simulate(60, 2, -1, TRUE),
  eleven_columns_weighted = simulate(120, 11, 0, TRUE)
)
cases <- lapply(nodes, function(node) {
  c(node, list(efron = solve_node(node, "efron"), breslow = solve_node(node, "breslow")))
})
source <- paste("survival", packageVersion("survival"))
jsonlite::write_json(list(source = source, cases = cases), "expected_cox.json",
  digits = NA, auto_unbox = TRUE
)
