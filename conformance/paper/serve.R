# Serve the requests of r_session.py. Each input line names a directory that contains one request.

suppressMessages(library(survival))
options(rf.cores = 1, mc.cores = 1)
source(commandArgs(trailingOnly = TRUE))

read_predictors <- function(directory, request) {
  path <- file.path(directory, "x")
  values <- readBin(path, "double", file.size(path) / 8)
  x <- as.data.frame(matrix(values, ncol = length(request$ordered), byrow = TRUE))
  x[request$unordered] <- lapply(x[request$unordered], factor)
  x[request$ordered] <- lapply(x[request$ordered], ordered)
  x
}

handle_request <- function(directory) {
  request <- jsonlite::fromJSON(file.path(directory, "request.json"))
  peer <- PEERS[[request$name]]
  if (!requireNamespace(peer$package, quietly = TRUE)) return(list(missing = peer$package))

  x <- read_predictors(directory, request)
  rows <- seq_along(request$time)
  train <- cbind(time = request$time, status = request$status, x[rows, , drop = FALSE])
  settings <- request$arguments
  set.seed(settings$seed)

  start <- Sys.time()
  predict_values <- peer$fit(train, settings$mtry)
  fit_end <- Sys.time()
  values <- predict_values(x[-rows, , drop = FALSE], settings$times)
  list(
    values = values,
    fit_seconds = as.numeric(fit_end - start, units = "secs"),
    predict_seconds = as.numeric(Sys.time() - fit_end, units = "secs"),
    library = paste(peer$package, packageVersion(peer$package))
  )
}

input <- file("stdin", "r")
while (length(directory <- readLines(input, 1))) {
  response <- tryCatch(
    suppressWarnings(handle_request(directory)),
    error = function(e) list(error = conditionMessage(e))
  )
  path <- file.path(directory, "response.json")
  jsonlite::write_json(response, path, auto_unbox = TRUE, digits = NA)
  cat("\ndone\n")
}
