"""Time seqclust beside its peers and print Markdown tables. docs/benchmarks.md says what to install.

python scripts/benchmark.py                  every section
python scripts/benchmark.py exact            one section
python scripts/benchmark.py exact.startup    one group of rows, here `measure_startup`
"""

import importlib
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import MissingDependencyError, describe_machine

SECTIONS = sorted(
    path.stem
    for path in Path(__file__).with_name("benchmarks").glob("[a-z]*.py")
    if path.stem not in ("harness", "datasets", "generated")
)


def main(requested_names: list[str]) -> None:
    print(describe_machine())
    for name in requested_names or SECTIONS:
        section, _, group_name = name.partition(".")
        module = importlib.import_module(f"benchmarks.{section}")
        header = getattr(module, "HEADER", ("Job", "seqclust", "Peers", "Result", "Target", "Met"))
        print(f"\n## {module.__doc__}\n\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
        for group in module.GROUPS:
            if group_name in ("", group.__name__.removeprefix("measure_")):
                try:
                    with tempfile.TemporaryDirectory() as directory:
                        for row in group(Path(directory)):
                            print(row, flush=True)
                except MissingDependencyError as error:
                    print(f"| {group.__name__} | skipped: {error} | | | | |")


if __name__ == "__main__":
    main(sys.argv[1:])
