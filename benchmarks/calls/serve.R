# Times R code for timing.py: reads a job in JSON from each line, and prints its least time.
suppressMessages({library(mgcv); library(gss); library(glmnet); library(quantreg); library(parallel)})
options(warn = -1)
file <- tempfile()
drawn <- function(code) { png(file, 640, 480); code; dev.off() }
items <- function(prefix) as.matrix(data[grep(paste0("^", prefix, "[0-9]+$"), names(data))])
median_cv <- function(x, y, fold = rep_len(1:10, nrow(x))) {
  for (k in 1:10) for (lambda in nrow(x) * 10^seq(0, -3, length = 37))
    rq.fit.lasso(cbind(1, x[fold != k, ]), y[fold != k], lambda = c(0, rep(lambda, ncol(x))))
}

seconds <- function(code) {
  start <- Sys.time()
  eval(code, new.env())
  as.numeric(Sys.time() - start, units = "secs")
}

repeated <- function(code, job, finished_once) {
  threads <<- job$threads
  times <- seconds(code)
  file.create(finished_once)
  while (times[1] < 1 && sum(times[-1]) < job$repeat_for) times <- c(times, seconds(code))
  min(times)
}

# Runs are in a fork, since only a signal can stop compiled code. This process must start no
# threads, by OpenMP or by drawing, or a fork would hang.
least_time <- function(code, job, finished_once = tempfile()) {
  child <- mcparallel(repeated(code, job, finished_once), silent = TRUE)
  found <- mccollect(child, wait = FALSE, timeout = job$limit + 0.7)  # a fork starts cold
  if (is.null(found)) {
    if (!file.exists(finished_once)) tools::pskill(child$pid, tools::SIGKILL)
    found <- mccollect(child)
  }
  if (is.null(found[[1]])) Inf else gsub("\n", " ", found[[1]])
}

threads <- 1
invisible(bam(dist ~ s(speed), data = cars, discrete = TRUE))  # loads what each fork would
tables <- list()
prepared <- NULL
input <- base::file("stdin", "r")
while (length(line <- readLines(input, 1))) {
  job <- jsonlite::fromJSON(line)
  if (is.null(tables[[job$csv]])) tables[[job$csv]] <- read.csv(job$csv, stringsAsFactors = TRUE)
  if (!identical(prepared, job[c("csv", "given")])) {
    data <- tables[[job$csv]]
    eval(parse(text = job$given))
    prepared <- job[c("csv", "given")]
  }
  cat(least_time(parse(text = job$code), job), "\n")
  flush(stdout())
}
