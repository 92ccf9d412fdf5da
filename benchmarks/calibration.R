# Writes mgcv's p-values for the data sets of calibration.py.
# Usage: Rscript calibration.R FILE FAMILY
suppressMessages(library(mgcv))
given <- commandArgs(TRUE)
classes <- given[2] == "multinomial"
family <- switch(given[2], gaussian = gaussian(), bernoulli = binomial(), poisson = poisson(), multinomial = multinom(K = 2))

pvalues <- function(formula, data) {
  fit <- try(silent = TRUE,
    if (classes) gam(list(formula, formula[-2]), family, data, method = "REML")
    else if (nrow(data) > 1000) bam(formula, family, data, discrete = TRUE)
    else gam(formula, family, data, method = "REML"))
  if (inherits(fit, "try-error")) return(function(term) NA)
  table <- summary(fit)$s.table
  function(term) table[term, "p-value"]
}
rows <- lapply(split(read.csv(given[1]), ~replicate), function(data) {
  whole <- pvalues(y ~ s(a) + s(b) + ti(a, b) + s(c) + s(d) + s(e) + s(v), data)
  curved <- pvalues(y ~ s(a) + s(b) + ti(a, b) + s(c) + d + s(d, m = c(2, 0)) + e + s(e, m = c(2, 0)) +
    v + s(v, m = c(2, 0)), data)
  c(trend = whole("s(c)"), interaction = whole("ti(a,b)"), bend = whole("s(v)"), wave = whole("s(d)"), null = whole("s(e)"),
    bend_curvature = curved("s(v)"), wave_curvature = curved("s(d)"), null_curvature = curved("s(e)"))
})
write.csv(do.call(rbind, rows), stdout(), row.names = FALSE)
