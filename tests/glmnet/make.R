# Writes simulated data, and the paths that glmnet fits to them.
# Usage, from this folder: Rscript make.R
suppressMessages({library(glmnet); library(jsonlite)})
set.seed(1)
n <- 120
x <- round(matrix(rnorm(n * 6), n) %*% chol(toeplitz(0.6^(0:5))) %*% diag(c(1, 5, 0.2, 1, 2, 1)) + 3, 3)
colnames(x) <- paste0("x", 1:6)
eta <- drop(scale(x) %*% c(1, -0.7, 0, 0.4, 0, 0))
data <- data.frame(x, w = sample(1:3, n, TRUE), exposure = round(runif(n, 1, 3), 2),
  normal = round(7 * rnorm(n, eta), 3), event = rbinom(n, 1, plogis(eta)),
  class = max.col(cbind(0, eta, -eta / 2) - log(rexp(3 * n))))
data$count <- rpois(n, data$exposure * exp(eta / 2))
path <- function(y, ...) {
  lambda <- glmnet(x, data[[y]], ...)$lambda[c(2, 10, 25, 40)]
  fit <- glmnet(x, data[[y]], lambda = lambda, control = list(thresh = 1e-20, maxit = 1e7), ...)
  list(lambda = lambda, coef = t(do.call(rbind, lapply(c(coef(fit)), as.matrix))))
}
writeLines(toJSON(list(
  data = data,
  lasso = path("normal"), net = path("normal", alpha = 0.3), ridge = path("normal", alpha = 0),
  raw = path("normal", standardize = FALSE), weighted = path("normal", weights = data$w),
  factors = path("normal", penalty.factor = c(1, 1, 0, 2, 1, 1)),
  logistic = path("event", family = "binomial"), logistic_net = path("event", family = "binomial", alpha = 0.5),
  poisson = path("count", family = "poisson", offset = log(data$exposure)),
  multinomial = path("class", family = "multinomial", type.multinomial = "grouped")
), dataframe = "columns", digits = 10), "paths.json")
