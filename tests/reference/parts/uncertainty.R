# Cluster-robust standard errors from sandwich, DeLong's interval and test from pROC, and
# Hotelling's predictive F from literal refits.

tight <- glm.control(epsilon = 1e-14, maxit = 100)
pima <- na.omit(dataset("pima"))

clustered <- function(weighted) {
  w <- if (weighted) seq_len(nrow(pima)) %% 3 + 1 else rep(1, nrow(pima))
  fit <- glm(diabetes ~ glucose + mass + pedigree, binomial, pima, weights = w, control = tight)
  fit <- update(fit, start = coef(fit))
  sandwich::vcovCL(fit, cluster = pima$age)
}

learning <- seq_len(nrow(pima)) %% 2 == 1
curve <- function(formula) {
  fit <- MASS::lda(formula, pima[learning, ])
  posterior <- predict(fit, pima[!learning, ])$posterior[, 2]
  pROC::roc(pima$diabetes[!learning], posterior, direction = "<", quiet = TRUE)
}
full <- curve(diabetes ~ glucose + mass + pedigree)
tied <- curve(diabetes ~ pregnant)
paired <- pROC::roc.test(full, tied, method = "delong")

wine <- dataset("wine")
X <- as.matrix(wine[names(wine) != "cultivar"]); y <- factor(wine$cultivar)
typical <- function(x, rows, pooled) {
  by_class <- split.data.frame(X[rows, ], y[rows]); p <- ncol(X)
  W <- Reduce(`+`, lapply(by_class, function(part) cov(part) * (nrow(part) - 1)))
  unname(sapply(by_class, function(part) {
    n <- nrow(part); df <- if (pooled) length(rows) - nlevels(y) else n - 1
    d <- mahalanobis(x, colMeans(part), if (pooled) W / df else cov(part))
    c(d, pf(d * n / (n + 1) * (df - p + 1) / (df * p), p, df - p + 1, lower.tail = FALSE))
  }))
}
every <- seq_len(nrow(X)); some <- seq(2, nrow(X), by = 8)
judged <- function(pooled) list(
  distance = t(sapply(some, function(i) typical(X[i, ], every, pooled)[1, ])),
  as_new = t(sapply(some, function(i) typical(X[i, ], every, pooled)[2, ])),
  left_out = t(sapply(some, function(i) typical(X[i, ], every[-i], pooled)[2, ])))

list(clustered = list(plain = clustered(FALSE), weighted = clustered(TRUE)),
     delong = list(full = as.numeric(pROC::ci.auc(full)), tied = as.numeric(pROC::ci.auc(tied)),
                   p = paired$p.value, bounds = as.numeric(paired$conf.int)),
     typicality = list(rows = some - 1, lda = judged(TRUE), qda = judged(FALSE)))
