# Resampled error from ipred, and selection from step() and manova().

resampled <- function(name, formula) {
  d <- na.omit(dataset(name))
  estimate <- function(estimator) ipred::errorest(
    as.formula(formula), d, model = MASS::lda, estimator = estimator,
    predict = function(fit, newdata) predict(fit, newdata)$class,
    est.para = ipred::control.errorest(nboot = 2000))$error
  list(data = name, formula = formula, plus = estimate("632plus"), out_of_bag = estimate("boot"))
}

credit <- dataset("credit")
stepped <- function(direction, k) {
  full <- risk ~ checking + duration + history + amount + savings + age + housing + job + credits
  start <- glm(if (direction == "backward") full else risk ~ 1, binomial, credit)
  path <- step(start, full, direction = direction, k = k, trace = 0)$anova
  list(formula = paste(deparse(full), collapse = ""), direction = direction,
       by = if (k == 2) "aic" else "bic", steps = I(as.character(path$Step[-1])), figures = I(path$AIC))
}

# The partial test of a factor: its indicators as responses, with the terms held as covariates.
penguins <- na.omit(dataset("penguins"))
indicators <- model.matrix(~island, penguins)[, -1]
partial <- summary(manova(indicators ~ bill_length_mm + body_mass_g + species, penguins), test = "Wilks")

list(resampled = list(sonar = resampled("sonar", "object ~ ."), pima = resampled("pima", "diabetes ~ ."),
                      glass = resampled("glass", "Type ~ RI + Na + Mg + Al")),
     stepped = list(stepped("forward", 2), stepped("backward", 2), stepped("both", 2),
                    stepped("both", log(1000)), stepped("backward", log(1000))),
     island = partial$stats["species", -1])
