# Writes the data frames of R's packages as CSV files for stress.py.
# Usage: Rscript stress.R FOLDER
folder <- commandArgs(TRUE)
wanted <- c("datasets", "MASS", "boot", "nlme", "survival", "mgcv", "gss", "quantreg", "lattice")
for (package in intersect(wanted, rownames(installed.packages()))) {
  for (item in data(package = package)$results[, "Item"]) {
    name <- sub(" .*", "", item)
    found <- new.env()
    suppressWarnings(data(list = sub(".*\\((.*)\\)", "\\1", item), package = package, envir = found))
    table <- found[[name]]
    if (is.data.frame(table) && nrow(table) %in% 10:5000 && ncol(table) > 1)
      try(write.csv(table, file.path(folder, paste0(package, "-", name, ".csv")), row.names = FALSE))
  }
}
