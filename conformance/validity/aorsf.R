# aorsf with its default settings, for the R session of conformance/paper.
# The first predictor, V1, holds the case weights.

fit_aorsf <- function(train, mtry) {
  weights <- if (any(train$V1 != 1)) train$V1
  fit <- aorsf::orsf(
    train[names(train) != "V1"], time + status ~ ., control = NULL, weights = weights,
    na_action = "impute_meanmode", importance = "none", oobag_pred_type = "mort", n_thread = 1
  )
  function(test, times) {
    risk <- predict(
      fit, test, pred_type = "risk", pred_horizon = times, na_action = "impute_meanmode",
      boundary_checks = FALSE, n_thread = 1
    )
    mortality <- predict(fit, test, pred_type = "mort", na_action = "impute_meanmode", n_thread = 1)
    list(risk = risk, mortality = c(mortality), oob_score = c(fit$eval_oobag$stat_values))
  }
}

PEERS <- list(aorsf = list(package = "aorsf", fit = fit_aorsf))
