"""Vectorised NumPy samplers of three peer-grading models: the same steps as psycat's kernels.

Each takes one assignment, runs one chain, and returns the draws of score, bias and reliability.
"""

import numpy as np
from scipy.special import gammaln, ndtr, ndtri


def draw_normal(rng, pull, precision):
    return (pull + rng.standard_normal(len(pull)) * np.sqrt(precision)) / precision


def published(grader, gradee, z, values, mastery, n_sweeps, rng):
    """PG8, or PG1 if `mastery` is None. Marks run from 1 to 100."""
    n = grader.max() + 1
    given, mu0, gamma0 = np.bincount(grader).astype(float), z.mean(), 1 / z.var()
    eta0, beta0 = values["eta0"], values["beta0"]
    s, tau = np.bincount(gradee, z) / np.bincount(gradee), np.full(n, gamma0)
    draws = np.empty((n_sweeps, 3, n), dtype=np.float32)
    if mastery is None:
        shape = values["alpha0"] + given / 2
    else:
        base, slope = values["theta1"] * mastery, values["theta2"]
        half_count, half_given = given * (given + 1) / 4, given / 2
        link = base + slope * s
        normaliser = gammaln(link)
    for sweep in range(n_sweeps):
        residual = z - s[gradee]
        total, squares = np.bincount(grader, residual), np.bincount(grader, residual * residual)
        b = draw_normal(rng, tau * total, eta0 + given * tau)
        errors = squares - b * (2 * total - given * b)
        if mastery is None:
            tau = rng.standard_gamma(shape) / (beta0 + errors / 2)
            weight, offset = tau, b
        else:
            errors += (given * squares - total * total) / 2
            tau = rng.standard_gamma(link + half_count) / (beta0 + errors / 2)
            extra = half_given * tau
            weight = tau + extra
            offset = (tau * b + extra * draw_normal(rng, extra * total, extra * given)) / weight
        each = weight[grader]
        precision = gamma0 + np.bincount(gradee, each)
        pull = gamma0 * mu0 + np.bincount(gradee, each * (z - offset[grader]))
        if mastery is None:
            s = draw_normal(rng, pull, precision)
        else:  # proposals beyond the scale are rejected, which is cheaper than truncating them
            scaled = beta0 * tau
            centre, tie = scaled + 0.5, 0.8 / (scaled + 1)
            proposal = draw_normal(
                rng, pull + tie * slope * (centre - base), precision + tie * slope**2
            )
            new = base + slope * proposal
            constant = gammaln(new)
            ratio = (new - link) * (np.log(scaled) + tie * ((new + link) / 2 - centre))
            accept = rng.standard_exponential(n) > constant - normaliser - ratio
            accept &= (proposal >= 1) & (proposal <= 100)
            for state, value in [(s, proposal), (link, new), (normaliser, constant)]:
                np.copyto(state, value, where=accept)
        draws[sweep, 0], draws[sweep, 1], draws[sweep, 2] = s, b, tau
    return draws


def bounded(grades, n_sweeps, rng):
    """The default model, on standardised marks; every student gives the same number of grades."""
    grader, gradee, course = grades.grader, grades.gradee, grades.course
    n, z = len(course), grades.standardise(grades.marks, grades.assignment)
    edge, side = grades.censor(grades.marks, grades.assignment)
    k, ends = len(z) // n, np.flatnonzero(side)
    generous = np.flatnonzero((side > 0).reshape(n, k).all(axis=1))
    theirs = np.searchsorted(ends, k * generous[:, None] + np.arange(k))
    edge, side, disagreement = edge[ends], side[ends], course.disagreement[0][0] / grades.sd[0] ** 2
    by, of = grader[ends], gradee[ends]
    s, b = np.bincount(gradee, z) / np.bincount(gradee), np.zeros(n)
    typical = 1 / disagreement
    tau, t_weight, mu, gamma, eta, shape = np.full(n, typical), np.ones(n), 0.0, 1.0, 5.0, 9.0
    draws = np.empty((n_sweeps, 3, n), dtype=np.float32)
    share = 0.1

    def log_shape(shape, half_errors):
        each = gammaln(shape + k / 2) - gammaln(shape) - k / 2 * np.log(shape)
        prior = -0.5 * np.log((shape - 5) / 4) ** 2
        return prior + n * each - (shape + k / 2) * np.log1p(half_errors / shape).sum()

    for sweep in range(n_sweeps):
        mean, sd = s[of] + b[by], side / np.sqrt(tau[by])
        beyond, stamps = ndtr((mean - edge) / sd), theirs
        if len(generous):
            earned = (1 - share) * beyond[theirs].prod(axis=1)
            stamps = theirs[rng.random(len(generous)) * (share + earned) < share]
            beyond[stamps] = 1.0
        share = rng.beta(0.5 + len(stamps), 4.5 + n - len(stamps))
        z[ends] = mean - sd * ndtri(rng.random(len(ends)) * beyond)
        residual = z - s[gradee]
        total, squares = np.bincount(grader, residual), np.bincount(grader, residual * residual)
        b = draw_normal(rng, tau * total, eta + k * tau)
        eta = rng.standard_gamma(1 + n / 2) / (0.1 * disagreement + b @ b / 2)
        errors = squares - b * (2 * total - k * b)
        if sweep % 2:
            half_errors = typical / 2 * errors
            proposal = 5 + (shape - 5) * np.exp(rng.standard_normal())
            ratio = log_shape(proposal, half_errors) - log_shape(shape, half_errors)
            shape = proposal if rng.standard_exponential() > -ratio else shape
            own = rng.standard_gamma(shape + k / 2, n) / (shape + half_errors)
            typical = rng.standard_gamma(1 + len(z) / 2) / ((disagreement + own @ errors) / 2)
            tau = typical * own
        each, prior = tau[grader], gamma * t_weight
        if len(stamps):
            each[ends[stamps]] = 0.0
        pull = prior * mu + np.bincount(gradee, each * (z - b[grader]))
        s = draw_normal(rng, pull, prior + np.bincount(gradee, each))
        if not sweep % 2:
            t_weight = rng.standard_gamma(2.5, n) / (2 + gamma / 2 * (s - mu) ** 2)
        precision = 0.25 + gamma * t_weight.sum()
        mu = rng.normal(gamma * (t_weight @ s) / precision, precision**-0.5)
        gamma = rng.standard_gamma(1 + n / 2) / (0.25 + t_weight @ (s - mu) ** 2 / 2)
        precision = 0.25 + eta * n
        step = rng.normal((eta * b.sum() - 0.25 * mu) / precision, precision**-0.5)
        s, b, mu = s + step, b - step, mu + step
        draws[sweep, 0], draws[sweep, 1], draws[sweep, 2] = s, b, tau
    return draws
