# Rscript populations.R FOLDER   writes each real population as numeric columns and a class `y`.

from <- function(name, package) get(data(list = name, package = package))
numbers <- function(frame) data.frame(lapply(frame, as.numeric))
population <- function(frame, y) na.omit(cbind(numbers(frame), y = as.integer(y)))

satellite <- from("Satellite", "mlbench"); letter <- from("LetterRecognition", "mlbench")
shuttle <- from("Shuttle", "mlbench"); dna <- from("DNA", "mlbench")
spam <- from("spam", "kernlab"); income <- from("income", "kernlab")
serum <- survival::flchain; tumours <- survival::nwtco; breast <- survival::rotterdam
diamonds <- as.data.frame(from("diamonds", "ggplot2")); liver <- survival::nafld1
housing <- as.data.frame(from("txhousing", "ggplot2")); caravan <- from("ticdata", "kernlab")
school <- from("brandsma", "mice"); growth <- from("fdgs", "mice")
words <- c("remove", "free", "your", "hp", "george", "charExclamation", "charDollar", "capitalAve",
           "our", "edu")

populations <- list(
  Satellite = population(satellite[17:24], grepl("damp", satellite$classes)),
  Letter = population(letter[-1], as.integer(letter$lettr) <= 13),
  Shuttle = population(shuttle[1:9], shuttle$Class != "Rad.Flow"),
  Spam = population(log(spam[words] + 0.1), spam$type == "spam"),
  DNA = population(dna[79:102], dna$Class == "n"),
  Income = population(income[c(2:6, 8:11)], as.integer(income$INCOME) > 5),
  Serum = population(serum[c("age", "sex", "kappa", "lambda", "creatinine")], serum$death),
  Wilms = population(tumours[c("instit", "histol", "stage", "age")], tumours$rel),
  Breast = population(breast[c("age", "size", "grade", "nodes", "pgr", "er")], breast$recur),
  # No constant of compare was set with these in view. Keep it so, or replace them.
  Diamonds = population(diamonds[c("carat", "depth", "table", "price")], diamonds$cut == "Ideal"),
  Housing = population(log1p(housing[c("sales", "median", "listings", "inventory")]),
                       housing$year >= 2008),
  Growth = population(growth[c("age", "hgt", "wgt")], growth$sex == "girl"),
  School = population(school[c("iqv", "iqp", "sex", "ses", "lpr", "apr")], school$lpo > 42),
  Liver = population(liver[c("age", "male", "weight", "bmi")], liver$status),
  Caravan = population(caravan[c("MOPLLAAG", "MINKGEM", "MKOOPKLA", "PWAPART", "PPERSAUT", "PBRAND")],
                       caravan$CARAVAN == "insurance")
)
for (name in names(populations)) {
  write.csv(populations[[name]], file.path(commandArgs(TRUE), paste0(name, ".csv")),
            row.names = FALSE)
}
