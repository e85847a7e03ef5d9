# The learners that are R packages. Each takes the training table and mtry, the number of
# columns per node, and returns a function of (test, times) that predicts risks as (rows, times).

N_TREES <- 500
OUTCOME <- Surv(time, status) ~ .

# Evaluate at `times` the step function in each row of `curves`, which starts at 1.
evaluate_curves <- function(curves, step_times, times) {
  cbind(1, curves)[, findInterval(times, step_times) + 1, drop = FALSE]
}

# One Kaplan-Meier curve for each column of case weights, as (columns, times).
estimate_kaplan_meier <- function(time, status, weights, times) {
  step_times <- sort(unique(time))
  step <- match(time, step_times)
  exit_weight <- unname(rowsum(weights, step))
  at_risk <- matrix(apply(exit_weight, 2, function(w) rev(cumsum(rev(w)))), nrow(exit_weight))
  hazard <- unname(rowsum(weights * status, step)) / at_risk
  hazard[at_risk == 0] <- 0
  curves <- matrix(apply(1 - hazard, 2, cumprod), nrow(exit_weight))
  evaluate_curves(t(curves), step_times, times)
}

encode_dummies <- function(table) {
  x <- table[setdiff(names(table), c("time", "status"))]
  contrasts <- lapply(Filter(is.factor, x), function(column) "contr.treatment")
  model.matrix(~., x, contrasts.arg = if (length(contrasts)) contrasts)[, -1, drop = FALSE]
}

fit_aorsf <- function(train, mtry) {
  fit <- aorsf::orsf(
    train, time + status ~ ., n_tree = N_TREES, mtry = mtry, n_retry = 3, n_thread = 1,
    split_min_events = min(5, round(sum(train$status) / 5)),
    importance = "none", oobag_pred_type = "none"
  )
  function(test, times) {
    predict(fit, test, pred_horizon = times, n_thread = 1, boundary_checks = FALSE)
  }
}

fit_rfsrc <- function(train, mtry) {
  fit <- randomForestSRC::rfsrc(
    OUTCOME, train, ntree = N_TREES, mtry = mtry, nodesize = 10, samptype = "swr",
    perf.type = "none"
  )
  function(test, times) {
    predicted <- predict(fit, test)
    1 - evaluate_curves(predicted$survival, predicted$time.interest, times)
  }
}

fit_ranger <- function(train, mtry) {
  fit <- ranger::ranger(
    OUTCOME, train, num.trees = N_TREES, mtry = mtry, min.node.size = 10, splitrule = "extratrees",
    oob.error = FALSE, num.threads = 1, verbose = FALSE
  )
  function(test, times) {
    predicted <- predict(fit, test, num.threads = 1, verbose = FALSE)
    1 - evaluate_curves(predicted$survival, predicted$unique.death.times, times)
  }
}

fit_cforest <- function(train, mtry) {
  controls <- party::cforest_unbiased(ntree = N_TREES, mtry = mtry)
  fit <- party::cforest(OUTCOME, train, controls = controls)
  function(test, times) {
    weights <- do.call(cbind, fit@prediction_weights(newdata = test))
    1 - estimate_kaplan_meier(train$time, train$status, weights, times)
  }
}

fit_glmnet <- function(train, mtry) {
  x <- encode_dummies(train)
  y <- Surv(train$time, train$status)
  fit <- glmnet::cv.glmnet(x, y, family = "cox", alpha = 0.5, nfolds = 5)
  function(test, times) {
    curves <- survfit(fit, s = "lambda.min", x = x, y = y, newx = encode_dummies(test))
    survival <- t(matrix(curves$surv, length(curves$time), nrow(test)))
    1 - evaluate_curves(survival, curves$time, times)
  }
}

# Bagged rpart trees. `draw_transform(x)` returns the function that computes one tree's columns.
fit_bagged_rpart <- function(draw_transform) function(train, mtry) {
  x <- encode_dummies(train)
  control <- rpart::rpart.control(xval = 0, maxcompete = 0, maxsurrogate = 0)
  trees <- replicate(N_TREES, simplify = FALSE, {
    rows <- sample(nrow(x), replace = TRUE)
    x_in_bag <- x[rows, , drop = FALSE]
    transform <- draw_transform(x_in_bag)
    bag <- list(time = train$time[rows], status = train$status[rows], z = transform(x_in_bag))
    tree <- rpart::rpart(Surv(time, status) ~ z, bag, control = control)
    tree$frame$yval <- seq_len(nrow(tree$frame))  # The prediction is then the index of the leaf.
    list(tree = tree, transform = transform, time = bag$time, status = bag$status)
  })
  function(test, times) {
    x <- encode_dummies(test)
    add_tree <- function(total, model) total + predict_leaf_survival(model, x, times)
    1 - Reduce(add_tree, trees, 0) / N_TREES
  }
}

# As in the paper's code, a leaf's curve is 0 once its follow-up has ended.
predict_leaf_survival <- function(model, x, times) {
  leaves <- sort(unique(model$tree$where))
  membership <- outer(model$tree$where, leaves, "==") * 1
  curves <- estimate_kaplan_meier(model$time, model$status, membership, times)
  curves[outer(tapply(model$time, model$tree$where, max), times, "<")] <- 0
  curves[match(predict(model$tree, list(z = model$transform(x))), leaves), , drop = FALSE]
}

# The loadings of random pairs mix adjacent columns, because the paper's code transposes them.
draw_rotation <- function(x) {
  pairs <- matrix(sample(ncol(x))[seq_len(ncol(x) %/% 2 * 2)], nrow = 2)
  rotation <- matrix(0, ncol(x), ncol(x))
  for (j in seq_len(ncol(pairs))) {
    rows <- sample(nrow(x), replace = TRUE)
    rotation[pairs[, j], 2 * j - 1:0] <- eigen(cov(x[rows, pairs[, j]]), symmetric = TRUE)$vectors
  }
  function(x) x %*% t(rotation)
}

draw_extension <- function(x) {
  n_selected <- floor(sqrt(ncol(x)))
  columns <- if (ncol(x) <= 100) seq_len(ncol(x)) else sample(ncol(x), n_selected)
  pairs <- replicate(length(columns), sample(columns, 2))
  selected <- sample(2 * length(columns), 2 * n_selected)
  function(x) unname(cbind(x[, columns], x[, pairs[1, ]] - x[, pairs[2, ]]))[, selected]
}

# For the importance study. importance = TRUE, as in the paper, has meant "anti" since version 2.14.
fit_rfsrc_importance <- function(train, mtry) {
  fit <- randomForestSRC::rfsrc(OUTCOME, train, importance = "permute")
  function(test, times) unname(fit$importance)
}

PEERS <- list(
  "aorsf" = list(package = "aorsf", fit = fit_aorsf),
  "rsf-standard" = list(package = "randomForestSRC", fit = fit_rfsrc),
  "ranger-extratrees" = list(package = "ranger", fit = fit_ranger),
  "cif-standard" = list(package = "party", fit = fit_cforest),
  "cif-rotate" = list(package = "rpart", fit = fit_bagged_rpart(draw_rotation)),
  "cif-extension" = list(package = "rpart", fit = fit_bagged_rpart(draw_extension)),
  "glmnet-cox" = list(package = "glmnet", fit = fit_glmnet),
  "rfsrc-permutation" = list(package = "randomForestSRC", fit = fit_rfsrc_importance)
)
