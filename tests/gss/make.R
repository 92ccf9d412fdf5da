# Fits gss with every row as a knot, and writes the figures that tests/test_gss.py compares with.
# Usage, from this folder: Rscript make.R
suppressMessages({library(gss); library(jsonlite)})
data(list = c("nox", "LakeAcidity", "ozone", "penny", "wesdr", "bacteriuria"), package = "gss")
data(list = c("Pima.tr", "birthwt"), package = "MASS")

cases <- list(
  nox = list(y ~ comp * equi, transform(nox, y = log10(nox))),
  nox_nominal = list(y ~ comp * equi, transform(nox, y = log10(nox), comp = factor(comp))),
  nox_ordinal = list(y ~ comp * equi, transform(nox, y = log10(nox), comp = ordered(comp))),
  lakes = list(y ~ cal + lat + lon, transform(LakeAcidity, y = ph, cal = log(cal))),
  ozone = list(y ~ sbtp + ibht + dgpg + vsty, transform(ozone, y = log10(upo3))),
  penny = list(y ~ year, transform(penny, y = mil)),
  wesdr = list(y ~ dur + gly + bmi, transform(wesdr, y = ret)),
  wesdr_interaction = list(y ~ dur * bmi + gly, transform(wesdr, y = ret)),
  bacteriuria = list(y ~ trt * time, transform(bacteriuria, y = infect)),
  pima = list(y ~ glu + age + bmi, transform(Pima.tr, y = as.numeric(type == "Yes"))),
  birthwt = list(y ~ age + lwt, transform(birthwt, y = low))
)

record <- function(formula, data) {
  data <- data[all.vars(formula)]
  binary <- all(data$y %in% 0:1)
  knots <- seq_len(nrow(data))
  fit <- if (binary) gssanova(formula, "binomial", data = data, id.basis = knots, alpha = 1)
         else ssanova(formula, data = data, id.basis = knots, method = "v", alpha = 1.4)
  predicted <- predict(fit, data, se.fit = TRUE)
  list(
    formula = deparse(formula), family = if (binary) "bernoulli" else "gaussian",
    factors = I(names(Filter(is.factor, data))), ordered = I(names(Filter(is.ordered, data))),
    data = lapply(data, function(x) as.numeric(as.character(x))),
    score = fit$score, smoothing = I(10^(fit$nlambda - fit$theta)), scale = fit$varht,
    fit = signif(as.vector(predicted$fit), 7), se = signif(as.vector(predicted$se.fit), 5)
  )
}

for (name in names(cases)) {
  figures <- do.call(record, cases[[name]])
  writeLines(toJSON(figures, digits = 10, auto_unbox = TRUE), paste0(name, ".json"))
}

# Projections use gss's default number of random knots, so each is recorded for several seeds.
structures <- list(
  nox = list(c("comp", "equi"), "equi"),
  ozone = list(c("sbtp", "ibht", "dgpg"), c("sbtp", "ibht"), c("ibht", "dgpg", "vsty")),
  wesdr_interaction = list(c("dur", "bmi", "gly"), c("dur", "gly"), "gly"),
  pima = list(c("glu", "age"), c("age", "bmi"))
)
geometry <- function(name) {
  formula <- cases[[name]][[1]]
  data <- cases[[name]][[2]]
  refit <- function(...) {
    if (all(data$y %in% 0:1)) gssanova(formula, "binomial", data = data, ...) else ssanova(formula, data = data, ...)
  }
  fits <- lapply(1:5, function(seed) refit(seed = seed))
  ratios <- lapply(structures[[name]], function(terms) {
    list(terms = I(terms), ratios = sapply(fits, function(fit) project(fit, terms)$ratio))
  })
  found <- summary(refit(id.basis = seq_len(nrow(data))), diagnostics = TRUE)
  list(projections = ratios, terms = names(found$pi), share = found$pi, concurvity = found$kappa,
       cosines = as.matrix(found$cosines))
}
writeLines(toJSON(sapply(names(structures), geometry, simplify = FALSE), digits = 6), "_geometry.json")
