# Terms that learn from data, on the training rows and on new ones inside and outside their range.

library(splines)
train <- dataset("kyphosis")
new <- data.frame(Age = c(-20, 1, 50.5, 206, 260), Start = c(0, 1, 9.5, 18, 25))
terms <- c("poly(Age, 3)", "poly(Age, 2, raw = TRUE)", "scale(Age)", "scale(Age, center = FALSE)",
           "bs(Age, df = 5)", "bs(Age, knots = c(50, 100), degree = 2)", "bs(Start)",
           "ns(Age, df = 4)", "ns(Age, knots = c(60, 120), Boundary.knots = c(10, 180))",
           "ns(log(Start + 1), 3)", "poly(Age, 2):scale(Start)", "I(Age^2 / 2) + sqrt(Start)")

list(new = new, terms = sapply(terms, simplify = FALSE, function(term) {
  frame <- model.frame(reformulate(term), train)
  ahead <- suppressWarnings(model.frame(terms(frame), new))
  list(train = model.matrix(terms(frame), frame)[1:10, -1, drop = FALSE],
       new = model.matrix(terms(frame), ahead)[, -1, drop = FALSE])
}))
