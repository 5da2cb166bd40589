"""Whether an answer can be defended: declines, near-copies and evidence, in one run.

    python benchmarks/trust.py FOLDER [--models FOLDER]

FOLDER is as for real_sets.py, whose --keep fills the folder of models. Prints Markdown tables.
"""

import argparse
from pathlib import Path

import copies
import declines
import evidence

from shapeclf._util.parallel import single_threaded

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--models", type=Path)
    given = parser.parse_args()
    with single_threaded():
        declines.print_tables(declines.measure(given.folder))
        print()
        copies.print_copies(given.folder)
        print()
        evidence.print_deletions(given.folder, given.models)
