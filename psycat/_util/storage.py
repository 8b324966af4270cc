"""Atomic writes, and the header that every stored format carries."""

import contextlib
import json
import os
import secrets
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

FilePath = str | os.PathLike[str]


class MissingArgument(ValueError):
    """A stored document is sound, but needs something from the caller."""


@contextlib.contextmanager
def atomic_path(path: FilePath) -> Iterator[Path]:
    """Yield a temporary path, with the same suffix, that replaces `path` if the block succeeds."""
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: the folder {target.parent} does not exist")
    temporary = target.with_name(f".{secrets.token_hex(4)}.{target.name}")
    try:
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        if target.exists():
            shutil.copymode(target, temporary)  # a private file stays private
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def add_header(content: Mapping[str, Any], kind: str, version: int) -> dict[str, Any]:
    """Return `content` marked as version `version` of the format ``psycat.<kind>``."""
    return {"format": f"psycat.{kind}", "version": version, **content}


def check_header(document: Any, kind: str, version: int, source: object) -> dict[str, Any]:
    """Return `document` if it is a ``psycat.<kind>`` no newer than `version`."""
    found = document.get("format") if isinstance(document, dict) else None
    if found != f"psycat.{kind}":
        raise ValueError(f"{source} is not a psycat {kind}" + (f" but a {found}" if found else ""))
    stored = document.get("version")
    if stored not in range(1, version + 1):
        raise ValueError(
            f"{source} has format version {stored!r}, and this psycat reads {kind} files up to "
            f"version {version}: upgrade psycat"
        )
    return dict(document)


def write_json(path: FilePath, document: Mapping[str, Any]) -> None:
    """Write `document` atomically, as standard JSON in UTF-8."""
    text = json.dumps(document, ensure_ascii=False, allow_nan=False, indent=1)
    with atomic_path(path) as temporary:
        temporary.write_text(text + "\n", encoding="utf-8")


def read_json(path: FilePath) -> Any:
    """Return the JSON document in the file `path`."""
    try:
        return json.loads(Path(path).expanduser().read_bytes())
    except ValueError as error:
        raise ValueError(f"{path} is not a JSON file, or is damaged: {error}") from None


@contextlib.contextmanager
def reading(source: object) -> Iterator[None]:
    """Report a missing or malformed field of a stored document as damage to `source`."""
    try:
        yield
    except MissingArgument:
        raise
    except KeyError as error:
        raise ValueError(f"{source} is damaged: it has no field {error}") from None
    except (AttributeError, IndexError, TypeError, ValueError) as error:
        raise ValueError(f"{source} is damaged: {error}") from None
