# The multinomial logit. nnet's quasi-Newton search stops short of six digits, so maximum
# likelihood comes from glm: directly for two classes, and for more through the Poisson
# model with a parameter per row, which has the same estimates and standard errors.

library(brglm2)
tight <- glm.control(epsilon = 1e-14, maxit = 100)

frame_of <- function(formula, name) {
  frame <- droplevels(model.frame(as.formula(formula), dataset(name)))
  list(X = model.matrix(terms(frame), frame), y = factor(model.response(frame)))
}

maximum_likelihood <- function(X, y) {
  g <- nlevels(y); n <- length(y); wanted <- seq_len(ncol(X) * (g - 1))
  if (g == 2) {
    design <- X; counts <- as.integer(y) - 1; family <- binomial()
  } else {
    design <- cbind(diag(g)[, -1] %x% X, rep(1, g) %x% diag(n))
    counts <- as.vector(nnet::class.ind(y)); family <- poisson()
  }
  fit <- suppressWarnings(glm(counts ~ design - 1, family, control = tight))
  # glm's covariance belongs to its last iterate but one, so start again from the answer.
  fit <- suppressWarnings(glm(counts ~ design - 1, family, start = coef(fit), control = tight))
  stopifnot(fit$converged)
  list(terms = I(colnames(X)), params = matrix(coef(fit)[wanted], ncol(X)),
       bse = matrix(sqrt(diag(vcov(fit)))[wanted], ncol(X)), llf = -deviance(fit) / 2)
}

plain <- function(name, formula) {
  d <- frame_of(formula, name)
  c(list(data = name, formula = formula), maximum_likelihood(d$X, d$y))
}

firth <- function(name, formula) {
  d <- frame_of(formula, name)
  X <- d$X[, -1, drop = FALSE]; y <- d$y
  fit <- brmultinom(y ~ X, type = "AS_mean", epsilon = 1e-10, maxit = 5000, slowit = 0.5)
  stopifnot(fit$converged)
  s <- summary(fit)
  list(data = name, formula = formula, terms = I(colnames(d$X)),
       params = t(rbind(s$coefficients)), bse = t(rbind(s$standard.errors)))
}

# nnet's weight decay on all classes of a softmax net, but not on the biases, is our ridge.
ridge <- function(name, formula, weight) {
  d <- frame_of(formula, name)
  Z <- scale(d$X[, -1]) * sqrt(nrow(d$X) / (nrow(d$X) - 1))
  decay <- rep(c(0, rep(weight / 2, ncol(Z))), nlevels(d$y))
  net <- nnet::nnet(Z, nnet::class.ind(d$y), size = 0, skip = TRUE, softmax = TRUE, rang = 0,
                    decay = decay, reltol = 1e-16, maxit = 10000, trace = FALSE)
  list(data = name, formula = formula, penalty = weight, proba = unname(fitted(net)))
}

credit <- dataset("credit")
deviance_of <- function(formula) deviance(glm(formula, binomial, credit, control = tight))
main <- risk ~ checking + duration + housing
full <- update(main, . ~ . + checking:duration)
type_two <- list(
  checking = deviance_of(risk ~ duration + housing) - deviance_of(main),
  duration = deviance_of(risk ~ checking + housing) - deviance_of(main),
  housing = deviance_of(update(full, . ~ . - housing)) - deviance_of(full),
  `checking:duration` = deviance_of(main) - deviance_of(full))

# The penalised likelihood-ratio statistic for Start, from its definition.
kyphosis <- frame_of("Kyphosis ~ Start + Number", "kyphosis")
penalised <- function(beta) {
  p <- plogis(drop(kyphosis$X %*% beta))
  sum(dbinom(as.integer(kyphosis$y) - 1, 1, p, log = TRUE)) +
    determinant(crossprod(kyphosis$X * sqrt(p * (1 - p))))$modulus[1] / 2
}
top <- function(f, size) optim(rep(0, size), f, control = list(fnscale = -1, reltol = 1e-15,
                                                               maxit = 5000))$value

list(
  plain = list(
    credit = plain("credit", "risk ~ ."),
    pima = plain("pima", "diabetes ~ ."),
    kyphosis = plain("kyphosis", "Kyphosis ~ Age + I(Age^2) + Number + Start"),
    sonar = plain("sonar", "object ~ band4 + band11 + band21 + band36 + band45"),
    penguins = plain("penguins", "species ~ bill_length_mm + sex"),
    wine = plain("wine", "cultivar ~ alcohol + malic_acid + ash + magnesium"),
    glass = plain("glass", "Type ~ Na + Mg + Al"),
    stagec = plain("stagec", "ploidy ~ age + grade + gleason"),
    origin = plain("wine", "cultivar ~ alcohol + ash - 1"),
    cells = plain("credit", "risk ~ housing + age - 1")),
  firth = list(
    iris = firth("iris", "species ~ ."),
    penguins = firth("penguins", "species ~ bill_length_mm + bill_depth_mm + sex"),
    islands = firth("penguins", "species ~ island"),
    kyphosis = firth("kyphosis", "Kyphosis ~ ."),
    wine = firth("wine", "cultivar ~ alcohol + malic_acid + ash + magnesium")),
  ridge = list(
    iris = ridge("iris", "species ~ .", 2),
    sonar = ridge("sonar", "object ~ .", 10)),
  type_two = type_two,
  penalised_ratio = 2 * (top(penalised, 3) - top(function(b) penalised(c(b[1], 0, b[2])), 2))
)
