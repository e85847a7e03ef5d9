# Read one request from standard input, and answer it with R's survival, cmprsk or glmnet.
suppressMessages({
  library(survival)
  library(jsonlite)
})

request <- fromJSON(file("stdin"))
x <- request$data$x
w <- request$data$weight / mean(request$data$weight)
time <- request$data$time
entry <- request$data[["entry"]]
cause <- request$data[["cause"]]
create_outcome <- function(event) if (is.null(entry)) Surv(time, event) else Surv(entry, time, event)
y <- create_outcome(if (is.null(request$cause)) request$data$event else cause == request$cause)
solver <- request$solver
cite <- function(package, what) unbox(paste("R", package, packageVersion(package), what))

cox <- function() {
  steps <- if (solver$name == "fast") 0 else 100
  control <- suppressWarnings(coxph.control(iter.max = steps, eps = 1e-13, toler.chol = 1e-14))
  ties <- if (is.null(solver$ties)) "efron" else solver$ties
  fit <- coxph(y ~ x, weights = w, ties = ties, control = control, robust = FALSE)
  beta <- coef(fit)
  if (steps == 0) { # With iter.max = 1, coxph would reject a step that lowers the likelihood.
    beta <- drop(vcov(fit) %*% colSums(as.matrix(residuals(fit, "score")) * w))
  }
  list(
    source = cite("survival", "coxph"), coefficients = unname(beta),
    significant = as.integer(beta^2 / diag(vcov(fit)) > qchisq(0.99, 1))
  )
}

net <- function() {
  mixing <- if (is.null(solver$mixing)) 0.5 else solver$mixing
  size <- min(if (is.null(solver$size)) max(ncol(x) - 2, 2) else solver$size, ncol(x))
  fit <- glmnet::glmnet(
    x, y, "cox", weights = w, alpha = mixing, cox.ties = "breslow",
    control = list(thresh = 1e-14, dfmax = size, pmax = ncol(x))
  )
  point <- c(which(fit$df >= size), length(fit$df))[1]
  list(source = cite("glmnet", "glmnet"), coefficients = unname(fit$beta[, point]))
}

statistic <- function() {
  if (request$rule == "logrank" && !is.null(entry)) { # survdiff rejects intervals.
    chi_square <- coxph(y ~ x[, 1], ties = "exact", iter.max = 0)$score
    return(list(source = cite("survival", "coxph's score test"), statistic = unbox(chi_square)))
  }
  if (request$rule == "logrank") {
    chi_square <- survdiff(y ~ x[, 1])$chisq
    return(list(source = cite("survival", "survdiff"), statistic = unbox(chi_square)))
  }
  c <- unname(concordance(y ~ x[, 1], weights = w)$concordance)
  list(source = cite("survival", "concordance"), statistic = unbox(max(c, 1 - c)))
}

curves <- function() {
  fit <- survfit(y ~ 1, weights = w, stype = 1, ctype = 1)
  steps <- fit$n.event > 0
  result <- list(
    source = cite("survival", "survfit"),
    times = fit$time[steps], survival = fit$surv[steps], cumulative_hazard = fit$cumhaz[steps]
  )
  if (is.null(cause)) return(result)
  if (is.null(entry) && all(w == 1)) {
    result$source <- unbox(paste(result$source, "and", cite("cmprsk", "cuminc")))
    result$incidence <- unname(cmprsk::timepoints(cmprsk::cuminc(time, cause), result$times)$est)
  } else {
    states <- create_outcome(factor(cause, 0:request$data$n_causes))
    fit <- survfit(states ~ 1, weights = w, id = seq_along(time), se.fit = FALSE)
    result$incidence <- t(fit$pstate[match(result$times, fit$time), -1])
  }
  result
}

answer <- switch(request$op,
  solve = if (solver$name == "net") net() else cox(),
  statistic = statistic(),
  curves = curves()
)
cat(toJSON(answer, digits = NA))
