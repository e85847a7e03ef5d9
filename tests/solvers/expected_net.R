# Writes expected_net.json: small nodes, with the points of glmnet's path that `net` must choose.
# Run from this directory, with the project's `python` on PATH: Rscript expected_net.R
suppressMessages(library(glmnet))

strict <- 1e-14

# The folds of the first attempt at the root of tree 0, under seed 0.
root_folds <- function(n) {
  code <- paste(
    "from orsf_ref.core.draws import *; from orsf_ref_solvers.net_cv import draw_folds;",
    sprintf("print(*draw_folds(%d, draw(draw(draw(0, 0), ATTEMPT), SOLVER)[0]), sep='\\n')", n)
  )
  as.integer(system2("python", c("-c", shQuote(code)), stdout = TRUE)) + 1
}

node <- function(n, k, tied = FALSE, weighted = FALSE, correlation = 0, mixing = 0.5, size = NULL,
                 cv = FALSE, edit = identity) {
  x <- edit(round(matrix(rnorm(n * k), n) + correlation * rnorm(n), 2))
  time <- rank(rexp(n) / exp(0.8 * x[, 1] / sd(x[, 1])))
  if (tied) time <- ceiling(time / 4)
  event <- rbinom(n, 1, 0.7)
  by_time <- order(time, -event)
  x <- x[by_time, ]
  y <- cbind(time = time, status = event)[by_time, ]
  weight <- if (weighted) round(rlnorm(n, 0, 0.7), 2) else rep(1, n)
  required_size <- min(if (is.null(size)) max(k - 2, round(k / 2), 2) else size, k)

  centred <- sweep(x, 2, colSums(weight * x) / sum(weight))
  run <- function(f, thresh, ...) {
    f(centred, y, family = "cox", weights = weight, alpha = mixing, cox.ties = "breslow",
      control = list(thresh = thresh, maxit = 1e8), ...)
  }
  point <- function(fit, i) list(penalty = fit$lambda[i], beta = unname(fit$beta[, i]))
  chosen <- function(fit) point(fit, c(which(fit$df >= required_size), length(fit$df))[1])
  fit <- run(glmnet, strict)
  case <- list(
    x = x, time = y[, 1], event = y[, 2], weight = weight, mixing = mixing, size = size,
    chosen = chosen(fit), chosen_by_default = chosen(run(glmnet, 1e-7))
  )
  if (cv) {
    tuned <- run(cv.glmnet, strict, lambda = fit$lambda, foldid = root_folds(n))
    points <- c(which(fit$df > 0)[1], tuned$index["1se", 1], tuned$index["min", 1])
    case$candidates <- lapply(unname(points), point, fit = fit)
    case$loss <- unname(tuned$cvm)
  }
  case
}

set.seed(1)
cases <- list(
  "plain" = node(40, 5, cv = TRUE),
  "ties" = node(40, 5, tied = TRUE),
  "weights" = node(41, 4, weighted = TRUE, cv = TRUE),
  "ties and weights" = node(123, 4, tied = TRUE, weighted = TRUE, cv = TRUE),
  "two columns" = node(25, 2, tied = TRUE, weighted = TRUE),
  "correlated" = node(50, 6, correlation = 1.5, weighted = TRUE),
  "more columns than lanes" = node(62, 11, tied = TRUE, cv = TRUE),
  "more columns than rows" = node(10, 12, weighted = TRUE),
  "binary" = node(40, 5, tied = TRUE, edit = function(x) 1 * (x > 0.5)),
  "skewed" = node(30, 3, weighted = TRUE, edit = function(x) round(exp(2 * x), 2)),
  "equal columns" = node(30, 4, edit = function(x) x[, c(1, 1, 3, 4)]),
  "lasso" = node(40, 5, mixing = 1, size = 2, weighted = TRUE),
  "nearly ridge" = node(40, 5, mixing = 0.05, size = 5, tied = TRUE),
  "never large enough" = node(12, 14, mixing = 1, size = 14, tied = TRUE)
)
source <- paste("glmnet", packageVersion("glmnet"))
jsonlite::write_json(list(source = source, threshold = strict, cases = cases), "expected_net.json",
                     digits = NA, auto_unbox = TRUE, null = "null")
