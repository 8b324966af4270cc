"""Writing a bank as the table that R's mirt, catR or GDINA takes."""

import itertools
import warnings

import numpy as np
import pandas as pd

from .._util.checks import check_choice, name_some
from .._util.storage import FilePath
from ..models.ability_models import ABILITY_MODELS
from ..models.bank import ItemBank, check_bank, check_parametric
from .irt_parameters import numbered
from .write import write_table

_MIRT_TYPES = {"rasch": "2PL", "grm": "graded", "pcm": "gpcm", "gpcm": "gpcm", "nominal": "nominal"}


def write_bank(bank: ItemBank, path: FilePath, layout: str) -> None:
    """Write the parameters of the items in use as a table for another program.

    The table holds no prior, and there the scores of every item count from 0, whatever its
    ``categories``. `ItemBank.save` keeps everything.

    Parameters
    ----------
    bank : ItemBank
        Of built-in item models.
    path : path
        As in `write_table`.
    layout : {"mirt", "catR", "GDINA"}
        For mirt, ``itemtype`` and the slopes and intercepts under mirt's names.
        For catR, the matrix ``it`` of one model, with D = 1. For GDINA, the Q-matrix and each
        item's or step's ``catprob.parm``, in GDINA's order of patterns.

    See Also
    --------
    read_bank : Reads all three.

    Examples
    --------
    >>> import pathlib, tempfile, psycat
    >>> bank = psycat.ItemBank.grm(2.0, [[-1.0, 0.5]], items=["E1"])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     psycat.write_bank(bank, path := pathlib.Path(folder) / "bank.csv", "mirt")
    ...     path.read_text().split()
    ['item,itemtype,a1,d1,d2', 'E1,graded,2.0,2.0,-1.0']
    """
    layouts = {"mirt": _for_mirt, "catR": _for_catr, "GDINA": _for_gdina}
    lay_out = layouts[check_choice(layout, layouts, "layout")]
    check_parametric(check_bank(bank), "write_bank")
    if not bank.in_use.all():
        idle = bank.items[~bank.in_use]
        warnings.warn(f"{name_some(idle)}: not in use, and left out of {path}", stacklevel=2)
        bank = bank.drop(idle)
    write_table(lay_out(bank).dropna(axis="columns", how="all"), path, index=True)


def _ability(bank: ItemBank) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the items' models, and items x scores above 0 of slopes and of intercepts.

    They are those of the log odds against score 0 or, for graded items, against any lower score.
    """
    models, table = bank.ability.models, bank.parameters("ability")
    if own := set(models) - set(ABILITY_MODELS):
        raise ValueError(f"other programs do not know the item model {name_some(own)}")
    a, steps = bank.ability.a[:, None], bank.ability.thresholds
    is_graded = (models == "grm")[:, None]
    slopes = np.where(np.isnan(steps), np.nan, a * np.arange(1, steps.shape[1] + 1))
    intercepts = -a * np.where(is_graded, steps, steps.cumsum(axis=1))
    for stem, values in (("a", slopes), ("c", intercepts)):
        given = table.reindex(columns=list(numbered(stem, values))).to_numpy(float)
        values[models == "nominal"] = given[models == "nominal"]
    return models, slopes, intercepts


def _for_mirt(bank: ItemBank) -> pd.DataFrame:
    models, slopes, intercepts = _ability(bank)
    types = np.array([_MIRT_TYPES.get(model, model.upper()) for model in models])
    is_logistic, has_weights = np.char.endswith(types, "PL"), np.isin(types, ["gpcm", "nominal"])
    a = np.where(types == "nominal", 1.0, bank.ability.a)
    zero = np.where(has_weights, 0.0, np.nan)
    logistic = {"d": intercepts[:, 0], "g": bank.ability.c, "u": bank.ability.d}
    weights = np.where((types == "gpcm")[:, None], np.round(slopes / a[:, None]), slopes)
    columns = {
        "itemtype": types,
        "a1": a,
        **{name: np.where(is_logistic, values, np.nan) for name, values in logistic.items()},
        "ak0": zero,
        **numbered("ak", weights, has_weights),
        "d0": zero,
        **numbered("d", intercepts, ~is_logistic),
    }
    return pd.DataFrame(columns, bank.items)


def _for_catr(bank: ItemBank) -> pd.DataFrame:
    models, slopes, intercepts = _ability(bank)
    ability, kinds = bank.ability, set(models)
    if kinds <= {"rasch", "2pl", "3pl", "4pl"}:
        return pd.DataFrame({name: getattr(ability, name) for name in "abcd"}, bank.items)
    kinds -= {"rasch", "2pl"}  # each polytomous model has these as a special case
    if kinds == {"grm"} or kinds <= {"gpcm", "pcm"}:
        stem = "betaj" if kinds == {"grm"} else "deltaj"
        return pd.DataFrame({"alphaj": ability.a, **numbered(stem, ability.thresholds)}, bank.items)
    if not kinds <= {"gpcm", "pcm", "nominal"}:
        raise ValueError(
            f"a bank in catR has one model, and none covers {name_some(sorted(kinds))}: write a "
            "subset of the items, or the layout for mirt"
        )
    pairs = zip(numbered("alpha", slopes).items(), numbered("c", intercepts).items(), strict=True)
    return pd.DataFrame(dict(itertools.chain.from_iterable(pairs)), bank.items)


def _for_gdina(bank: ItemBank) -> pd.DataFrame:
    diagnosis, q = bank.diagnosis, bank.q
    n_required, columns = diagnosis.q.sum(axis=1), {}
    for k in np.unique(n_required).tolist():
        # GDINA has the patterns with one attribute first, then those with two, and so on.
        for size in range(k + 1):
            for held in itertools.combinations(range(k), size):
                cell = sum(1 << (k - 1 - attribute) for attribute in held)
                values = np.full(len(q), np.nan)
                values[n_required == k] = diagnosis.tables[
                    diagnosis.starts[: len(q)][n_required == k] + cell
                ]
                columns[f"P({cell:0{k}b})"] = values
    table = pd.concat([q, pd.DataFrame(columns, q.index)], axis=1)
    return table.rename_axis(["Item", "Cat"][: q.index.nlevels])
