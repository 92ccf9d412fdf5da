# Writes mgcv's p-values for the data sets of calibration.py.
# Usage: Rscript calibration.R FILE FAMILY
suppressMessages(library(mgcv))
given <- commandArgs(TRUE)
classes <- given[2] == "multinomial"
family <- switch(given[2], gaussian = gaussian(), bernoulli = binomial(), poisson = poisson(), multinomial = multinom(K = 2))

pvalues <- function(formula, data) {
  fit <- try(gam(if (classes) list(formula, formula[-2]) else formula, family, data, method = "REML"), silent = TRUE)
  function(term) if (inherits(fit, "try-error")) NA else summary(fit)$s.table[term, "p-value"]
}
rows <- lapply(split(read.csv(given[1]), ~replicate), function(data) {
  whole <- pvalues(y ~ s(a) + s(b) + ti(a, b) + s(c) + s(d) + s(e), data)
  curved <- pvalues(y ~ s(a) + s(b) + ti(a, b) + s(c) + d + s(d, m = c(2, 0)) + e + s(e, m = c(2, 0)), data)
  c(trend = whole("s(c)"), wave = whole("s(d)"), curvature = curved("s(d)"), interaction = whole("ti(a,b)"),
    null = whole("s(e)"), null_curvature = curved("s(e)"))
})
write.csv(do.call(rbind, rows), stdout(), row.names = FALSE)
