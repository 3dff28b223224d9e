# Writes the reference values that the tests compare with.
#
#   Rscript tests/reference/generate.R            every part
#   Rscript tests/reference/generate.R gaussian   one part
#
# Run it from the top of the project. Each file in parts/ ends with a list, which is
# stored in values/ beside the versions that produced it.

suppressPackageStartupMessages(library(jsonlite))
invisible(Sys.setlocale("LC_COLLATE", "C"))  # order levels as Python does

dataset <- function(name) {
  paths <- outer(file.path(c("statdisc/datasets", "tests/data"), name), c(".csv", ".csv.gz"), paste0)
  read.csv(paths[file.exists(paths)][1], stringsAsFactors = TRUE, na.strings = "",
           check.names = FALSE)
}

parts <- commandArgs(trailingOnly = TRUE)
if (!length(parts)) parts <- sub("\\.R$", "", list.files("tests/reference/parts"))

for (part in parts) {
  set.seed(1)
  script <- file.path("tests/reference/parts", paste0(part, ".R"))
  values <- source(script, local = new.env())$value
  used <- Filter(function(package) any(grepl(package, readLines(script), fixed = TRUE)),
                 c("MASS", "nnet", "rpart", "ipred", "e1071", "brglm2", "class::", "splines",
                   "corpcor", "sandwich", "pROC", "library(car)", "glmnet", "pls::", "rms::",
                   "mice::", "mitml::", "metafor::", "effects::", "emmeans::"))
  used <- gsub("::|library[(]|[)]", "", used)
  versions <- c(list(R = as.character(getRversion())),
                sapply(used, function(p) as.character(packageVersion(p)), simplify = FALSE))
  out <- gzfile(file.path("tests/reference/values", paste0(part, ".json.gz")), "w")
  writeLines(toJSON(c(list(versions = versions), values), digits = I(15), auto_unbox = TRUE,
                    na = "null"), out)
  close(out)
}
