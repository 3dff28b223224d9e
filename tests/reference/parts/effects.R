# Effects, intervals, odds ratios and tests by variable, and the knots of rcs().
suppressPackageStartupMessages({
  library(splines)
  library(rms)
})
loans <- dataset("south_german")
loans$employment <- ordered(
  loans$employment, c("unemployed", "under 1", "1 to 4", "4 to 7", "7 or more")
)
new <- data.frame(age = c(20, 35, 70), duration = c(6, 24, 60), housing = c("rent", "own", "free"))

samples <- list(
  1:200, 1:50, 1:12, 1:8, rep(1:5, 30), rep(1:11, c(30, 5, 9, 9, 9, 20, 6, 9, 9, 8, 40)),
  c(rep(0, 60), 1:140), c(rep(0, 60), 1:140, rep(200, 30)), c(1:140, rep(200, 30)),
  c(rep(0, 300), 1:12), c(rep(0, 20), 1:40), c(rep(0, 40), 1:90), c(1:40, rep(50, 9)),
  c(rep(0, 9), 1:40, rep(50, 9)), round(rexp(300), 1), round(rnorm(80), 2), rpois(500, 6)
)
knots_of <- function(x, k) unique(attr(suppressWarnings(rms::rcs(x, k)), "parms"))
knots <- lapply(samples, function(x) list(x = x, knots = lapply(3:7, knots_of, x = x)))
points <- c(-5, 1, 2, 3.5, 7, 9.5, 30)

tight <- glm.control(1e-12)
binary <- glm(risk ~ housing + ns(age, 3) * duration, binomial, loans, control = tight)
link <- predict(binary, new, se.fit = TRUE)
averaged <- emmeans::regrid(
  emmeans::emmeans(binary, "housing", counterfactuals = "housing"), "logit"
)

grid <- list(age = c(25, 50), duration = c(12, 36))
bands <- function(fit) {
  found <- effects::Effect(names(grid), fit, xlevels = grid)
  list(estimate = found$prob, lower = found$lower.prob, upper = found$upper.prob)
}
several <- nnet::multinom(
  housing ~ ns(age, 3) + duration, loans, trace = FALSE, reltol = 1e-14, maxit = 1000
)
line <- nnet::multinom(housing ~ age + duration, loans, trace = FALSE, reltol = 1e-14)
polr <- function(formula) MASS::polr(formula, loans, Hess = TRUE, control = list(reltol = 1e-14))
ordinal <- polr(employment ~ ns(age, 3) + duration)

# Average marginal effects of the ordinal logit, and their standard errors, from the definition.
plain <- polr(employment ~ age + housing)
mean_proba <- function(theta, rows) {
  eta <- drop(model.matrix(~ age + housing, rows)[, -1] %*% theta[1:3])
  diff(c(0, sapply(theta[-(1:3)], function(cut) mean(plogis(cut - eta))), 1))
}
at_level <- function(level) transform(loans, housing = factor(level, levels(housing)))
margins <- function(theta) c(rbind(
  (mean_proba(theta, transform(loans, age = age + 1e-3)) -
     mean_proba(theta, transform(loans, age = age - 1e-3))) / 2e-3,
  mean_proba(theta, at_level("own")) - mean_proba(theta, at_level("free")),
  mean_proba(theta, at_level("rent")) - mean_proba(theta, at_level("free"))
))
theta <- c(coef(plain), plain$zeta)
jacobian <- sapply(seq_along(theta), function(j) {
  step <- 1e-5 * (seq_along(theta) == j)
  (margins(theta + step) - margins(theta - step)) / 2e-5
})

assign("described", datadist(loans[c("age", "duration", "amount", "housing")]), globalenv())
options(datadist = "described")
curved <- lrm(risk ~ rcs(age, 4) * housing + duration + log(amount), loans, eps = 1e-10)
ratio <- function(fit, a, b, ...) {
  found <- rms::contrast(fit, a, b, ...)
  exp(unname(c(found$Contrast, found$Lower, found$Upper)))
}
steps <- lrm(employment ~ rcs(age, 4) + duration, loans, eps = 1e-10)
wald <- function(fit) {
  table <- anova(fit)
  list(names = trimws(rownames(table)), chi2 = unname(table[, 1]), df = unname(table[, 2]))
}
deviance_of <- function(formula) deviance(glm(formula, binomial, loans, control = tight))
free <- list(housing = "free")

list(
  knots = knots,
  basis = list(x = points, columns = matrix(rms::rcs(points, c(1, 3, 8, 10)), length(points))),
  new = new,
  interval = plogis(link$fit + outer(link$se.fit, c(0, -1, 1) * qnorm(0.975))),
  averaged = plogis(as.matrix(confint(averaged, df = Inf)[c(2, 5, 6)])),
  several = bands(several),
  ordinal = bands(ordinal),
  nested = list(several = deviance(line) - deviance(several),
                ordinal = deviance(polr(employment ~ age)) - deviance(ordinal)),
  null = list(llf = as.numeric(logLik(polr(employment ~ 1))), cuts = polr(employment ~ 1)$zeta,
              fitted = as.numeric(logLik(plain))),
  margins = list(effect = margins(theta), se = sqrt(diag(jacobian %*% vcov(plain) %*% t(jacobian))),
                 equal = (theta[[2]] - theta[[3]])^2 / sum(vcov(plain)[2:3, 2:3] * c(1, -1, -1, 1))),
  ratios = list(
    age = ratio(curved, c(free, age = 42), c(free, age = 27)),
    own = ratio(curved, list(housing = "own", age = 33), c(free, age = 33)),
    both = ratio(curved, list(housing = "own", age = 42), list(housing = "own", age = 27),
                 c(free, age = 42), c(free, age = 27)),
    duration = ratio(curved, list(duration = 24), list(duration = 12)),
    amount = ratio(curved, list(amount = 3972.25), list(amount = 1365.5)),
    chosen = ratio(curved, c(free, age = 60), c(free, age = 30)),
    ordinal = ratio(steps, list(age = 42), list(age = 27))
  ),
  wald = list(binary = wald(curved), ordinal = wald(steps)),
  lr = sapply(
    c(all = risk ~ housing + duration, interactions = risk ~ rcs(age, 4) + housing + duration,
      line = risk ~ age * housing + duration),
    deviance_of
  ) - deviance_of(risk ~ rcs(age, 4) * housing + duration)
)
