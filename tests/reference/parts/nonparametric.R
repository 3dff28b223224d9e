# Nearest neighbours from class::knn, naive Bayes and the support vector machine from e1071,
# and kernel densities from their definition. Every third row is predicted from the others.

library(e1071)

halves <- function(name, response, without = NULL, complete = TRUE) {
  d <- dataset(name)
  d <- d[setdiff(names(d), without)]
  if (complete) d <- droplevels(na.omit(d))
  test <- seq_len(nrow(d)) %% 3 == 0
  x <- d[setdiff(names(d), response)]
  y <- factor(d[[response]])
  list(x = x[!test, ], y = y[!test], new = x[test, ],
       about = list(name = name, response = response, without = I(as.character(without))))
}

# A column per level, or one for two levels, scaled by the learning rows.
as_numbers <- function(d, scaled) {
  expand <- function(frame) do.call(cbind, lapply(frame, function(v) {
    if (!is.factor(v)) v else if (nlevels(v) == 2) as.integer(v) - 1 else diag(nlevels(v))[v, ]
  }))
  x <- expand(d$x); new <- expand(d$new)
  if (!scaled) return(list(x = x, new = new))
  x <- scale(x)
  list(x = x, new = scale(new, attr(x, "scaled:center"), attr(x, "scaled:scale")))
}

# class::knn breaks a tied vote at random, and takes squared distances within 1e-4 as tied.
# Rows where either could matter are marked as not clear.
neighbours <- function(d, k, scaled) {
  z <- as_numbers(d, scaled)
  found <- class::knn(z$x, z$new, d$y, k, prob = TRUE)
  clear <- apply(z$new, 1, function(row) {
    squares <- colSums((t(z$x) - row)^2)
    kth <- sort(squares)[k]
    gap <- abs(squares - kth)
    votes <- table(d$y[squares <= kth * (1 + 1e-10)])
    sum(votes == max(votes)) == 1 && !any(gap > 1e-10 * kth & gap < 3e-4 * kth)
  })
  c(d$about, list(k = k, scale = scaled, decision = as.character(found),
                  share = attr(found, "prob"), clear = unname(clear)))
}

first <- function(values) unname(head(values, 20))

bayes <- function(d, laplace) {
  fit <- naiveBayes(d$x, d$y, laplace = laplace)
  proba <- predict(fit, d$new, type = "raw", threshold = 0)
  c(d$about, list(laplace = laplace, proba = first(proba)))
}

kernel_bayes <- function(d) {
  joint <- sapply(levels(d$y), function(class) {
    parts <- sapply(names(d$x), function(column) {
      own <- na.omit(d$x[d$y == class, column])
      sapply(d$new[[column]], function(v) mean(dnorm(v, own, bw.nrd0(own))))
    })
    mean(d$y == class) * apply(parts, 1, prod, na.rm = TRUE)
  })
  c(d$about, list(proba = first(joint / rowSums(joint))))
}

kernels <- function(d) {
  joint <- sapply(levels(d$y), function(class) {
    own <- t(d$x[d$y == class, ])
    h <- apply(own, 1, sd) * ncol(own)^(-1 / (nrow(own) + 4))
    apply(d$new, 1, function(row) sum(apply(dnorm(own, row, h), 2, prod)))
  })
  c(d$about, list(proba = first(joint / rowSums(joint))))
}

machine <- function(d, kernel, cost) {
  z <- as_numbers(d, TRUE)
  fit <- svm(z$x, d$y, scale = FALSE, kernel = kernel, cost = cost, tolerance = 1e-8)
  found <- predict(fit, z$new, decision.values = TRUE)
  values <- attr(found, "decision.values")
  c(d$about, list(kernel = kernel, C = cost, pairs = I(colnames(values)), values = first(values),
                  decision = as.character(found), vectors = fit$tot.nSV))
}

iris <- halves("iris", "species")
wine <- halves("wine", "cultivar")
sonar <- halves("sonar", "object")
credit <- halves("credit", "risk")
penguins <- halves("penguins", "species")
vehicle <- halves("vehicle", "Class")
sets <- list(iris, wine, sonar, credit, penguins, vehicle,
             halves("glass", "Type"), halves("pima", "diabetes"))
incomplete <- function(name, response) halves(name, response, complete = FALSE)

list(
  knn = c(lapply(sets, neighbours, 1, TRUE), lapply(sets, neighbours, 7, TRUE),
          lapply(sets, neighbours, 4, FALSE)),
  naive_bayes = list(
    bayes(iris, 0), bayes(wine, 1), bayes(credit, 1), bayes(incomplete("penguins", "species"), 0.5),
    bayes(incomplete("pima", "diabetes"), 1), bayes(incomplete("votes", "Class"), 0),
    bayes(incomplete("soybean", "Class"), 1)
  ),
  kernel_bayes = list(kernel_bayes(wine), kernel_bayes(incomplete("pima", "diabetes"))),
  kda = lapply(list(iris, wine, vehicle), kernels),
  svm = list(
    machine(iris, "linear", 1), machine(sonar, "linear", 0.1), machine(credit, "radial", 1),
    machine(penguins, "radial", 10), machine(wine, "polynomial", 1), machine(vehicle, "radial", 2),
    machine(wine, "sigmoid", 0.5)
  )
)
