# Times one R peer for speed.py, and prints its best time and its mean squared error.
# Usage: Rscript speed.R PEER FAMILY FORMULA FILE COLUMNS SECONDS
suppressMessages({library(gss); library(mgcv)})
given <- setNames(as.list(commandArgs(TRUE)), c("peer", "family", "formula", "file", "columns", "seconds"))
columns <- strsplit(given$columns, ",")[[1]]
data <- as.data.frame(matrix(readBin(given$file, "double", file.size(given$file) / 8), ncol = length(columns)))
names(data) <- columns
formula <- as.formula(given$formula)
threads <- as.integer(Sys.getenv("OMP_NUM_THREADS"))
family <- switch(given$family,
  gaussian = gaussian(), bernoulli = binomial(), poisson = poisson(), negative_binomial = nb(),
  multinomial = multinom(K = 3)
)
if (given$family == "multinomial") formula <- list(formula, formula[-2], formula[-2])
pairs <- given$family == "bivariate_bernoulli"
if (pairs) data <- transform(data, right = factor(right), left = factor(left))

run <- switch(given$peer,
  gss = function() {
    if (pairs) ssllrm(~ (right + left) * (age + dur + gly) + right:left, ~ right + left, data = data)
    else if (given$family == "gaussian") ssanova(formula, data = data)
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
error <- if ("truth" %in% columns) mean((as.matrix(fit$linear.predictors)[, 1] - data$truth)^2) else NaN
cat(min(times), error)
