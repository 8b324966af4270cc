"""Person fit: whether an examinee's answers are as likely as the model expects them to be."""

import numpy as np
import pandas as pd
import scipy

from .._util.types import Answers
from ..models.bank import ItemBank
from .latent import Latent, as_mixture, choose_latent
from .mixture import Mixture


def person_fit(bank: ItemBank, responses: Answers, *, latent: Latent | None = None) -> pd.DataFrame:
    r"""Test each examinee's answers for aberrance, such as guessing, copying or carelessness.

    With :math:`\ell` the log-likelihood of the answers in a latent state,

    .. math:: l_z = (\ell - E\,\ell) / \sqrt{\operatorname{Var} \ell} .

    A low value means that the answers are unlikely even in the state that suits them best.
    Since that state is estimated from the same answers, :math:`l_z` varies too little, and
    :math:`l_z^*` corrects it.

    Parameters
    ----------
    bank : ItemBank
    responses : DataFrame, array_like, Series or mapping
        As in :func:`score`.
    latent : {"attributes", "ability"}, optional
        Which of the bank's models; by default the diagnostic one, if there is one.

    Returns
    -------
    pandas.DataFrame
        By examinee: `n_answered`; `lz` at the most probable state; `lz_star`; and the one-sided
        `p`, which is small for aberrant answers. NaN with fewer than two answers.

    See Also
    --------
    score

    Notes
    -----
    For ability, :math:`l_z^*` is Snijders's: what :math:`\ell` shares with its own derivative in
    ability is taken out. The p-value allows for the skewness of the rest, by the transformation of
    Wilson and Hilferty.

    For attributes it is psycat's own counterpart. In the true pattern, the transformed :math:`l_z`
    is standard normal. If :math:`m` and :math:`v` are its posterior mean and variance over the
    patterns, then :math:`l_z^* = m / \sqrt{1 - \min(v, 1/2)}`. It errs on the safe side where the
    test leaves the pattern in doubt.

    References
    ----------
    Snijders, T. A. B. (2001). Asymptotic null distribution of person fit statistics with estimated
    person parameter. *Psychometrika*, 66, 331-342.

    Sinharay, S. (2016). Asymptotically correct standardization of person-fit statistics beyond
    dichotomous items. *Psychometrika*, 81, 992-1013.

    Examples
    --------
    One examinee gets the easy items right, and another the hard ones.

    >>> import numpy as np, psycat
    >>> bank = psycat.ItemBank.irt(b=np.linspace(-2, 2, 10))
    >>> fit = psycat.person_fit(bank, [[1] * 5 + [0] * 5, [0] * 5 + [1] * 5])
    >>> (fit["p"] < 0.01).tolist()
    [False, True]
    """
    mixture, examinees, _, nodes = as_mixture(
        bank, responses, choose_latent(bank, latent), "person fit"
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        lz, lz_star, normal = _by_pattern(mixture) if nodes is None else _by_ability(mixture)
    table = pd.DataFrame({"lz": lz, "lz_star": lz_star, "p": scipy.special.ndtr(normal)}, examinees)
    n_answered = (mixture.answers >= 0).sum(axis=1)
    table.iloc[n_answered < 2] = np.nan
    table.insert(0, "n_answered", n_answered)
    return table


def _normalised(z: np.ndarray, skewness: np.ndarray) -> np.ndarray:
    """Return the normal score of a standardised gamma variable (Wilson and Hilferty 1931)."""
    skewness = np.where(np.abs(skewness) < 1e-6, -1e-6, skewness)
    return 6 / skewness * (np.cbrt(1 + skewness * z / 2) - 1) + skewness / 6


def _centred(values: np.ndarray, p: np.ndarray) -> np.ndarray:
    return values - (p * values).sum(axis=0)


def _by_ability(mixture: Mixture) -> np.ndarray:
    """Return lz, lz* and the normal score of lz*, each at the posterior mode."""
    p = mixture.p.transpose(1, 0, 2)
    w, s = _centred(mixture.log_p, p), _centred(np.gradient(mixture.log_p, axis=2), p)
    products = w * w, w * s, s * s, w * w * w, w * w * s, w * s * s, s * s * s
    moments = np.array([(p * product).sum(axis=0) for product in products])
    found = []
    for _, chosen, posterior in mixture.blocks():
        modes, sums = posterior.argmax(axis=1), np.empty((9, len(chosen)))
        for node in np.unique(modes):
            rows = modes == node
            sums[:2, rows] = [np.tensordot(chosen[rows], each[..., node]) for each in (w, s)]
            sums[2:, rows] = moments[..., node] @ chosen[rows].sum(axis=1).T
        total, score, ww, ws, ss, www, wws, wss, sss = sums
        c = np.where(ss > 0, ws / ss, 0)
        variance = np.where(ww - c * ws > 1e-6 * ww + 1e-12, ww - c * ws, np.nan)
        third = www - 3 * c * wws + 3 * c**2 * wss - c**3 * sss
        star = (total - c * score) / np.sqrt(variance)
        found.append([total / np.sqrt(ww), star, _normalised(star, third / variance**1.5)])
    return np.hstack(found)


def _by_pattern(mixture: Mixture) -> np.ndarray:
    """Return lz at the most probable pattern, and lz* twice, since that is its own normal score."""
    p = mixture.p.transpose(1, 0, 2)
    w = _centred(mixture.log_p, p)
    second, third = (p * w * w).sum(axis=0), (p * w * w * w).sum(axis=0)
    found = []
    for _, chosen, posterior in mixture.blocks():
        seen = chosen.sum(axis=1)
        variance = seen @ second + 1e-12
        z = chosen.reshape(len(seen), -1) @ w.reshape(-1, w.shape[2]) / np.sqrt(variance)
        normal = _normalised(z, seen @ third / (variance * np.sqrt(variance)))
        mean = (posterior * normal).sum(axis=1)
        star = mean / np.sqrt(1 - np.minimum((posterior * normal**2).sum(axis=1) - mean**2, 0.5))
        tied = posterior >= posterior.max(axis=1, keepdims=True) * (1 - 1e-9)
        found.append([(z * tied).sum(axis=1) / tied.sum(axis=1), star, star])
    return np.hstack(found)
