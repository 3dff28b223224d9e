# A logit from Rotterdam, validated and recalibrated on the German cohort, with pROC, rms and
# metafor; and Hand and Till's AUC from pROC.

tight <- glm.control(epsilon = 1e-14, maxit = 100)
rotterdam <- na.omit(dataset("rotterdam")); gbsg <- na.omit(dataset("gbsg"))
fit <- glm(relapse ~ age + size + log1p(nodes), binomial, rotterdam, control = tight)
x <- predict(fit, gbsg); p <- plogis(x); y <- gbsg$relapse == "yes"
curve <- function(score, rows = TRUE, direction = "<") {
  pROC::roc(y[rows], score[rows], direction = direction, quiet = TRUE)
}

validated <- rms::val.prob(p, y, pl = FALSE)
again <- glm(y ~ x, binomial, control = tight)
benefit <- function(t) mean(y & p >= t) - mean(!y & p >= t) * t / (1 - t)

# Subgroups that are large enough for the usual analysis on the logit scale.
ages <- cut(gbsg$age, c(0, 46, 53, 61, 100))
rows <- split(seq_along(y), ages)
areas <- t(sapply(rows, function(r) {
  own <- curve(p, r)
  c(as.numeric(pROC::ci.auc(own))[c(2, 1, 3)], pROC::var(own))
}))
slopes <- t(sapply(rows, function(r) {
  coef(summary(glm(y[r] ~ x[r], binomial, control = tight)))[2, 1:2]
}))
pooled <- function(yi, vi, back = identity) {
  found <- metafor::rma(yi, vi, method = "PM", test = "adhoc", control = list(tol = 1e-12))
  with(found, c(k, back(c(b, ci.lb, ci.ub)), sqrt(tau2), I2 / 100, QE, QEp))
}
wrong <- metafor::escalc("PLO", xi = tapply((p > 0.5) != y, ages, sum), ni = c(table(ages)))

flowers <- dataset("iris")[c(1:20, 51:100, 101:135), ]
rule <- MASS::lda(species ~ sepal_length + sepal_width, dataset("iris"))
posterior <- predict(rule, flowers)$posterior

list(auc = as.numeric(pROC::ci.auc(curve(p)))[c(2, 1, 3)],
     val_prob = as.list(validated[c("C (ROC)", "Intercept", "Slope", "Brier")]),
     observed_expected = sum(y) / sum(p), recalibrated = unname(fitted(again)),
     smooth = lowess(p, y, iter = 0), benefit = sapply(c(0.1, 0.25, 0.5), benefit),
     youden = unlist(pROC::coords(curve(p), "best", transpose = FALSE), use.names = FALSE),
     pgr = unlist(pROC::coords(curve(gbsg$pgr, direction = ">"), "best", transpose = FALSE),
                  use.names = FALSE),
     areas = unname(areas[, 1:3]), slopes = unname(slopes[, 1]),
     pooled_auc = pooled(qlogis(areas[, 1]), areas[, 4] / (areas[, 1] * (1 - areas[, 1]))^2, plogis),
     pooled_rate = pooled(wrong$yi, wrong$vi, plogis),
     pooled_slope = pooled(slopes[, 1], slopes[, 2]^2),
     hand_till = as.numeric(pROC::multiclass.roc(flowers$species, posterior)$auc))
