# Weka's Fayyad-Irani cuts, and R's own tables of patterns by classes.

jar <- Sys.getenv("WEKA_JAR", "/usr/share/java/weka.jar")

weka_cuts <- function(name, response) {
  d <- dataset(name)
  x <- Filter(is.numeric, d[names(d) != response])
  file <- tempfile(fileext = ".arff")
  classes <- paste0("c", seq_len(nlevels(d[[response]])))
  writeLines(c("@relation d", paste0("@attribute x", seq_along(x), " numeric"),
               paste0("@attribute y {", paste(classes, collapse = ","), "}"), "@data"), file)
  write.table(cbind(x, classes[d[[response]]]), file, append = TRUE, sep = ",", na = "?",
              quote = FALSE, row.names = FALSE, col.names = FALSE)
  filter <- "weka.filters.supervised.attribute.Discretize"
  out <- system2("java", c("-cp", jar, filter, "-i", file, "-c", "last"), stdout = TRUE)
  lines <- grep("^@attribute x", out, value = TRUE)
  lower_ends <- regmatches(lines, gregexpr("(?<=\\()-?[0-9.]+", lines, perl = TRUE))
  list(response = response, cuts = setNames(lapply(lower_ends, function(e) I(as.numeric(e))), names(x)))
}

tabulated <- function(name, response, columns) {
  d <- dataset(name)
  shares <- prop.table(table(do.call(paste, d[columns]), d[[response]]))
  rest <- apply(shares, 1, function(row) sort(row, decreasing = TRUE)[-1])
  entropy <- function(p) -sum(p[p > 0] * log2(p[p > 0]))
  apart <- entropy(rowSums(shares)) + entropy(colSums(shares))
  list(data = name, response = response, columns = I(columns),
       measures = c(sum(rest), sqrt(sum(rest^2)), sum(rest^3.5)^(1 / 3.5), max(rest)),
       mutual_info = apart - entropy(shares), sym_uncertainty = 2 - 2 * entropy(shares) / apart)
}

responses <- c(iris = "species", sonar = "object", wine = "cultivar", credit = "risk",
               vowel = "word", glass = "Type", pima = "diabetes", vehicle = "Class")

list(
  weka = system2("java", c("-cp", jar, "weka.core.Version"), stdout = TRUE)[1],
  mdl = Map(weka_cuts, names(responses), responses),
  tables = list(
    tabulated("votes", "Class", "V4"),
    tabulated("votes", "Class", paste0("V", 1:5)),
    tabulated("soybean", "Class", c("date", "hail", "leaf.halo", "seed")),
    tabulated("credit", "risk", c("checking", "history", "purpose"))
  )
)
