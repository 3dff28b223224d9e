# C4.5 trees from Weka's J48, and its probabilities for rows with values taken out.
#
# The predictors are put in the order of their names, which settles ties as statdisc does.
# Numbers are scaled to integers, because J48 never cuts between values within 0.00001.

UNIT <- 1e5
jar <- Sys.getenv("WEKA_JAR", "/usr/share/java/weka.jar")
weka <- function(...) system2("java", c("-cp", jar, ...), stdout = TRUE)

by_name <- function(names) {
  digits <- regexpr("[0-9]+", names)
  keys <- names
  regmatches(keys, digits) <- sprintf("%020d", as.integer(regmatches(names, digits)))
  names[order(keys)]
}

# Levels are written as their numbers, so that nothing needs quotes.
arff <- function(d) {
  file <- tempfile(fileext = ".arff")
  kind <- function(x) if (is.factor(x)) paste0("{", toString(seq_len(nlevels(x))), "}") else "numeric"
  writeLines(c("@relation d", paste("@attribute", names(d), sapply(d, kind)), "@data"), file)
  write.table(data.matrix(d), file, append = TRUE, sep = ",", na = "?", row.names = FALSE,
              col.names = FALSE)
  file
}

grown <- function(name, response, without = NULL, confidence = 0.25, min_leaf = 2) {
  d <- dataset(name)
  terms <- by_name(setdiff(names(d), c(response, without)))
  d <- d[rowSums(!is.na(d[terms])) > 0, c(terms, response)]
  d[[response]] <- factor(d[[response]])
  for (term in terms) if (is.numeric(d[[term]])) d[[term]] <- round(d[[term]] * UNIT)
  j48 <- function(...) weka("weka.classifiers.trees.J48", "-C", confidence, "-M", min_leaf,
                            "-t", arff(d), "-no-cv", ...)
  printed <- j48()
  figure <- function(label) {
    line <- grep(label, printed, value = TRUE)[1]
    as.numeric(regmatches(line, regexpr("[0-9]+", line)))
  }
  branches <- grep("^(\\|   )*[^ ]+ (<=|>|=) ", printed, value = TRUE)
  branches <- branches[!startsWith(branches, "===")]
  tests <- strsplit(sub(":.*", "", gsub("|   ", "", branches, fixed = TRUE)), " ")
  variables <- sapply(tests, `[`, 1)
  values <- as.numeric(sapply(tests, `[`, 3)) / ifelse(sapply(d[variables], is.factor), 1, UNIT)
  sizes <- ifelse(grepl(":", branches), sub(".*\\(([0-9.]+).*", "\\1", branches), NA)

  rows <- sort(sample(nrow(d), 60))
  holes <- d[rows, ]
  for (term in terms) holes[[term]][runif(60) < 0.15] <- NA
  lines <- grep("^ *[0-9]+ ", j48("-T", arff(holes), "-p", 0, "-distribution"), value = TRUE)
  proba <- strsplit(gsub("*", "", sub(".* ", "", trimws(lines)), fixed = TRUE), ",")
  list(
    data = name, response = response, terms = terms,
    settings = list(confidence = confidence, min_leaf = min_leaf),
    size = figure("Size of the tree"), errors = figure("Incorrectly Classified"),
    branches = list(variable = variables, value = unname(values), leaf_size = as.numeric(sizes)),
    rows = as.integer(rownames(holes)) - 1,
    holes = unname(which(is.na(holes[terms]), arr.ind = TRUE)) - 1,
    proba = do.call(rbind, lapply(proba, as.numeric))
  )
}

list(weka = weka("weka.core.Version")[1], trees = list(
  iris = grown("iris", "species"),
  sonar = grown("sonar", "object"),
  penguins = grown("penguins", "species"),
  credit = grown("credit", "risk"),
  credit_strict = grown("credit", "risk", confidence = 0.05, min_leaf = 5),
  stagec = grown("stagec", "pgstat", without = "pgtime"),
  pima = grown("pima", "diabetes"),
  votes = grown("votes", "Class", confidence = 0.5, min_leaf = 1),
  glass = grown("glass", "Type"),
  vehicle = grown("vehicle", "Class"),
  soybean = grown("soybean", "Class")
))
