# Rscript prepared.R export FOLDER         writes the data sets that come with R's packages.
# Rscript prepared.R components FILE.csv   prints the held-out errors of adegenet,
# Rscript prepared.R gaps FILE.csv         or those of mice.
#
# The file has the class `y`, and the `fold` in which each row is tested.

arguments <- commandArgs(trailingOnly = TRUE)
suppressMessages(library(adegenet))
if (arguments[1] == "export") {
  data(microbov); data(Vehicle, PimaIndiansDiabetes2, HouseVotes84, package = "mlbench")
  microbov <- data.frame(breed = pop(microbov), tab(microbov, freq = TRUE))
  for (name in c("microbov", "Vehicle", "PimaIndiansDiabetes2", "HouseVotes84")) {
    write.csv(get(name), file.path(arguments[2], paste0(name, ".csv")), row.names = FALSE)
  }
  quit()
}

# Gaps get the means of the learning rows, as adegenet's tab() would give them.
components <- function(X, y, held) {
  X <- sapply(X, function(x) replace(x, is.na(x), mean(x[!held], na.rm = TRUE)))
  fixed <- dapc(X[!held, ], y[!held], n.pca = 30, n.da = nlevels(y) - 1)
  chosen <- xvalDapc(X[!held, ], y[!held], n.rep = 10, xval.plot = FALSE)$DAPC
  decide <- function(fit) as.character(predict(fit, newdata = X[held, ])$assign)
  list("dapc, 30" = decide(fixed), xvalDapc = decide(chosen))
}

# The learning rows are imputed with their class. The held-out ones are imputed without it, by
# models of the learning rows alone. The posteriors are averaged over the imputations.
gaps <- function(X, y, held) {
  impute <- function(...) mice::complete(mice::mice(..., m = 10, printFlag = FALSE), "all")
  learning <- impute(cbind(X, y)[!held, ])
  tested <- lapply(impute(X, ignore = held), function(d) d[held, ])
  decide <- function(posteriors) levels(y)[max.col(Reduce(`+`, Map(posteriors, learning, tested)), "first")]
  logit <- function(d, new) {
    p <- predict(nnet::multinom(y ~ ., d, maxit = 1000, trace = FALSE), new, "probs")
    if (nlevels(y) == 2) cbind(1 - p, p) else p
  }
  list("mice, lda" = decide(function(d, new) predict(MASS::lda(y ~ ., d), new)$posterior),
       "mice, logit" = decide(logit))
}

data <- read.csv(arguments[2], colClasses = c(y = "factor"), na.strings = "", stringsAsFactors = TRUE)
set.seed(1)
errors <- sapply(unique(data$fold), function(fold) {
  held <- data$fold == fold
  found <- suppressWarnings(get(arguments[1])(data[!names(data) %in% c("y", "fold")], data$y, held))
  sapply(found, function(decided) sum(decided != as.character(data$y[held])))
})
cat(paste(rownames(errors), rowSums(errors)), sep = "\n")
