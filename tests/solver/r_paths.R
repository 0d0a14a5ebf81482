# Reference results of glmnet and grpreg for test_references.py:
#   Rscript tests/solver/r_paths.R > tests/solver/r_paths.json
suppressMessages({library(glmnet); library(grpreg)})
set.seed(1)
n <- 80; p <- 12
groups <- rep(1:4, each = 3)
X <- round(matrix(rnorm(n * p), n) + matrix(rnorm(n * 4), n)[, groups], 2) %*% diag(1:p)
eta <- X[, 1] - X[, 2] / 3 + X[, 7] / 10
y <- rbinom(n, 1, plogis(eta))
y_multiclass <- findInterval(eta + rlogis(n), c(-1, 1))
weight <- round(runif(n, 0.2, 3), 2)
offset <- round(rnorm(n, 0, 0.5), 2)
penalty_factor <- c(0, 2, 0.5, 1.5, rep(1, 8))  # Sums to p, so glmnet does not rescale it.

make_case <- function(fit, terms, ..., outcome = y) {
  list(y = outcome, options = list(...), alphas = fit$lambda, terms = terms)
}
fit_glmnet <- function(..., outcome = y) {
  glmnet(X, outcome, ..., nlambda = 8, lambda.min.ratio = 0.05, thresh = 1e-22, maxit = 1e7)
}
get_terms <- function(fit) unname(t(as.matrix(coef(fit))))

glmnet.control(epsnr = 1e-14, mxitnr = 200)
cases <- list()
for (l1_ratio in c(1, 0.5)) {
  fit <- fit_glmnet(family = "binomial", alpha = l1_ratio)
  cases[[paste("glmnet", l1_ratio)]] <- make_case(fit, get_terms(fit), l1_ratio = l1_ratio)
  fit <- fit_glmnet(family = "binomial", alpha = l1_ratio, weights = weight, offset = offset,
                    penalty.factor = penalty_factor)
  cases[[paste("glmnet", l1_ratio, "with weights, offset and factors")]] <- make_case(
    fit, get_terms(fit), l1_ratio = l1_ratio, sample_weight = weight, offset = offset,
    penalty_factor = penalty_factor)
}
fit <- fit_glmnet(family = binomial("probit"), alpha = 0.5)
cases[["glmnet probit"]] <- make_case(fit, get_terms(fit), link = "probit")
fit <- fit_glmnet(family = "multinomial", type.multinomial = "grouped", alpha = 0.5,
                  weights = weight, outcome = y_multiclass)
terms <- aperm(simplify2array(lapply(coef(fit), as.matrix)), c(2, 3, 1))
cases[["glmnet softmax"]] <- make_case(
  fit, unname(terms), sample_weight = weight, outcome = y_multiclass)
for (group_factor in list(rep(1, 4), c(0.5, 1, 2, 1))) {
  fit <- grpreg(X, y, groups, family = "binomial", group.multiplier = group_factor * sqrt(3),
                nlambda = 8, lambda.min = 0.05, eps = 1e-12, max.iter = 1e7)
  cases[[paste("grpreg", group_factor[1])]] <- make_case(
    fit, get_terms(fit), penalty = "group_lasso", feature_groups = groups,
    penalty_factor = group_factor[groups])
}

composite_cases <- list()
for (setting in list(list(3, rep(1, 4)), list(8, rep(1, 4)), list(3, c(0.5, 1, 2, 1)))) {
  gamma <- setting[[1]]; group_factor <- setting[[2]]
  fit <- grpreg(X, y, groups, family = "binomial", penalty = "cMCP", gamma = gamma,
                group.multiplier = group_factor, nlambda = 20, lambda.min = 0.05, eps = 1e-12,
                max.iter = 1e7)
  composite_cases[[paste("gamma", gamma, "factor", group_factor[1])]] <- make_case(
    fit, get_terms(fit), gamma = gamma, feature_groups = groups,
    penalty_factor = group_factor[groups])
}

# One outlier in a row of class 0, whose held-out probability is clipped.
X_outlier <- replace(X, which(y == 0)[1], 1000)
fold <- rep_len(1:5, n)
cv <- cv.glmnet(X_outlier, y, family = "binomial", foldid = fold, lambda = c(0.15, 0.05, 0.02),
                thresh = 1e-22, maxit = 1e7)
clipped_case <- list(X = X_outlier, y = y, fold = fold, alphas = cv$lambda, deviance = cv$cvm)

versions <- sapply(c("glmnet", "grpreg"), function(name) as.character(packageVersion(name)))
cat(jsonlite::toJSON(list(versions = as.list(versions), X = X, cases = cases,
                          composite_mcp = composite_cases, clipped_cv = clipped_case),
                     auto_unbox = TRUE, digits = I(10)), "\n")
