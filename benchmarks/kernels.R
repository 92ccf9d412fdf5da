# Times one R peer for kernels.py, and prints its best time and its mean squared error.
# Usage: Rscript kernels.R PEER FILE
suppressMessages({library(mgcv); library(fields)})
given <- commandArgs(TRUE)
data <- read.csv(given[2], stringsAsFactors = TRUE)
threads <- as.integer(Sys.getenv("OMP_NUM_THREADS"))
words <- strsplit(given[1], " k=")[[1]]
k <- as.integer(words[2])
run <- switch(words[1],
  Tps = function() Tps(cbind(data$u, data$v), data$y),
  gam = function() gam(y ~ s(u, v, k = k), data = data, method = "REML"),
  bam = function() bam(y ~ s(u, v, k = k), data = data, nthreads = threads),
  `bam fs` = function() suppressWarnings(
    bam(y ~ word + s(t, by = word) + s(t, token, bs = "fs", m = 1, k = k), data = data, discrete = TRUE, nthreads = threads))
)
times <- c()
while (sum(times) < 1.5) {
  start <- Sys.time()
  fit <- run()
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
}
cat(min(times), mean((fit$fitted.values - data$truth)^2))
