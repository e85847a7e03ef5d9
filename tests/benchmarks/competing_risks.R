# Write each cohort with its half splits, and the incidences that the R peers predict, as JSON.
# Usage: Rscript competing_risks.R OUTPUT_DIRECTORY SPLIT_COUNT COHORT...
suppressMessages({library(survival); library(riskRegression); library(prodlim); library(randomForestSRC)})
options(rf.cores = 1)

load_table <- function(name, package) get(data(list = name, package = package, envir = environment()))
select <- function(table, time, cause, columns) data.frame(time = time, cause = cause, table[columns])

build <- list(
  pbc = function(d = survival::pbc[1:312, ]) select(d, d$time, d$status, names(d)[4:20]),
  mgus2 = function(d = mgus2) {
    select(d, d$ptime, ifelse(d$pstat == 1, 1, 2 * d$death), c("age", "sex", "hgb", "creat", "mspike", "dxyr"))
  },
  rotterdam = function(d = rotterdam) {
    select(d, ifelse(d$recur == 1, d$rtime, d$dtime), ifelse(d$recur == 1, 1, 2 * d$death), names(d)[2:11])
  },
  follic = function(d = load_table("follic", "randomForestSRC")) select(d, d$time, d$status, c("age", "hgb", "clinstg", "ch")),
  wihs = function(d = load_table("wihs", "randomForestSRC")) select(d, d$time, d$status, names(d)[3:6]),
  hd = function(d = load_table("hd", "randomForestSRC")) select(d, d$time, d$status, setdiff(names(d), c("time", "status"))),
  melanoma = function(d = load_table("Melanoma", "riskRegression")) {
    select(d, d$time, d$status, c("invasion", "epicel", "ulcer", "thick", "sex", "age"))
  },
  paquid = function(d = load_table("Paquid", "riskRegression")) select(d, d$time, d$status, c("DSST", "MMSE")),
  transplant = function(d = transplant) select(d, d$futime + 0.5, as.integer(d$event) - 1, c("age", "sex", "abo", "year")),
  bmt = function(d = load_table("bmt", "timereg")) select(d, d$time, d$cause, c("platelet", "age", "tcell"))
)

arguments <- commandArgs(trailingOnly = TRUE)
for (name in arguments[-(1:2)]) {
  table <- build[[name]]()
  frame <- model.frame(~ ., droplevels(table[-(1:2)]), na.action = na.pass)
  x <- apply(model.matrix(~ ., frame)[, -1], 2, function(v) replace(v, is.na(v), median(v, na.rm = TRUE)))
  colnames(x) <- paste0("x", seq_len(ncol(x)))
  data <- data.frame(table[1:2], x)
  causes <- seq_len(max(data$cause))
  times <- quantile(data$time[data$cause > 0], c(0.25, 0.5, 0.75), names = FALSE)
  splits <- lapply(seq_len(as.integer(arguments[2])), function(seed) {
    set.seed(seed)
    is_train <- ave(runif(nrow(data)), data$cause, FUN = function(u) rank(u) %% 2) == 1
    train <- data[is_train, ]
    test <- data[!is_train, ]
    forest <- predict(rfsrc(Surv(time, cause) ~ ., train, ntree = 500, perf.type = "none"), test[-(1:2)])
    cox <- suppressWarnings(CSC(reformulate(colnames(x), "Hist(time, cause)"), train))
    list(
      is_train = is_train,
      randomForestSRC = lapply(causes, function(c) forest$cif[, findInterval(times, forest$time.interest), c]),
      cox = lapply(causes, function(c) suppressWarnings(predictRisk(cox, test, times, cause = c)))
    )
  })
  result <- list(x = x, time = data$time, cause = data$cause, times = times, splits = splits)
  jsonlite::write_json(result, file.path(arguments[1], paste0(name, ".json")), digits = NA, na = "null")
}
