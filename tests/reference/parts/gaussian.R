# Normal classes: MASS for the rules, base R for the tests, corpcor for automatic shrinkage.

rules <- function(name, formula, prior = NULL, quadratic = TRUE) {
  d <- droplevels(model.frame(as.formula(formula), dataset(name)))
  X <- model.matrix(terms(d), d)[, -1, drop = FALSE]; y <- factor(model.response(d))
  p <- if (is.null(prior)) as.vector(table(y)) / length(y) else prior
  some <- unique(round(seq(1, nrow(X), length.out = 60)))
  each <- function(method) list(
    posterior = predict(method(X, y, prior = p))$posterior[some, ],
    held_out = method(X, y, prior = p, CV = TRUE)$posterior[some, ])
  list(data = name, formula = formula, priors = p, given = !is.null(prior), n = nrow(X),
       rows = some - 1, lda = each(MASS::lda), qda = if (quadratic) each(MASS::qda) else NA)
}

tables <- function(name, formula) {
  d <- droplevels(model.frame(as.formula(formula), dataset(name)))
  X <- model.matrix(terms(d), d)[, -1]; y <- factor(model.response(d))
  n <- nrow(X); p <- ncol(X); g <- nlevels(y); sizes <- as.vector(table(y))
  fit <- MASS::lda(X, y); scores <- predict(fit)$x
  residuals <- residuals(lm(X ~ y)); S <- crossprod(residuals) / (n - g)
  joint <- manova(X ~ y)
  by_class <- lapply(levels(y), function(level) X[y == level, ])
  log_det <- function(A) as.vector(determinant(A)$modulus)
  mardia <- function(Z) {
    Z <- scale(Z, scale = FALSE); D <- Z %*% solve(crossprod(Z) / nrow(Z), t(Z))
    c(mean(D^3), mean(diag(D)^2))
  }
  list(data = name, formula = formula, means = fit$means, covariance = S,
       coefficients = fit$scaling, proportions = I(fit$svd^2 / sum(fit$svd^2)),
       correlations = I(cancor(X, model.matrix(~y)[, -1])$cor), scores = scores[1:5, , drop = FALSE],
       centroids = rowsum(scores, y) / sizes,
       structure = cor(residuals, residuals(lm(scores ~ y))),
       distances = sapply(1:g, function(r) mahalanobis(fit$means, fit$means[r, ], S)),
       case_distances = mahalanobis(X[1:5, ], fit$means[predict(fit)$class[1], ], S),
       anova = t(sapply(summary.aov(joint), function(a) c(a$`F value`[1], a$`Pr(>F)`[1]))),
       manova = t(sapply(c("Wilks", "Pillai", "Hotelling-Lawley", "Roy"),
                         function(test) summary(joint, test = test)$stats[1, -1])),
       box_m = (n - g) * log_det(S) - sum((sizes - 1) * sapply(by_class, function(Z) log_det(cov(Z)))),
       mardia = t(sapply(by_class, mardia)),
       shrinkage = corpcor::estimate.lambda(residuals, verbose = FALSE))
}

bills <- "species ~ bill_length_mm + bill_depth_mm + body_mass_g + sex"
list(
  rules = list(
    iris = rules("iris", "species ~ ."),
    penguins = rules("penguins", bills, c(0.2, 0.5, 0.3)),
    islands = rules("penguins", "species ~ bill_length_mm * sex + island", quadratic = FALSE),
    wine = rules("wine", "cultivar ~ .", c(0.6, 0.3, 0.1)),
    credit = rules("credit", "risk ~ checking + history + log(amount) + age + I(age^2)", c(0.5, 0.5)),
    pima = rules("pima", "diabetes ~ ."),
    vehicle = rules("vehicle", "Class ~ ."),
    vowel = rules("vowel", "word ~ . - speaker"),
    glass = rules("glass", "Type ~ .", quadratic = FALSE)),
  tables = list(
    penguins = tables("penguins", bills),
    wine = tables("wine", "cultivar ~ ."),
    pima = tables("pima", "diabetes ~ ."),
    vowel = tables("vowel", "word ~ x1 + x2 + x3")))
