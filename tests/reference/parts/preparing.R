# Components, covariates, and logits on multiple imputations.

wine <- dataset("wine")
X <- as.matrix(wine[names(wine) != "cultivar"])
components <- function(X, scale) unname(prcomp(X, scale. = scale)$x[, 1:5])
khan <- dataset("khan")

pcs <- prcomp(X, scale. = TRUE)
dapc <- MASS::lda(pcs$x[, 1:5], wine$cultivar)
original <- pcs$rotation[, 1:5] %*% dapc$scaling / pcs$scale

penguins <- na.omit(dataset("penguins"))
ancova <- lm(cbind(bill_length_mm, bill_depth_mm) ~ log(body_mass_g) + sex + species, penguins)
covariates <- scale(model.matrix(ancova)[, 2:3], scale = FALSE)
adjusted <- as.matrix(penguins[c("bill_length_mm", "bill_depth_mm")]) - covariates %*% coef(ancova)[2:3, ]

# With 200 imputations, mice's own Monte Carlo error is small beside that of our 30.
pooled <- function(data, model) {
  fits <- lapply(mice::complete(mice::mice(data, m = 200, printFlag = FALSE), "all"), model)
  table <- mice::pool(fits)$pooled
  list(estimate = table$estimate, se = sqrt(table$t), between = table$b)
}
pbc <- dataset("pbc")[c("stage", "age", "hepato", "spiders", "albumin", "copper", "platelet")]
pbc <- transform(pbc, stage = ordered(stage), age = age / 10, copper = log(copper), platelet = platelet / 100)

# Rubin's rules and D2 on given fits.
halves <- lapply(1:5, function(k) glm(am ~ wt, binomial, mtcars[-(k * 1:3), ]))
rubin <- mice::pool(halves, dfcom = 27)$pooled
statistics <- c(7.1, 4.2, 9.8, 5.5, 6.3)

list(pca = list(plain = components(X, FALSE), scaled = components(X, TRUE),
                wide = components(as.matrix(khan[names(khan) != "tumour"]), FALSE),
                shares = summary(pcs)$importance[3, ]),
     dapc = list(proba = unname(predict(dapc)$posterior), original = unname(original)),
     adjusted = unname(adjusted),
     pima = pooled(dataset("pima"), function(d) glm(diabetes ~ ., binomial, d)),
     pbc = pooled(pbc, function(d) MASS::polr(stage ~ ., d, Hess = TRUE)),
     rubin = list(points = lapply(halves, function(f) unname(coef(f))),
                  covariances = lapply(halves, function(f) unname(vcov(f))),
                  variances = rubin$t, df = rubin$df),
     d2 = list(statistics = statistics,
               result = unlist(mitml:::.D2(statistics, 2)[c("F", "v")])))
