# Reads one JSON request per line; cross-validates, refits, and writes the time and the model.
peer <- commandArgs(TRUE)[1]
suppressMessages(library(peer, character.only = TRUE))

read_problem <- function(request) {
  read_array <- function(name) {
    path <- file.path(request$directory, name)
    readBin(path, "double", file.size(path) / 8)
  }
  shape <- request$shape
  X <- if (request$sparse) {
    Matrix::sparseMatrix(read_array("rows") + 1, read_array("columns") + 1, x = read_array("X"),
                         dims = shape)
  } else {
    matrix(read_array("X"), shape[1], shape[2], byrow = TRUE)
  }
  list(X = X, y = read_array("y"), groups = read_array("groups") + 1,
       folds = read_array("folds") + 1)
}

fit_glmnet <- function(problem, request) {
  family <- if (max(problem$y) > 1) "multinomial" else "binomial"
  l1_ratio <- c(ridge = 0, elastic_net = 0.5, lasso = 1)[[request$penalty]]
  cv <- cv.glmnet(problem$X, problem$y, family = family, type.multinomial = "grouped",
                  foldid = problem$folds, alpha = l1_ratio, lambda = request$alphas)
  list(alpha = cv$lambda.min, terms = coef(cv, s = "lambda.min"))
}

fit_grpreg <- function(problem, request) {
  penalty <- c(group_lasso = "grLasso", group_mcp = "grMCP", group_scad = "grSCAD",
               composite_mcp = "cMCP", group_bridge = "gBridge")[[request$penalty]]
  options <- list(gBridge = list(lambda.min = 0.05), grSCAD = list(gamma = 3.7))[[penalty]]
  cross_validate <- function(...) {
    cv.grpreg(problem$X, problem$y, problem$groups, family = "binomial", penalty = penalty,
              fold = problem$folds, ...)
  }
  cv <- do.call(cross_validate, as.list(options))
  list(alpha = cv$lambda.min, terms = coef(cv))
}

requests <- file("stdin", "r")
while (length(line <- readLines(requests, 1))) {
  request <- jsonlite::fromJSON(line)
  problem <- read_problem(request)
  invisible(gc())
  start <- Sys.time()
  response <- tryCatch({
    model <- suppressWarnings(get(paste0("fit_", peer))(problem, request))
    seconds <- as.numeric(Sys.time() - start, units = "secs")
    terms_by_class <- if (is.list(model$terms)) model$terms else list(model$terms)
    list(seconds = seconds, alpha = model$alpha, terms = unname(lapply(terms_by_class, as.numeric)))
  }, error = function(condition) list(error = conditionMessage(condition)))
  response$version <- as.character(packageVersion(peer))
  cat(jsonlite::toJSON(response, auto_unbox = TRUE, digits = NA), "\n")
  flush(stdout())
}
