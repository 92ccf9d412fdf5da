# Fits mgcv by REML with ample bases, and writes the figures that tests/test_mgcv.py compares with.
# Usage, from this folder: Rscript make.R
suppressMessages({library(mgcv); library(jsonlite)})
data(list = c("ozone", "ColoCan", "wesdr1"), package = "gss")
data(menarche, package = "MASS")
eyes <- wesdr1[1:700, ]
stage <- pmin(as.integer(eyes$ret1), 4)

cases <- list(
  binomial = list("cbind(y, no) ~ s(Age)", binomial(), with(menarche, data.frame(y = Menarche, no = Total - Menarche, Age))),
  poisson = list("y ~ s(sbtp) + s(dgpg)", poisson(), transform(ozone, y = upo3)),
  negative_binomial = list("y ~ s(lat) + s(scrn) + offset(log(pop))", nb(), transform(ColoCan, y = event)),
  gamma = list("y ~ s(sbtp) + s(dgpg)", Gamma("log"), transform(ozone, y = upo3)),
  inverse_gaussian = list("y ~ s(sbtp) + s(dgpg)", inverse.gaussian("log"), transform(ozone, y = upo3)),
  ordinal = list("y ~ s(dur) + s(gly)", ocat(R = 4), transform(eyes, y = stage)),
  multinomial = list("y ~ s(dur) + s(gly)", multinom(K = 2), transform(eyes, y = pmin(stage, 3) - 1))
)

record <- function(name, text, family, data) {
  data <- data[all.vars(as.formula(text))]
  size <- if (name %in% c("binomial", "negative_binomial")) 20 else 40
  formula <- as.formula(gsub("s\\((\\w+)\\)", paste0("s(\\1, bs = 'cr', k = ", size, ")"), text))
  fit <- gam(if (name == "multinomial") list(formula, formula[-2]) else formula, family, data, method = "REML")
  predicted <- predict(fit, type = "response", se.fit = TRUE)
  theta <- if (name == "negative_binomial") fit$family$getTheta(TRUE)
  list(formula = text, data = data, edf = sum(fit$edf), theta = theta,
       fit = signif(as.vector(predicted$fit), 6), se = signif(as.vector(predicted$se.fit), 4))
}

for (name in names(cases)) {
  figures <- do.call(record, c(name, cases[[name]]))
  writeLines(toJSON(figures, dataframe = "columns", digits = 10, auto_unbox = TRUE), paste0(name, ".json"))
}

# gss fits a pair by the same log-linear model, with a function for each member and for the pair.
suppressMessages(library(gss))
pairs <- with(eyes, data.frame(dur, right = factor(1 * (ret1 > 10)), left = factor(1 * (ret2 > 10))))
fit <- ssllrm(~ (right + left) * dur + right:left, ~ right + left, data = pairs, seed = 1)
joint <- predict(fit, pairs["dur"], y = data.frame(right = factor(c(0, 0, 1, 1)), left = factor(c(0, 1, 0, 1))))
figures <- list(data = lapply(pairs, function(x) as.numeric(as.character(x))), fit = signif(as.vector(joint), 6))
writeLines(toJSON(figures, digits = 10), "pairs.json")

# mgcv's own spellings of random and cyclic terms, with k large enough not to matter.
data(bacteriuria, package = "gss")
chicks <- transform(as.data.frame(ChickWeight)[1:220, ], y = log(weight), Chick = factor(as.integer(Chick)))
spelt <- list(
  random_intercept = list("y ~ s(time, bs='cr', k=15) + trt + s(id, bs='re')", "bernoulli", transform(bacteriuria, y = infect)),
  random_curves = list("y ~ s(Time, bs='cr', k=12) + s(Time, Chick, bs='fs', k=12)", "gaussian", chicks),
  cyclic = list("y ~ s(day, bs='cc', k=60)", "gaussian", transform(ozone, y = log(upo3)))
)
for (name in names(spelt)) {
  case <- spelt[[name]]
  data <- case[[3]][all.vars(as.formula(case[[1]]))]
  fit <- gam(as.formula(case[[1]]), if (case[[2]] == "gaussian") gaussian else binomial, data, method = "REML")
  figures <- list(formula = case[[1]], family = case[[2]], data = data, factors = I(names(Filter(is.factor, data))),
                  edf = sum(fit$edf), fit = signif(fitted(fit), 6))
  writeLines(toJSON(figures, dataframe = "columns", digits = 10, auto_unbox = TRUE), paste0(name, ".json"))
}
