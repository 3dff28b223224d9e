# R's design matrices for terms as R users write them: a list, and seeded random expressions.

library(splines)
suppressPackageStartupMessages(library(car))
contr.sdif <- MASS::contr.sdif

n <- 24
d <- data.frame(
  x = round(rnorm(n), 2), z = round(runif(n, 0.05, 0.95), 2), age = sample(18:70, n),
  kids = sample(rep(0:3, n / 4)), ok = runif(n) < 0.5, g = factor(sample(rep(c("u", "v", "w"), n / 3))),
  h = factor(sample(rep(c("no", "yes"), n / 2))), gap = round(rnorm(n), 1), maybe = runif(n) < 0.5,
  town = factor(sample(rep(c("Ayr", "Bath", "York"), n / 3))))
d$gap[d$gap == 0] <- 0.1
d$gap[c(2, 9, 17)] <- NA
d$maybe[c(2, 5, 11, 20)] <- NA
d$town[c(3, 9)] <- NA

listed <- strsplit(r"{I(kids > 1 & ok)
I(age > 30 & age < 50)
I(age < 30 | age > 50 & ok)
I(!ok)
!ok
I(!kids > 1)
I(!kids %in% c(1, 2))
I(kids %in% 1:2)
I(town %in% c("Ayr", NA))
I(gap %in% c(0.1, NA))
I(kids %in% c("1", "3"))
I(age %/% 10)
I(2 * age %% 7)
I(-age %/% 7 * 2)
I(-ok)
I(-2^2 * x)
I(2^-x^2)
I(x^kids)
I(gap^kids)
I(x * 1:1 + 1e1 + 0x10 + 2L + 007)
I(x + (1 & 2) + 1 / Inf)
I(ok == T)
I(ok * TRUE + F)
I(kids == "2")
I(g == "u" | h != "no")
I(factor(kids) == 2)
I(maybe & ok)
I(maybe | ok)
I(gap > 0 & maybe)
I(log(x) > -1)
xor(ok, maybe)
pmax(x, kids, z)
pmin(x, gap, 0.5)
pmax(x, gap, na.rm = TRUE)
pmax(ok, z)
exp(ok)
sqrt(ok + ok)
log(age, 2)
log(base = 10, age)
floor(log(10^kids, 10))
ifelse(ok, gap, 0)
ifelse(maybe, x, -x)
ifelse(is.na(gap), mean(gap, na.rm = TRUE), gap)
ifelse(is.na(gap), maybe, x > 0)
ifelse(age > 60, NA, age)
ifelse(kids, "some", "none")
ifelse(x > 0, ifelse(ok, "a", "b"), NA)
ifelse(no = 1, test = ok, x)
is.na(town)
is.finite(gap)
I(x - mean(x, trim = 0.2))
I(x - mean(x, 0.1))
I(x / sd(gap, na.rm = T) + var(z) + mad(age) + IQR(age))
I(x > median(gap, TRUE))
I((x - min(x)) / (max(x) - min(x)))
I(x / max(x, z, 3) + sum(x, z) / length(x))
I(x - range(x)[1] + quantile(x)[2])
I(x > quantile(x, 0.7, type = 6))
I(x * c(10, 20, 30)[2])
round(z, 1)
round(x * 10)
round(age, digits = -1)
signif(x * 7, 2)
I(ceiling(x) + trunc(x) * sign(x))
I(asin(sqrt(z)) + acos(z) + atan(x) + atan2(x, z) + tanh(x))
I(gamma(z) + lgamma(age) + factorial(kids))
I(qlogis(z) + plogis(x) + qnorm(z) + pnorm(x, 1, 2))
rowSums(cbind(x, gap, ok), na.rm = TRUE)
rowMeans(cbind(x, gap))
cbind(x, z, kids)
cbind(x, z, kids)[, 2]
cbind(x, z, kids)[, -1]
I(cbind(x, z) %*% c(2, 3))
findInterval(age, c(30, 50))
poly(x, 2, raw = T)
poly(x, deg = 3)
poly(x, 3)[, 2:3]
poly(x, z, degree = 2)
poly(x, z, age, degree = 3, raw = TRUE)
poly(cbind(x, z), degree = 2)
polym(x, z, degree = 2)
splines::ns(x, 3)
stats::poly(x, 4 / 2)
bs(age, knots = c(30, 45))
bs(df = 5, age)
ns(age, knots = seq(30, 50, by = 10))
ns(age, knots = quantile(age, 1:2 / 3))
scale(x, center = 1, scale = 2)
scale(cbind(x, z), c(1, 2), F)
as.numeric(scale(age))
cut(age, c(0, 30, 50, 100))
cut(age, c(20, 40, 60))
cut(age, c(-Inf, 30, Inf), right = FALSE)
cut(age, seq(10, 70, 20), labels = c("young", "middle", "old"))
cut(age, 3)
cut(x, 4, dig.lab = 2)
cut(age, 4, labels = FALSE)
cut(age, quantile(age), include.lowest = TRUE)
cut(age, quantile(age, 0:2 / 2))
cut(age, breaks = c(min(age), 40, max(age)), right = F, include.lowest = T)
cut(gap, c(-5, 0, 5))
cut(age * 100, c(0, 3001, 3004, 10000), labels = FALSE)
cut(age * 100, c(0, 4000, 10000))
as.numeric(cut(age, c(0, 10, 40, 100)))
as.numeric(ok)
as.numeric(maybe)
as.numeric(g)
as.numeric(town)
as.integer(x * 3)
as.numeric(factor(kids * 5))
as.numeric(as.character(factor(kids * 5)))
as.logical(kids)
factor(kids)
factor(kids, labels = c("none", "one", "two", "three"))
factor(kids, levels = 3:0)
factor(kids, 0:3, c("few", "few", "many", "many"))
factor(kids, labels = "k")
factor(g, levels = c("w", "u"))
factor(g, exclude = "v")
factor(ok, labels = c("off", "on"))
factor(town, exclude = NULL)
addNA(town)
droplevels(g)
I(factor(g, levels = c("w", "u", "v"), ordered = TRUE) >= "u")
I(ordered(kids) < 2)
as.numeric(ordered(g, c("v", "w", "u")))
relevel(g, "w")
relevel(g, ref = 2)
relevel(factor(kids), ref = "2")
as.numeric(relevel(g, "v"))
interaction(g, h)
interaction(g, h, sep = "_", lex.order = TRUE)
as.numeric(interaction(h, ok))
I(g:h)
C(g, contr.sum)
C(g, sum)
C(g, helmert)
C(g, contr.poly)
C(g, contr.sdif)
C(g, contr.SAS)
C(factor(kids), contr.treatment(4, base = 3))
paste(g, h)
paste0(kids > 1, town)
substr(town, 2, 2)
toupper(g)
nchar(as.character(town))
grepl("^[AB]", town)
startsWith(as.character(town), "Y")
logit(z)
car::logit(kids / 3)
logit(age)
bcPower(age, 0.5)
bcPower(z, lambda = 0)
basicPower(age, -1)
yjPower(x, 0.3)
recode(kids, "0 = 'none'; 1:2 = 'some'; else = 'many'")
recode(age, "lo:29 = 1; 30:49 = 2; 50:hi = NA")
Recode(g, "c('u', 'w') = 'outer'")
recode(gap, "NA = 0")
scale(x)[, 1]
as.vector(scale(x))
choose(kids + 2, 2)
replace(gap, gap > 0, 0)
match(g, c("w", "u", "w"))
factor(g, levels = rev(levels(g)))
factor(town, levels = unique(town))
factor(kids, sort(unique(kids), decreasing = TRUE))
as.numeric(as.vector(factor(age)))
as.numeric(as.matrix(factor(kids * 5)))
choose(kids - 3, 2)
choose(-kids, kids)
choose(x, 3)
I(choose(-1, 2) * x + choose(kids, -1))
gamma(kids * 1.5 - 3)
signif(x * 1.234, 2.6)
grepl("\\<y", paste(g, h))
grepl("o\\>", paste0(h, " ", town))
grepl("[u\\.]", paste0(g, ifelse(ok, "\\", "")))
I(grepl("Y", h, ignore.case = TRUE, fixed = TRUE) | ok)
I(x * nchar(substr("a bc", 1, 2)))
I(nchar(substr(paste(h, g), 1, 3)) + x)
I(substr(paste(h, g), 3, 3) == " ")
I(substr(paste(h, g), 1, 3) %in% c("no", "yes"))
endsWith(substr(paste(h, g), 1, 3), " ")
nchar(paste(h, ""))
replace(x, gap > 0, 9)
match(town, c("York", NA, "Ayr"))
I(x - rev(1:3)[1] + (3:1)[1] * z + c(1, 2, 4)[-1][1] * age)
I(x > sort(x, TRUE)[5])
I(x > as.numeric(stats::quantile(x))[2])
I(g == rev(levels(g))[1])
I(x - seq(to = 10, by = 2, length.out = 3)[2])
I(x - sum(rep(1:3, length.out = 4.5)))
d$x
log(d$age)
d$g:d$x
d[, "z"]
d[, 3]}", "\n")[[1]]

one_of <- function(values) values[sample.int(length(values), 1)]
leaves <- c("x", "z", "age", "kids", "ok", "gap", "maybe", "kids", "ok", "1", "2", "3L", "0.5", "T",
            "FALSE", "pi")
signs <- c("+", "-", "*", "/", "^", "%%", "%/%", ">", "<=", "==", "!=", "&", "|", "&", "|", "+", "*")
calls <- c("abs(%s)", "floor(%s)", "as.numeric(%s)", "is.na(%s)", "sqrt(%s)", "round(%s, 1)",
           "pmax(%s, %s, %s)", "pmin(%s, %s, na.rm = TRUE)", "ifelse(%s, %s, %s)", "xor(%s, %s)",
           "(%s)", "(%s)", "(%s)")

# A run of operands and signs without brackets, so that precedence decides.
random <- function(depth) {
  operand <- function() {
    core <- if (depth > 0 && runif(1) < 0.3) {
      call <- one_of(calls)
      parts <- replicate(lengths(gregexpr("%s", call, fixed = TRUE)), random(depth - 1))
      do.call(sprintf, c(call, as.list(parts)))
    } else if (runif(1) < 0.1) {
      one_of(c("kids %in% c(1, 2)", "age %in% 20:45", "g == 'u'", "town != 'Bath'"))
    } else {
      one_of(leaves)
    }
    paste0(one_of(c("", "", "", "", "", "-", "!")), core)
  }
  text <- operand()
  for (k in seq_len(sample(0:3, 1))) text <- paste(text, one_of(signs), operand())
  text
}

design <- function(term) {
  frame <- suppressMessages(suppressWarnings(model.frame(reformulate(term), d, na.action = na.pass)))
  model.matrix(terms(frame), frame)[, -1, drop = FALSE]
}

# Arithmetic on a factor is a mistake. At a divisor of 0, R's integers differ from its doubles.
is_sound <- function(term) {
  guarded <- function(sign) function(a, b) {
    stopifnot(!is.factor(a), missing(b) || !is.factor(b))
    if (missing(b)) return(get(sign)(a))
    stopifnot(!sign %in% c("/", "%/%") || !any(b == 0, na.rm = TRUE))
    stopifnot(sign != "^" || !any(a == 0 & b < 0, na.rm = TRUE))
    stopifnot(c(length(a), length(b)) %in% c(1, if (sign != ":") n))
    get(sign)(a, b)
  }
  scope <- c(d, sapply(c("+", "-", "*", "/", "^", "%%", "%/%", ":"), guarded))
  !inherits(try(suppressWarnings(eval(str2lang(term), scope)), silent = TRUE), "try-error")
}

drawn <- character()
while (length(drawn) < 600) {
  term <- sprintf("I(%s)", random(2))
  X <- tryCatch(design(term), error = function(e) NULL)
  varies <- !is.null(X) && length(unique(na.omit(X[, 1]))) > 1
  if (varies && is_sound(term) && all(abs(X) < 1e6, na.rm = TRUE)) drawn <- union(drawn, term)
}

list(data = d,
     listed = sapply(listed, simplify = FALSE, function(term) {
       X <- design(term)
       list(names = I(colnames(X)), values = unname(X))
     }),
     drawn = sapply(drawn, simplify = FALSE, function(term) unname(design(term)[, 1])))
