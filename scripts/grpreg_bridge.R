# Cross-validate grpreg's group bridge on every data set that grpreg_bridge.py wrote to a directory.
# A .draw file is a sequence of doubles: n, p, y, folds, groups, and X in column-major order.
for (path in list.files(commandArgs(TRUE), "[.]draw$", full.names = TRUE)) {
  connection <- file(path, "rb")
  read_doubles <- function(count) readBin(connection, "double", count)
  n <- read_doubles(1)
  p <- read_doubles(1)
  y <- read_doubles(n)
  folds <- read_doubles(n)
  groups <- read_doubles(p)
  X <- matrix(read_doubles(n * p), n)
  close(connection)
  # With its default lambda.min, grpreg raises an error whenever n > p.
  fit <- try(grpreg::cv.grpreg(
    X, y, groups, family = "binomial", penalty = "gBridge", lambda.min = 0.05, fold = folds
  ), silent = TRUE)
  if (inherits(fit, "try-error")) {
    writeLines(conditionMessage(attr(fit, "condition")), paste0(path, ".error"))
  } else {
    writeBin(as.vector(coef(fit)), paste0(path, ".coef"))
  }
}
