"""Train a knowledge-tracing model on a log, and evaluate it on other students.

By default a fifth of the students are held out for the evaluation.
"""

import argparse
import dataclasses
from typing import Any

from ._files import add_log_reading, check_outputs, read_log


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments."""
    add = parser.add_argument
    add("log", help="a CSV, TSV, xlsx or three-line file of students' answers")
    add(
        "--model",
        action="append",
        metavar="NAME",
        help="logistic (the default), multilevel, bkt, dkt, dkvmn, dkvmn-f, blend, item-mean or "
        "share-right; repeat it to compare several",
    )
    add = parser.add_argument_group("evaluation").add_mutually_exclusive_group().add_argument
    add("--test", metavar="FILE", help="evaluate on this log of other students")
    add("--test-size", type=float, default=0.2, metavar="SHARE", help="the share held out")
    add("--folds", type=int, metavar="N", help="cross-validate")
    add("--load", metavar="FILE", help="evaluate a saved model on the whole log, without training")
    add = parser.add_argument_group("training").add_argument
    add("--update", action="store_true", help="with --load: learn from the log, and --save")
    add("--history", metavar="FILE", help="with --update: the earlier log, or none if all are new")
    add("--rng", "--seed", type=int, metavar="SEED", help="the seed (default 0)")
    add("--max-iter", type=int, metavar="N", help="the most epochs")
    add("--device", help="a torch device, such as cuda")
    add_log_reading(parser)
    add = parser.add_argument_group("output").add_argument
    add("--out", metavar="FILE", help="write the table of figures (.csv, .tsv, .xlsx or .tex)")
    add("--predictions", metavar="FILE", help="write the evaluated rows with their predictions")
    add("--save", metavar="FILE", help="write the trained model (.npz)")


def run(arguments: argparse.Namespace) -> None:
    """Train, evaluate and write."""
    import pandas as pd

    from .. import kt
    from ..io import write_table
    from ..kt.comparison import name_models
    from ..kt.splits import check_apart

    _check_options(arguments)
    arguments.rng = arguments.rng or 0
    if arguments.load:
        models = name_models(kt.load(arguments.load, device=arguments.device))
    else:
        named = name_models(arguments.model or "logistic")
        models = {name: _configured(model, arguments) for name, model in named.items()}
    if arguments.device and not any(hasattr(model, "device") for model in models.values()):
        raise ValueError("--device is for the deep models: leave it out")
    log = read_log(arguments.log, arguments)
    if arguments.update:
        (model,) = models.values()
        model.rng = arguments.rng
        history = None if arguments.history == "none" else read_log(arguments.history, arguments)
        model.update(log, history).save(arguments.save)
        print(f"The model has learned from {len(log):,} more answers, and is in {arguments.save}")
        return
    if arguments.folds is not None:
        table = kt.compare(log, models, folds=arguments.folds, rng=arguments.rng)
        print(f"Means over {arguments.folds} folds of {log['student'].nunique():,} students:")
    else:
        if arguments.load:
            train = test = log
        elif arguments.test:
            train, test = log, read_log(arguments.test, arguments)
            check_apart(train, test)
        else:
            train, test = kt.split(log, arguments.test_size, rng=arguments.rng)
        figures = {}
        for name, model in models.items():
            if not arguments.load:
                model.fit(train)
            if arguments.save:
                model.save(arguments.save)
            figures[name] = model.evaluate(test)
        table = pd.DataFrame(figures).T.rename_axis("model")
        if arguments.predictions:
            columns = {name: model.predict(test) for name, model in models.items()}
            rows = test.dropna(axis=1, how="all").assign(**columns)
            write_table(rows, arguments.predictions, index=False)
        print(f"On {len(test):,} answers of {test['student'].nunique():,} students:")
    print(table.reset_index().to_string(index=False, float_format="{:.4f}".format))
    if arguments.out:
        write_table(table, arguments.out)


def _check_options(arguments: argparse.Namespace) -> None:
    """Refuse, before any training, what would fail after it or overwrite an input."""
    from ..io.write import table_format

    if arguments.load and arguments.model:
        raise ValueError("--load brings its own model: leave out --model")
    if arguments.update != bool(arguments.history):
        raise ValueError("--update and --history go together; say --history none for new students")
    if arguments.update and not (arguments.load and arguments.save):
        raise ValueError("--update needs the model to --load, and a file to --save")
    if arguments.update and (arguments.out or arguments.predictions):
        raise ValueError("--update evaluates nothing: leave out --out and --predictions")
    if arguments.load and arguments.max_iter is not None:
        raise ValueError("--load brings its own settings: leave out --max-iter")
    if arguments.load and not arguments.update and arguments.rng is not None:
        raise ValueError("--load trains nothing: leave out --rng")
    if arguments.folds is not None and (arguments.save or arguments.predictions):
        raise ValueError("--folds trains many models: leave out --save and --predictions")
    if arguments.save and len(arguments.model or ()) > 1:
        raise ValueError("--save writes one model: name only one")
    for table in filter(None, (arguments.out, arguments.predictions)):
        table_format(table)
    inputs = (arguments.log, arguments.test, arguments.skills, arguments.load, arguments.history)
    check_outputs((arguments.out, arguments.predictions, arguments.save), inputs)


def _configured(model: Any, arguments: argparse.Namespace) -> Any:
    limit = model.max_iter if arguments.max_iter is None else arguments.max_iter
    return dataclasses.replace(model, rng=arguments.rng, max_iter=limit).to(arguments.device)
