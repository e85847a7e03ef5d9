# Log-rank statistics, concordances and curves from R's survival package.
# Run in this directory: Rscript expected.R
library(survival)
set.seed(1)

node <- function(n, n_times) {
  d <- data.frame(time = sample(n_times, n, TRUE), event = rbinom(n, 1, 0.7),
                  b = sample(3, n, TRUE), w = round(rlnorm(n), 2), left = rbinom(n, 1, 0.4))
  d <- d[order(d$time, -d$event), ]
  expanded <- d[rep(seq_len(n), d$b), ]
  curve <- survfit(Surv(time, event) ~ 1, d, weights = b * w, ctype = 1, stype = 1)
  steps <- curve$n.event > 0
  c(d, list(
    logrank = survdiff(Surv(time, event) ~ left, expanded)$chisq,
    concordance = concordance(Surv(time, event) ~ left, d, weights = b * w)$concordance,
    survival = curve$surv[steps], cumulative_hazard = curve$cumhaz[steps]
  ))
}

nodes <- list(node(8, 4), node(30, 1000000), node(30, 6), node(120, 25))
jsonlite::write_json(nodes, "expected.json", digits = NA, auto_unbox = TRUE)
