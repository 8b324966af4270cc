"""Compare several selection indices on a simulated bank.

Prints the table and saves a figure. The first run compiles the kernels.
"""

import argparse

from ._files import check_outputs

METHODS = ["tsallis", "gini", "mi", "pwkl", "dual_gini", "ipa", "fisher", "random"]
N_ITEMS = 250
SHOWN = ["pmr", "pmr_se", "amr", "rmse", "rmse_se", "chi2", "overlap"]


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments."""
    parser.add_argument("--n", type=int, default=10_000, help="examinees (default: %(default)s)")
    parser.add_argument(
        "--length", type=int, default=15, help="items a test (default: %(default)s)"
    )
    parser.add_argument("--rng", type=int, default=0, help="the seed (default: %(default)s)")
    parser.add_argument(
        "--out", default="psycat-demo.png", help="the figure (default: %(default)s)"
    )


def run(arguments: argparse.Namespace) -> None:
    """Run the comparison, print its table and save its figure."""
    check_outputs([arguments.out], [])
    print("Simulating; the first run compiles the kernels, and later runs are quicker.")
    from matplotlib.figure import Figure

    from .. import compare, plot, random_bank
    from .._util.storage import atomic_path

    bank = random_bank(n_attributes=5, n_items=N_ITEMS, model="gdina", irt="2pl", rng=arguments.rng)
    table = compare(
        bank, METHODS, arguments.n, length=arguments.length, rng=arguments.rng + 1, progress=False
    )
    title = (
        f"{arguments.n:,} examinees, each given {arguments.length} of {len(bank)} G-DINA items on "
        f"{len(bank.attributes)} attributes"
    )
    print(f"\n{title}\n\n{table[SHOWN].to_string(float_format='{:.3f}'.format)}\n")
    print("pmr, amr: share of patterns, and of attributes, that are right; rmse: error in ability;")
    print("chi2, overlap: unevenness of the bank's use; _se: Monte Carlo standard error.")

    figure = Figure(figsize=(10, 3.4), layout="constrained")
    figure.suptitle(title)
    for ax, metric in zip(figure.subplots(1, 3, sharey=True), ["pmr", "rmse", "chi2"], strict=True):
        plot.comparison(table, metric, ax=ax)
    with atomic_path(arguments.out) as temporary:
        figure.savefig(temporary, dpi=120)
    print(f"\nSaved {arguments.out}")
