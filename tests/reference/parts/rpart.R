# Trees from rpart, with their cp tables on fixed folds.
#
# Two steps settle ties as statdisc does. The predictors are put in the order of their names,
# and numbers are scaled to integers, so that a value on a cut is exactly on it.

library(rpart)
UNIT <- 1e5

by_name <- function(names) {
  digits <- regexpr("[0-9]+", names)
  keys <- names
  regmatches(keys, digits) <- sprintf("%020d", as.integer(regmatches(names, digits)))
  names[order(keys)]
}

grown <- function(name, response, without = NULL, ordered = NULL, priors = NULL, costs = NULL,
                  criterion = "gini", cp = 0.01, min_split = 20, surrogates = 5) {
  d <- dataset(name)
  terms <- by_name(setdiff(names(d), c(response, without)))
  d <- d[c(response, terms)]
  d[[response]] <- factor(d[[response]])
  for (term in terms) if (is.numeric(d[[term]])) d[[term]] <- round(d[[term]] * UNIT)
  for (term in ordered) d[[term]] <- as.ordered(d[[term]])
  rows <- which(rowSums(!is.na(d[terms])) > 0)
  d <- d[rows, ]
  fold <- sample(rep_len(1:10, nrow(d)))
  parms <- list(split = if (criterion == "gini") "gini" else "information")
  parms$prior <- priors
  parms$loss <- costs
  fit <- rpart(reformulate(terms, response), d, method = "class", parms = parms, x = TRUE,
               cp = cp, minsplit = min_split, maxsurrogate = surrogates, maxcompete = 0,
               xval = fold)
  frame <- fit$frame
  inner <- frame$var != "<leaf>"
  holes <- d
  for (term in terms) holes[[term]][runif(nrow(d)) < 0.15] <- NA
  list(
    data = name, response = response, terms = terms, ordered = as.list(ordered),
    rows = rows - 1, fold = fold,
    priors = as.list(priors), costs = if (is.null(costs)) list() else costs,
    settings = list(criterion = criterion, cp = cp, min_split = min_split, surrogates = surrogates),
    nodes = data.frame(node = as.integer(rownames(frame)), n = frame$n, is_leaf = !inner,
                       prediction = frame$yval - 1),
    splits = data.frame(
      node = rep(as.integer(rownames(frame))[inner], 1 + frame$nsurrogate[inner]),
      variable = rownames(fit$splits), improve = fit$splits[, "improve"],
      cut = ifelse(abs(fit$splits[, "ncat"]) == 1, fit$splits[, "index"] / UNIT, NA),
      row.names = NULL),
    cp_table = unname(fit$cptable),
    held_out = unname(xpred.rpart(fit, xval = fold)) - 1,
    importance = as.list(fit$variable.importance),
    proba = unname(predict(fit, d)),
    decision = as.integer(predict(fit, d, type = "class")) - 1,
    holes = unname(which(is.na(holes[terms]), arr.ind = TRUE)) - 1,
    holes_decision = as.integer(predict(fit, holes, type = "class")) - 1
  )
}

list(trees = list(
  iris = grown("iris", "species"),
  kyphosis = grown("kyphosis", "Kyphosis"),
  kyphosis_priors = grown("kyphosis", "Kyphosis", priors = c(0.65, 0.35), criterion = "entropy"),
  stagec = grown("stagec", "pgstat", without = "pgtime"),
  stagec_ordered = grown("stagec", "pgstat", without = "pgtime", ordered = "ploidy"),
  penguins = grown("penguins", "species"),
  penguins_priors = grown("penguins", "species", priors = c(0.2, 0.5, 0.3)),
  wine = grown("wine", "cultivar", criterion = "entropy"),
  sonar = grown("sonar", "object"),
  credit = grown("credit", "risk"),
  credit_costs = grown("credit", "risk", costs = rbind(c(0, 5), c(1, 0))),
  pima = grown("pima", "diabetes"),
  pima_majority = grown("pima", "diabetes", surrogates = 0),
  votes = grown("votes", "Class", cp = 0.001, min_split = 10),
  glass = grown("glass", "Type"),
  vehicle = grown("vehicle", "Class", criterion = "entropy"),
  vehicle_costs = grown("vehicle", "Class", priors = c(0.1, 0.2, 0.3, 0.4),
                        costs = abs(outer(1:4, 1:4, "-")) + upper.tri(diag(4))),
  soybean = grown("soybean", "Class"),
  penguins_blank_rows = grown("penguins", "species", without = c("island", "year"))
))
