"""The ``psycat`` command.

Each module here is one subcommand. Its docstring is the help text, ``configure(parser)`` declares
the arguments and ``run(arguments)`` does the work. Heavy imports wait until ``run``.
"""

import argparse
import importlib
import pkgutil
import sys
import warnings
from collections.abc import Sequence
from io import TextIOWrapper
from typing import Any

from .. import __version__


def build_parser() -> argparse.ArgumentParser:
    """Return the parser of every subcommand."""
    parser = argparse.ArgumentParser(prog="psycat", description="Psychometrics from the shell.")
    parser.add_argument("--version", action="version", version=f"psycat {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for found in pkgutil.iter_modules(__path__):
        if not found.name.startswith("_"):
            module = importlib.import_module(f"{__name__}.{found.name}")
            text = module.__doc__ or ""
            command = commands.add_parser(found.name, help=text.split("\n")[0], description=text)
            module.configure(command)
            command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run a subcommand and return its exit status; a user's mistake is reported in one line."""
    _print_any_name()
    arguments = build_parser().parse_args(argv)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            return int(arguments.run(arguments) or 0)
    except (ValueError, OSError, ModuleNotFoundError) as error:
        _report("error", error)
        return 1
    except KeyboardInterrupt:
        print("psycat: interrupted", file=sys.stderr)
        return 130


def _print_any_name() -> None:
    """Write UTF-8 to a file or pipe, where Windows would choose a code page without most names."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, TextIOWrapper):
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    _report("warning", message)


def _report(kind: str, message: object) -> None:
    print(f"psycat: {kind}: {' '.join(str(message).splitlines())}", file=sys.stderr)
