# Draws responses.csv.gz, and writes mirt's fits of it to fits.json. Run it in this folder.
library(mirt)
set.seed(1)
group <- rep(c("A", "B"), each = 400)
theta <- rnorm(800, ifelse(group == "A", 0, 0.6), ifelse(group == "A", 1, 1.2))
steps <- list(0.2, -0.5, c(-1, 0.5), c(0, 0.8), c(-1.2, 0, 1), c(-0.5, 0.3, 1.5), c(-1.5, -0.5, 0.5, 1.5))
y <- mapply(function(a, b) rowSums(outer(theta + rlogis(800) / a, b, ">")), seq(1, 2, length = 7), steps)
y[runif(length(y)) < 0.1] <- NA
colnames(y) <- paste0("I", 1:7)
write.csv(data.frame(group, y), gzfile("responses.csv.gz"), row.names = FALSE, na = "", quote = FALSE)

fit <- function(call, ...) {
  call(y, 1, ..., quadpts = 121, TOL = 1e-8, verbose = FALSE,
       technical = list(NCYCLES = 20000, theta_lim = c(-9, 9)))
}
list_of <- function(x) paste0("[", paste(x, collapse = ", "), "]")
describe <- function(name, model) {
  one <- if (is(model, "MultipleGroupClass")) extract.group(model, 2) else model
  p <- signif(probtrace(one, matrix(c(-1, 0.5, 2))), 6)
  moments <- coef(one)$GroupPars
  sprintf('"%s": {"loglik": %.5f, "mean": %.6f, "variance": %.6f, "probabilities": %s}',
          name, logLik(model), moments[1], moments[2], list_of(apply(p, 2, list_of)))
}
types <- c(grm = "graded", gpcm = "gpcm", pcm = "Rasch", nominal = "nominal")
lines <- sapply(names(types), function(name) describe(name, fit(mirt, itemtype = types[[name]])))
shared <- c(colnames(y)[-5], "free_means", "free_var")
grouped <- fit(multipleGroup, group = group, itemtype = "graded", invariance = shared)
lines <- c(lines, describe("grm, I5 freed", grouped))
writeLines(c("{", paste(lines, collapse = ",\n"), "}"), "fits.json")
