# A diagnostic study on test data from pROC and glm, Wald tests from car, optimism from rms, and
# posteriors from MASS when it is fitted to fewer columns.

library(car)
tight <- glm.control(epsilon = 1e-14, maxit = 100)
pima <- na.omit(dataset("pima"))
learning <- seq_len(nrow(pima)) %% 2 == 1
fit <- glm(diabetes ~ glucose + mass + pedigree + age, binomial, pima[learning, ], control = tight)

study <- function(test) {
  x <- predict(fit, test); p <- plogis(x); y <- test$diabetes == "pos"; called <- p > 0.5
  curve <- pROC::roc(y, p, direction = "<", quiet = TRUE)
  wilson <- function(hits) {
    c(mean(hits), suppressWarnings(prop.test(sum(hits), length(hits), correct = FALSE))$conf.int)
  }
  points <- pROC::coords(curve, "all", transpose = FALSE)
  list(sensitivity = wilson(called[y]), specificity = wilson(!called[!y]),
       ppv = wilson(y[called]), npv = wilson(!y[!called]),
       auc = as.numeric(pROC::ci.auc(curve))[c(2, 1, 3)], brier = mean((p - y)^2),
       intercept = unname(coef(glm(y ~ offset(x), binomial, control = tight))),
       slope = unname(coef(summary(glm(y ~ x, binomial, control = tight)))[2, 1:2]),
       roc = unname(as.matrix(points[rev(seq_len(nrow(points))), ])))
}

wald <- function(...) unlist(linearHypothesis(..., test = "Chisq")[2, c("Chisq", "Df", "Pr(>Chisq)")],
                             use.names = FALSE)
fit <- update(fit, start = coef(fit))
wine <- dataset("wine")
fewer <- function(method) {
  rule <- method(cultivar ~ alcohol + flavanoids + proline, wine)
  unname(predict(rule, wine[seq(1, 178, by = 6), ])$posterior)
}

whole <- rms::lrm(diabetes ~ ., pima, x = TRUE, y = TRUE)
corrected <- rms::validate(whole, B = 2000)[c("Dxy", "Slope", "B"), "index.corrected"]

list(validate = as.list(corrected), large = study(pima[!learning, ]), small = study(pima[!learning, ][1:40, ]),
     wald = list(one = wald(fit, "glucose = age"),
                 two = wald(fit, c("2 * mass - age = 0.1", "pedigree = 0"))),
     fewer = list(lda = fewer(MASS::lda), qda = fewer(MASS::qda)))
