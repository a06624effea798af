"""Run the benchmarks, print their results, and save those of full runs in benchmarks/results/."""

import importlib
import sys
import traceback
from pathlib import Path

from benchmarks import common


def available() -> list[str]:
    modules = sorted(Path(__file__).parent.glob("[a-z]*.py"))
    return [path.stem for path in modules if "\ndef run(quick" in path.read_text()]


def main() -> None:
    known = available()
    options = common.parser(__doc__)
    options.prog = "python -m benchmarks"
    options.add_argument("names", nargs="*", help=f"any of {', '.join(known)} (default: all but the soak test)")
    arguments = options.parse_args()
    if unknown := set(arguments.names) - set(known):
        options.error(f"no benchmark named {', '.join(sorted(unknown))}; choose from {', '.join(known)}")
    failed = []
    for name in arguments.names or [name for name in known if not name.startswith("soak")]:
        try:
            common.record(name, importlib.import_module(f"benchmarks.{name}").run, arguments.quick)
        except Exception:  # The others' results are still wanted.
            traceback.print_exc()
            failed.append(name)
    if failed:
        sys.exit(f"did not finish: {', '.join(failed)}")


if __name__ == "__main__":
    main()
