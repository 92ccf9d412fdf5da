# Writes the figures that the tests of kernels and of repeated measures compare with.
# Usage, from this folder: Rscript make.R
suppressMessages({library(gss); library(mgcv); library(nlme); library(jsonlite)})
record <- function(name, ...) writeLines(toJSON(list(...), dataframe = "columns", digits = 8, auto_unbox = TRUE), paste0(name, ".json"))

data(LakeAcidity)
LakeAcidity$cal <- log(LakeAcidity$cal)
lakes <- with(LakeAcidity, data.frame(ph, cal, x = geog[, 1], y = geog[, 2]))
thin_plate <- function(formula) {
  fit <- ssanova(formula, data = LakeAcidity, id.basis = seq_len(nrow(lakes)), alpha = 1)
  c(predict(fit, LakeAcidity, se.fit = TRUE), score = fit$score)
}
record("lakes", data = lakes, alone = thin_plate(ph ~ geog), additive = thin_plate(ph ~ cal + geog))

# Some visits are left out, so that the gaps between rows vary.
mares <- transform(as.data.frame(Ovary), Mare = as.integer(as.character(Mare)), day = ave(Time, Mare, FUN = seq_along))
mares <- mares[seq_len(nrow(mares)) %% 7 != 3, ]
serial <- function(fit) list(
  coef = unname(summary(fit)$tTable[, 1]), se = unname(summary(fit)$tTable[, 2]), sigma = fit$sigma,
  rho = unname(intervals(fit, which = "var-cov")$corStruct[1, ]),
  whitened = unname(residuals(fit, type = "normalized"))
)
formula <- follicles ~ sin(2 * pi * Time) + cos(2 * pi * Time)
within <- corAR1(0.5, form = ~ day | Mare)
mixed <- lme(formula, mares, random = ~ 1 | Mare, correlation = within)
smooth <- gamm(follicles ~ s(Time, bs = "cr", k = 30), data = mares, correlation = within, method = "REML")
record("mares", data = mares, gls = serial(gls(formula, mares, within)),
  lme = c(serial(mixed), list(sd = unlist(intervals(mixed)$reStruct$Mare, use.names = FALSE))),
  continuous = serial(gls(formula, mares, corCAR1(0.01, form = ~ Time | Mare))),
  gamm = c(predict(smooth$gam, se.fit = TRUE), rho = unname(coef(smooth$lme$modelStruct$corStruct, FALSE))))

# Small clusters of binary data, where the weights' dependence on the variance matters most.
set.seed(1)
pairs <- data.frame(id = rep(1:200, each = 3), x = round(runif(600), 3))
pairs$y <- rbinom(600, 1, plogis(2 * pairs$x - 1 + rnorm(200, sd = 1.3)[pairs$id]))
fit <- gam(y ~ x + s(id, bs = "re"), binomial, transform(pairs, id = factor(id)), method = "REML")
invisible(capture.output(spread <- gam.vcomp(fit)))
record("clusters", data = pairs, coef = unname(coef(fit)[1:2]), se = unname(sqrt(diag(fit$Vp))[1:2]),
  sd = as.vector(spread$vc), fit = unname(fitted(fit)))
