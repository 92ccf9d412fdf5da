# Times mgcv's predictions with standard errors, or five fits by gss, for inference.py.
# Usage: Rscript inference.R predict FILE | Rscript inference.R gss
suppressMessages({library(gss); library(mgcv)})
given <- commandArgs(TRUE)
elapsed <- function(expression) system.time(expression)[["elapsed"]]

if (given[1] == "gss") {
  data(wesdr)
  cat(elapsed(for (seed in 1:5) gssanova(ret ~ dur * bmi, "binomial", data = wesdr, partial = ~gly, seed = seed)))
} else {
  data <- as.data.frame(matrix(readBin(given[2], "double", 6e6), ncol = 6))
  names(data) <- c("a", "b", "c", "d", "truth", "y")
  formula <- y ~ s(a, bs = "cr", k = 20) + s(b, bs = "cr", k = 20) + s(c, bs = "cr", k = 20) + s(d, bs = "cr", k = 20)
  if (all(data$y %in% 0:1)) formula <- update(formula, ~ . + ti(a, b, k = 7))
  family <- if (all(data$y %in% 0:1)) binomial() else gaussian()
  threads <- as.integer(Sys.getenv("OMP_NUM_THREADS"))
  fit <- bam(formula, family, data[1:1e4, ], discrete = given[3] == "discrete", nthreads = threads)
  cat(elapsed(predict(fit, data, se.fit = TRUE, n.threads = threads)))
}
