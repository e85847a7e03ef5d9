# An adapter from the conformance protocol to R's aorsf:
#
#   orsf conformance --command "Rscript conformance/adapters/aorsf.R"
#
# This file computes no statistic. It calls the installed package, and converts its results.
suppressMessages({
  library(aorsf)
  library(jsonlite)
})

stop_unsupported <- function(reason) stop(errorCondition(reason, class = "unsupported"))
get_option <- function(solver, name, default) {
  if (is.null(solver[[name]])) default else solver[[name]]
}

# The rows of positive weight in the order that aorsf's kernels need, with their original indices.
sort_cohort <- function(data) {
  row <- order(data$time, -data$event)
  row <- row[data$weight[row] > 0]
  list(
    row = row,
    x = data$x[row, , drop = FALSE] + 0,
    y = cbind(data$time[row], data$event[row]) + 0,
    w = data$weight[row] / mean(data$weight[row])
  )
}

get_max_steps <- function(solver) {
  if (solver$name == "fast") 1 else get_option(solver, "max_steps", 15)
}
get_net_size <- function(solver, n_columns) {
  min(get_option(solver, "size", max(n_columns - 2, 2)), n_columns)
}

handle_solve <- function(request) {
  solver <- request$solver
  rows <- sort_cohort(request$data)
  if (solver$name == "net") {
    size <- get_net_size(solver, ncol(rows$x))
    beta <- aorsf:::penalized_cph(rows$x, rows$y, rows$w, get_option(solver, "mixing", 0.5), size)
    return(list(coefficients = c(beta)))
  }
  efron <- as.integer(get_option(solver, "ties", "efron") == "efron")
  epsilon <- get_option(solver, "tolerance", 1e-9)
  fit <- aorsf:::coxph_fit_exported(rows$x, rows$y, rows$w, efron, epsilon, get_max_steps(solver))
  list(coefficients = c(fit$beta), significant = as.integer(fit$pvalues < 0.01))
}

handle_statistic <- function(request) {
  rows <- sort_cohort(request$data)
  side <- as.integer(rows$x[, 1] > min(rows$x[, 1]))
  list(statistic = unbox(switch(request$rule,
    logrank = aorsf:::compute_logrank_exported(rows$y, rows$w, side),
    concordance = aorsf:::compute_cstat_surv_exported_uvec(rows$y, rows$w, side, TRUE)
  )))
}

handle_curves <- function(request) {
  rows <- sort_cohort(request$data)
  leaf <- aorsf:::sprout_node_survival_exported(rows$y, rows$w)
  lapply(list(times = leaf$indx, survival = leaf$prob, cumulative_hazard = leaf$chaz), unlist)
}

create_control <- function(solver, n_columns) {
  if (solver$name == "random") {
    if (!get_option(solver, "positive", FALSE)) {
      stop_unsupported("aorsf's random coefficients are positive")
    }
    return(orsf_control_survival(method = "random"))
  }
  if (solver$name == "net") {
    if (get_option(solver, "selection", "size") != "size") {
      stop_unsupported("aorsf's net does not cross-validate")
    }
    mixing <- get_option(solver, "mixing", 0.5)
    size <- get_net_size(solver, n_columns)
    return(orsf_control_survival("net", net_mix = mixing, target_df = size))
  }
  ties <- get_option(solver, "ties", "efron")
  epsilon <- get_option(solver, "tolerance", 1e-9)
  orsf_control_survival(ties = ties, max_iter = get_max_steps(solver), epsilon = epsilon)
}

fit_forest <- function(request, rows) {
  settings <- request$settings
  if (settings$bootstrap && settings$max_samples != nrow(rows$x)) {
    stop_unsupported("aorsf's bootstrap has a fixed size")
  }
  if (any(apply(rows$x, 2, sd) == 0)) stop_unsupported("aorsf rejects a constant column")
  table <- data.frame(time = rows$y[, 1], event = rows$y[, 2], as.data.frame(rows$x))
  set.seed(as.numeric(request$seed) %% 1e9 + request$first_tree)
  control <- create_control(request$solver, settings$max_features)
  forest <- tryCatch(
    orsf(
      table, time + event ~ ., control,
      weights = if (any(rows$w != 1)) rows$w, n_tree = request$n_trees,
      mtry = settings$max_features, n_split = settings$n_cuts, n_retry = settings$n_attempts,
      sample_with_replacement = settings$bootstrap,
      sample_fraction = settings$max_samples / nrow(table),
      leaf_min_obs = settings$min_samples_leaf, leaf_min_events = settings$min_events_leaf,
      split_min_obs = settings$min_samples_split, split_min_events = settings$min_events_split,
      split_rule = c(logrank = "logrank", concordance = "cstat")[[settings$split_rule]],
      split_min_stat = settings$min_split_statistic,
      n_thread = 1, oobag_pred_type = "none", importance = "none", no_fit = TRUE
    ),
    error = function(e) stop_unsupported(paste("aorsf rejects the settings:", conditionMessage(e)))
  )
  orsf_train(forest)
}

# Renumber aorsf's nodes in preorder, and undo its scaling of the columns.
flatten_trees <- function(forest, event_times) {
  trees <- forest$forest
  mean <- forest$get_means()
  sd <- forest$get_stdev()
  splits <- list()
  leaves <- list()
  visit_node <- function(tree, node) {
    left <- trees$child_left[[tree]][node]
    if (left == 0) {
      hazard <- trees$leaf_pred_chaz[[tree]][[node]]
      step <- hazard > 0 # A leaf without events has one step that changes nothing.
      leaves[[length(leaves) + 1]] <<- list(
        tick = match(trees$leaf_pred_indx[[tree]][[node]][step], event_times) - 1,
        survival = trees$leaf_pred_prob[[tree]][[node]][step],
        cumulative_hazard = hazard[step]
      )
      return(-length(leaves))
    }
    column <- trees$coef_indices[[tree]][[node]]
    beta <- trees$coef_values[[tree]][[node]]
    # aorsf's threshold is a row's projection. The margin keeps that row on the left when rescaled.
    threshold <- trees$cutpoint[[tree]][node] + 1e-11 * sum(abs(beta))
    beta <- unname(beta / sd[column + 1])
    index <- length(splits) + 1
    splits[[index]] <<- list(
      column = column, coefficient = beta, threshold = threshold + sum(beta * mean[column + 1])
    )
    children <- c(visit_node(tree, left + 1), visit_node(tree, left + 2))
    splits[[index]]$children <<- children
    index - 1
  }
  root <- integer(forest$n_tree)
  first_leaf <- 0
  for (tree in seq_along(root)) {
    root[tree] <- visit_node(tree, 1)
    first_leaf[tree + 1] <- length(leaves)
  }
  get_field <- function(parts, name) lapply(parts, `[[`, name)
  join_field <- function(parts, name) as.numeric(unlist(get_field(parts, name)))
  get_offsets <- function(parts, name) c(0, cumsum(lengths(get_field(parts, name))))
  list(
    first_leaf = first_leaf, root = root, children = get_field(splits, "children"),
    threshold = join_field(splits, "threshold"), first_term = get_offsets(splits, "column"),
    column = join_field(splits, "column"), coefficient = join_field(splits, "coefficient"),
    first_step = get_offsets(leaves, "tick"), tick = join_field(leaves, "tick"),
    survival = join_field(leaves, "survival"),
    cumulative_hazard = join_field(leaves, "cumulative_hazard")
  )
}

handle_grow <- function(request) {
  rows <- sort_cohort(request$data)
  forest <- fit_forest(request, rows)
  response <- list(trees = flatten_trees(forest, unique(rows$y[rows$y[, 2] == 1, 1])))
  if (!request$settings$bootstrap) { # aorsf records only the out-of-bag rows.
    response$counts <- lapply(forest$forest$rows_oobag, function(oob) {
      if (request$settings$max_samples == length(rows$row)) oob <- NULL # aorsf writes 0 for none.
      as.integer(seq_along(request$data$time) %in% setdiff(rows$row, rows$row[oob + 1]))
    })
  }
  response
}

handle_forecast <- function(request) {
  forest <- fit_forest(request, sort_cohort(request$data))
  new_data <- setNames(as.data.frame(request$x + 0), forest$get_names_x())
  predict_at_times <- function(type) {
    predict(
      forest, new_data, request$times, pred_type = type, boundary_checks = FALSE, n_thread = 1
    )
  }
  list(
    survival = predict_at_times("surv"), cumulative_hazard = predict_at_times("chf"),
    mortality = c(predict(forest, new_data, pred_type = "mort", n_thread = 1))
  )
}

operations <- list(
  solve = handle_solve, statistic = handle_statistic, curves = handle_curves,
  grow = handle_grow, forecast = handle_forecast
)
handle_hello <- function(request) {
  list(
    protocol = unbox(1), name = unbox(paste("aorsf", packageVersion("aorsf"))),
    draws = unbox("own"), operations = names(operations)
  )
}

input <- file("stdin", "r")
while (length(line <- readLines(input, 1))) {
  request <- fromJSON(line)
  response <- tryCatch(
    c(operations, hello = handle_hello)[[request$op]](request),
    unsupported = function(e) list(unsupported = unbox(conditionMessage(e))),
    error = function(e) list(error = unbox(conditionMessage(e)))
  )
  writeLines(toJSON(c(list(id = unbox(request$id)), response), digits = I(17)))
  flush(stdout())
}
