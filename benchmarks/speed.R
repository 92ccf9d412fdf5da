# Times one R peer for speed.py, and prints its best time and its mean squared error.
# Usage: Rscript speed.R PEER FAMILY FORMULA FILE COLUMNS SECONDS
suppressMessages({library(gss); library(mgcv)})
given <- setNames(as.list(commandArgs(TRUE)), c("peer", "family", "formula", "file", "columns", "seconds"))
columns <- strsplit(given$columns, ",")[[1]]
data <- as.data.frame(matrix(readBin(given$file, "double", file.size(given$file) / 8), ncol = length(columns)))
names(data) <- columns
formula <- as.formula(given$formula)
threads <- as.integer(Sys.getenv("OMP_NUM_THREADS"))
family <- switch(given$family, gaussian = gaussian(), bernoulli = binomial())

run <- switch(given$peer,
  gss = function() {
    if (given$family == "gaussian") ssanova(formula, data = data)
    else gssanova(formula, "binomial", data = data, partial = if ("gly" %in% columns) ~gly)
  },
  gam = function() gam(formula, family, data, method = "REML"),
  bam = function() bam(formula, family, data),
  `bam discrete` = function() bam(formula, family, data, discrete = TRUE, nthreads = threads)
)

set.seed(1)
times <- c()
while (sum(times) < as.numeric(given$seconds)) {
  start <- Sys.time()
  fit <- run()
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
}
eta <- if (given$peer == "gss") fitted(fit) else fit$linear.predictors
cat(min(times), if ("truth" %in% columns) mean((eta - data$truth)^2) else NaN)
