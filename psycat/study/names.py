r"""How metrics, factors and levels are printed in tables and figures.

Printed text follows matplotlib's convention: ``$...$`` is a formula, and ``\$`` a dollar sign. Only
the user's `names` can hold formulas; a label from the data always stays text.
"""

import re
from collections.abc import Iterable, Mapping
from typing import Any

Names = Mapping[Any, str] | None

# A metric's name in a table's head, and on an axis.
METRICS = {
    "pmr": ("PMR", "Patterns right, PMR"),
    "expected_pmr": ("Expected PMR", "Expected PMR"),
    "amr": ("AMR", "Attributes right, AMR"),
    "sensitivity": ("Sensitivity", "Sensitivity"),
    "specificity": ("Specificity", "Specificity"),
    "bias": ("Bias", "Bias of ability"),
    "rmse": ("RMSE", "RMSE of ability"),
    "coverage": ("Coverage", "Coverage of 95% intervals"),
    "pcc": ("PCC", "Classified rightly, PCC"),
    "chi2": ("χ²", "Skew of exposure, χ²"),
    "overlap": ("Overlap", "Test overlap"),
    "max_exposure": ("Highest exposure", "Highest exposure rate"),
    "unused": ("Unused", "Share of items never given"),
    "overexposed": ("Items overexposed", "Number of overexposed items"),
    "underexposed": ("Items underexposed", "Number of underexposed items"),
    "mean_length": ("Mean length", "Mean test length"),
    "sd_length": ("SD of length", "SD of test length"),
    "unscored": ("Unscored", "Share without an answer"),
    "seconds": ("Seconds", "Seconds an examinee"),
    "set_aside": ("Set aside", "Items that the calibration took out of use"),
    "converged": ("Converged", "Share of calibrations that converged"),
    "replications": ("Replications", "Replications"),
    "share": ("Share", "Share"),
    "bank_share": ("Share of bank", "Share of the bank"),
}
# The factors whose levels compete: they get the lines of a figure, and a table's bold type.
RIVALS = ("method", "estimator", "final_estimator")
SHARES = {
    *("pmr", "expected_pmr", "amr", "sensitivity", "specificity", "coverage", "pcc", "overlap"),
    *("max_exposure", "unused", "unscored", "converged", "share", "bank_share"),
}
_FACTORS = {
    "length": "Test length",
    "min_length": "Minimum length",
    "random_start": "Random first items",
    "stop": "Stopping rule",
    "exposure": "Exposure control",
    "n": "Examinees",
    "n_items": "Bank size",
    "n_attributes": "Number of attributes",
    "n_categories": "Score categories",
    "max_attributes": "Most attributes an item",
    "n_calibration": "Calibration sample size",
    "n_required": "Attributes required",
    "irt": "IRT model",
    "q": "Q-matrix",
    "a": "Slope",
    "b": "Difficulty",
    "alpha": "True pattern",
    "pattern": "True pattern",
    "theta": "True ability",
    "ability": "True ability",
    "start_theta": "Starting ability",
    "respond": "Answers",
}


def _acronyms(names: str) -> dict[str, str]:
    return {name: name.upper() for name in names.split()}


_MODELS = _acronyms("dina dino llm 2pl 3pl 4pl grm gpcm pcm irt") | {
    "gdina": "G-DINA",
    "acdm": "A-CDM",
    "rrum": "R-RUM",
    "rasch": "Rasch",
    "nominal": "Nominal",
}
_METHODS = _acronyms(
    "mi she jsd gdi kl pwkl hkl mpwkl pwcdi pwacdi nps gnps mlwi mpwi mei mepv klp dim asi ari "
    "masi mari ipa dwi mpi"
) | {
    "gini": "Gini",
    "tsallis": "Tsallis",
    "random": "Random",
    "fisher": "Fisher",
    "shadow": "Shadow",
    "a_stratified": "a-stratified",
    "whole_test": "Whole test",
    "theta_kl": "KL for θ",
    "theta_gini": "Gini for θ",
    "nearest_b": "Nearest b",
    "dual_gini": "Dual Gini",
    "dual_jsd": "Dual JSD",
}
_ESTIMATORS = _acronyms("eap map ml wle")
_LEVELS = {
    "method": _METHODS,
    "model": _MODELS,
    "fitted_model": _MODELS,
    "irt": _MODELS,
    "estimation": _ESTIMATORS | {"pooled": "Pooled"},
    "population": {"ho": "Higher-order", "prior": "Bank's prior", "uniform": "Uniform"},
    "parameters": {"true": "True", "estimated": "Estimated"},
}
_CLASSES = {
    "none": "None",
    "SympsonHetter": "Sympson–Hetter",
    "ConditionalSympsonHetter": "Conditional Sympson–Hetter",
}
_OPTIONS = {"max_rate": "cap", "beta": "β", "se": "SE"}
_DOLLAR = re.compile(r"(?<!\\)\$")
_CALL = re.compile(r"(\w+)\((.*)\)")


def as_text(label: object) -> str:
    """Return a label from the data as printed text without a formula."""
    whole = isinstance(label, float) and label.is_integer()
    text = str(int(label)) if whole else str(label)  # type: ignore[call-overload]
    return (text.replace("-", "−", 1) if _is_negative(label) else text).replace("$", r"\$")


def _is_negative(label: object) -> bool:
    return isinstance(label, int | float) and label < 0


def split_formulas(text: str) -> list[str]:
    """Return the parts of printed text; those at odd positions are formulas."""
    return [part.replace(r"\$", "$") for part in _DOLLAR.split(text)]


def check_formulas(text: str) -> str:
    """Return the user's printed `text` if each formula in it is closed."""
    if len(split_formulas(text)) % 2 == 0:
        raise ValueError(rf"the text {text!r} leaves a formula open; a dollar sign is written \$")
    return text


class Printer:
    """Gives things their printed names: the user's `names` first, and then the literature's."""

    def __init__(self, names: Names = None) -> None:
        if not isinstance(names, Mapping | None):
            raise ValueError(f"names must map labels to the text to print, not {names!r}")
        self._names = {key: check_formulas(str(text)) for key, text in (names or {}).items()}

    def metric(self, name: str, *, long: bool = False) -> str:
        """Return the name of a metric for a table's head, or the `long` one for an axis."""
        if own := self._names.get(name):
            return own
        if name.endswith("_gain"):
            gain = f"Gain in {self.metric(name.removesuffix('_gain'))}"
            return f"{gain} over the first rule" if long else gain
        return METRICS[name][long] if name in METRICS else _as_words(name)

    def factor(self, name: str) -> str:
        """Return the name of a factor."""
        return self._names.get(name) or _FACTORS.get(name) or _as_words(name)

    def levels(self, factor: str, labels: Iterable[Any]) -> dict[Any, str]:
        """Return the name of each level.

        An object such as ``Randomesque(n=5)`` shows its first option, and those that tell it apart.
        """
        labels = list(dict.fromkeys(labels))
        calls = {label: _parse_call(label) for label in labels}
        printed = {}
        for label, (kind, options) in calls.items():
            others = [found for other, found in calls.values() if other == kind]
            shown = options[:1] + [
                o for o in options[1:] if any(o not in found for found in others)
            ]
            text = self._kind(factor, kind) + (
                f" ({', '.join(map(_option, shown))})" if shown else ""
            )
            printed[label] = self._names.get(label) or text
        distinct = len(set(printed.values())) == len(printed)
        return printed if distinct else {k: self._names.get(k) or as_text(k) for k in labels}

    def _kind(self, factor: str, kind: Any) -> str:
        return self._names.get(kind) or _kind(factor, kind)

    def scale(self, factor: str, labels: Iterable[Any]) -> tuple[str, dict[Any, float]] | None:
        """Return an axis's name and each level's place, if objects differ in one number alone."""
        calls = {label: _parse_call(label) for label in labels}
        if len({kind for kind, _ in calls.values()}) != 1 or calls.keys() & self._names.keys():
            return None
        shared = set.intersection(*(set(options) for _, options in calls.values()))
        own = [",".join(o for o in options if o not in shared) for _, options in calls.values()]
        found = [match for text in own if (match := re.fullmatch(r"(\w+)=(-?\d+\.?\d*)", text))]
        if len(found) < len(calls) or len({match[1] for match in found}) != 1:
            return None
        kind, option = self._kind(factor, next(iter(calls.values()))[0]), _option(found[0][1])
        places = {label: float(match[2]) for label, match in zip(calls, found, strict=True)}
        return self._names.get(factor) or f"{kind}, {option}", places


def is_object(label: Any) -> bool:
    """Return whether a level's label names an object, which says what kind of thing it is."""
    return isinstance(label, str) and _CALL.fullmatch(label) is not None


def _as_words(name: str) -> str:
    return as_text(name[:1].upper() + name[1:].replace("_", " "))


def _parse_call(label: Any) -> tuple[Any, list[str]]:
    """Return the class or rule that a label names, and its options as ``name=value``."""
    call = _CALL.fullmatch(label) if isinstance(label, str) else None
    if call is None:
        return label, []
    options, depth = [""], 0
    for letter in call[2]:
        depth += (letter in "([{") - (letter in ")]}")
        if letter == "," and not depth:
            options.append("")
        else:
            options[-1] += letter
    return call[1], [option.strip() for option in options if option]


def _kind(factor: str, kind: Any) -> str:
    if not isinstance(kind, str):
        return as_text(kind)
    known = _CLASSES | (_ESTIMATORS if "estimator" in factor else _LEVELS.get(factor, {}))
    if all(part in known for part in kind.split("+")):
        return " + ".join(known[part] for part in kind.split("+"))
    if factor == "population" and re.fullmatch(r"mv-[\d.]+", kind):
        return f"Normal, ρ = {kind[3:]}"
    if factor in ("population", "stop", "exposure") and re.fullmatch("([A-Z][a-z]+)+", kind):
        return re.sub("(?<=.)(?=[A-Z])", " ", kind).capitalize()
    return as_text(kind)


def _option(option: str) -> str:
    name, equals, value = option.partition("=")
    name = _OPTIONS.get(name) or name.replace("_", " ")
    value = _METHODS.get(value) or re.sub(r"\.0$", "", value)
    return as_text(f"{name} = {value}" if equals else name)
