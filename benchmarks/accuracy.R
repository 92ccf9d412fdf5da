# Fits gss and mgcv, each at its defaults (mgcv by REML), to the replicates that accuracy.py writes.
# Usage: Rscript accuracy.R FOLDER
suppressMessages({library(gss); library(mgcv)})
folder <- commandArgs(TRUE)[1]
jobs <- read.csv(file.path(folder, "jobs.csv"))

for (i in seq_len(nrow(jobs))) {
  job <- jobs[i, ]
  output <- file.path(folder, paste0(job$name, ".fits.csv"))
  if (file.exists(output)) next
  data <- read.csv(file.path(folder, paste0(job$name, ".csv")))
  binary <- job$family == "bernoulli"

  bare <- as.formula(gsub("s\\((\\w+)\\)", "\\1", job$formula))
  spline <- if (binary) gssanova(bare, "binomial", data = data, seed = i) else ssanova(bare, data = data, seed = i)
  by_gss <- predict(spline, data, se.fit = TRUE)

  tensor <- as.formula(sub("s(a) * s(b)", "s(a) + s(b) + ti(a, b)", job$formula, fixed = TRUE))
  additive <- gam(tensor, if (binary) binomial else gaussian, data, method = "REML")
  by_mgcv <- predict(additive, se.fit = TRUE)

  fits <- data.frame(gss = by_gss$fit, gss_se = by_gss$se.fit, mgcv = by_mgcv$fit, mgcv_se = by_mgcv$se.fit)
  write.csv(fits, output, row.names = FALSE)
}
