# Times one R peer for selection.py, and prints its best time.
# Usage: Rscript selection.R PEER FILE
suppressMessages({library(mgcv); library(glmnet); library(quantreg)})
given <- commandArgs(TRUE)
data <- read.csv(given[2])
x <- as.matrix(data[names(data) != "y"])
family <- if (all(data$y %in% 0:1)) "binomial" else "gaussian"
threads <- as.integer(Sys.getenv("OMP_NUM_THREADS"))
if (grepl("patterns", given[1])) x <- model.matrix(y ~ .^4, data)[, -1]
smooths <- reformulate(sprintf("s(%s, bs = 'cr')", head(colnames(x), 30)), "y")
median_cv <- function() {
  fold <- rep_len(1:10, nrow(x))
  for (k in 1:10) for (lambda in nrow(x) * 10^seq(0, -3, length = 37))
    rq.fit.lasso(cbind(1, x[fold != k, ]), data$y[fold != k], lambda = c(0, rep(lambda, ncol(x))))
}
run <- switch(given[1],
  `cv.glmnet patterns, 5 folds` = function() cv.glmnet(x, data$y, family = family, nfolds = 5, standardize = FALSE),
  cv.glmnet = function() cv.glmnet(x, data$y, family = family),
  `cv.glmnet ridge` = function() cv.glmnet(x, data$y, family = family, alpha = 0),
  `rq.fit.lasso, 10 folds` = median_cv,
  bam = function() bam(smooths, family, data, select = TRUE, discrete = TRUE, nthreads = threads),
  gam = function() gam(smooths, family, data, select = TRUE, method = "REML")
)
times <- c()
while (sum(times) < 1.5) times <- c(times, system.time(suppressWarnings(run()))[["elapsed"]])
cat(min(times))
