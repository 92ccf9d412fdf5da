# Times a loop over mgcv for many.py, and prints its seconds for each response.
# Usage: Rscript many.R FILE FORMULA FAMILY
suppressMessages(library(mgcv))
given <- setNames(as.list(commandArgs(TRUE)), c("file", "formula", "family"))
data <- read.csv(given$file, stringsAsFactors = TRUE)
design <- transform(data[c("time", "group")], shift = ordered(group))
genes <- data[grep("^gene", names(data))]
fit <- function(y) {
  family <- if (given$family == "gaussian") gaussian() else nb()
  summary(gam(as.formula(given$formula), family, cbind(design, y = y), method = "REML"))$s.table
}
invisible(suppressWarnings(lapply(genes[1:3], fit)))
cat(system.time(suppressWarnings(lapply(genes, fit)))[["elapsed"]] / ncol(genes))
