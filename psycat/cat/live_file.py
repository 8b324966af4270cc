"""The stored form of a live test: a head with its bank and design, and then its state.

The head is the same for every test of a programme, so it is read once and then known by its text.
"""

import dataclasses
import json
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._util.checks import check_count
from .._util.labels import label_key
from .._util.settings import from_data, to_data
from .._util.storage import add_header, check_header, reading
from ..models.bank import ItemBank
from .constraints.content import feasibility_check, leniently
from .engine import Design
from .exposure import SympsonHetter
from .field_trial import check_places
from .lineage import VERSION_1_ADVICE, difference, is_version_1_bank, item_keys, landmarks
from .marking import ANSWERED, NOT_DISPLAYED, Entry
from .transcript import EMPTY, Transcript, read_state

KIND, VERSION = "test", 2
HEADS_KEPT = 16  # with each bank
_STATE = ', "state": '

Functions = tuple[Callable[..., Any], ...]


class Head(NamedTuple):
    """What the tests of one programme share, on today's bank."""

    design: Design
    trial: tuple[int, ...] = ()
    text: str = ""  # as it is to be stored; written when first needed
    revised: bool = False  # whether the bank differs from that of the stored test
    strain: str = ""  # why the stored design can no longer be kept whole


def write_head(bank: ItemBank, settings: Any, trial: tuple[int, ...]) -> str:
    """Return the JSON text of a test up to its state."""
    content = {"bank": bank.fingerprint, "landmarks": bank.derived(landmarks)}
    document = add_header(content | {"design": settings, "trial": trial}, KIND, VERSION)
    return json.dumps(document, allow_nan=False)[:-1]


def with_text(head: Head) -> Head:
    """Return `head` with its `text`."""
    settings = {name: to_data(value) for name, value in head.design.settings().items()}
    return head._replace(text=write_head(head.design.bank, settings, head.trial))


def write(head: Head, state: str) -> str:
    """Return the JSON text of a test."""
    return f"{head.text}{_STATE}{state}}}"


def read(
    text: str, source: object, bank: ItemBank, functions: Functions, recalibrated: bool
) -> tuple[Head, Transcript, Any]:
    """Return the head of the test stored as `text`, any turns known, and the rest of its state."""
    start, marker, rest = text.rpartition(_STATE)
    heads, key = bank.derived(_no_heads), (start, tuple(map(id, functions)), recalibrated)
    if marker and (known := heads.get(key)):
        head, rest = known[0], rest.rstrip().removesuffix("}")
        with reading(source):  # a revised bank scores every turn again
            return head, *((EMPTY, json.loads(rest)) if head.revised else read_state(bank, rest))
    with reading(source):
        document = json.loads(text)
    document = check_header(document, KIND, VERSION, source)
    revised, why = document.get("bank") != bank.fingerprint, ""
    with reading(source):
        if document["version"] == 1:
            why = "" if is_version_1_bank(document.get("bank"), bank) else VERSION_1_ADVICE
            document, revised = document if why else _from_version_1(document, bank), True
        elif revised:
            why = difference(document["landmarks"], bank, recalibrated)
    if why:
        raise ValueError(f"{source} was begun with a different bank: {why}")
    with reading(source):
        design, strain = _revive(bank, from_data(document["design"], functions))
        trial = check_places(document["trial"], design.length)
        head = Head(design, trial, write_head(bank, document["design"], trial), revised, strain)
        state = document["state"]
    if marker and list(document)[-1] == "state":  # a database may have reordered the fields
        for old in list(heads)[: 1 - HEADS_KEPT]:
            heads.pop(old, None)
        heads[key] = head, functions  # which keeps their ids from being used again
    return head, EMPTY, state


def _no_heads(bank: ItemBank) -> dict[Any, tuple[Head, Functions]]:
    return {}


def _revive(bank: ItemBank, settings: dict[str, Any]) -> tuple[Design, str]:
    """Return a stored design on today's `bank`, and what keeps it from holding whole, if any."""
    exposure, constraints = settings.pop("exposure", None), settings.pop("constraints", None)
    if isinstance(exposure, SympsonHetter) and exposure.pass_rates:
        rates = {label_key(item): rate for item, rate in exposure.pass_rates.items()}
        always = np.ones_like(next(iter(rates.values())), float).tolist()  # perhaps by ability
        rates = {key: rates.get(key, always) for key in bank.derived(item_keys)}
        exposure = dataclasses.replace(exposure, pass_rates=rates)
    if constraints is not None:
        enemies = [
            entry if isinstance(entry, str) else [item for item in entry if item in bank]
            for entry in constraints.enemies
        ]
        constraints = dataclasses.replace(constraints, enemies=enemies)
    try:
        return Design(bank, exposure=exposure, constraints=constraints, **settings), ""
    except ValueError as error:
        strain = str(error)
    # A new test would be refused; one that is under way goes on, as near to its design as it can.
    settings["min_length"] = min(settings.get("min_length", 1), len(bank))
    design = Design(bank, **settings)
    if exposure is not None:
        exposure.check(bank, design.length)
        design.exposure = exposure
    if constraints is not None:
        design.constraints = leniently(constraints)
        design.feasibility = feasibility_check(
            bank, design.constraints, design.length, design.min_length, design.stop, exposure
        )
    return design, strain


def _from_version_1(document: dict[str, Any], bank: ItemBank) -> dict[str, Any]:
    keys = bank.derived(item_keys)

    def key(position: Any) -> str:
        return keys[check_count(position, "an item's position", 0, len(keys) - 1)]

    def entry(position: Any, correct: Any) -> Entry:
        if correct is None:
            return Entry(key(position), NOT_DISPLAYED)
        return Entry(key(position), ANSWERED, check_count(correct, "an answer", 0, 1), correct)

    pending = document["pending"]
    state = {
        "seed": document["seed"],
        "number": document["number"],
        "ticket": None,
        "turns": [entry(*turn) for turn in document["turns"]],
        "pending": None if pending is None else [key(pending), False, None],
        "undone": [key(position) for position in document["shown"]],
        "end_reason": document["end_reason"],
    }
    return {"design": document["design"], "trial": (), "state": state}
