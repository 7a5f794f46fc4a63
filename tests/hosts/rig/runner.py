"""The command line: choose cases, provision, run each in its sandbox, count."""

import argparse
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from fnmatch import filter as matching

from . import catalogue, provision
from .sandbox import Sandbox


def main():
    chosen, jobs = _choose(catalogue.cases())
    try:
        sandbox = Sandbox(needs={name for case in chosen for name in case.needs})
        hosts = provision.hosts(catalogue.host_pins())
        binary = provision.binary()
    except provision.Missing as missing:
        print(f"error: {missing}", file=sys.stderr)
        print(f"0 passed, {len(chosen)} failed")
        return 1

    def run(case):
        started = time.monotonic()
        passed, output = sandbox.run(case.name, hosts, binary)
        seconds = time.monotonic() - started
        verdict = f"{'ok  ' if passed else 'FAIL'} {case.name} ({seconds:.0f} s)"
        print(f"{output}{verdict}\n", end="", flush=True)
        return passed

    with ThreadPoolExecutor(jobs) as pool:
        results = zip(chosen, pool.map(run, chosen), strict=True)
        failed = [case.name for case, passed in results if not passed]
    if failed:
        print(f"failed: {' '.join(failed)}")
    print(f"{len(chosen) - len(failed)} passed, {len(failed)} failed")
    return 1 if failed else 0


def _choose(cases):
    parser = argparse.ArgumentParser(
        description="Run Courier against real coding agents and a scripted model.\n"
        "With no argument, run the default cases.",
        epilog="cases:\n" + "\n".join(f"  {name}" for name in cases),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--all", action="store_true", help="run every case")
    parser.add_argument("--jobs", type=int, default=2, help="cases at a time (2)")
    parser.add_argument("names", nargs="*", metavar="CASE", help="a name or a glob")
    options = parser.parse_args()
    if options.jobs < 1:
        parser.error("--jobs must be at least 1")
    for pattern in options.names:
        if not matching(cases, pattern):
            parser.error(f"no case is named {pattern!r}; --help lists them")
    named = [name for pattern in options.names for name in matching(cases, pattern)]
    default = [name for name, case in cases.items() if case.default]
    names = cases if options.all else dict.fromkeys(named or default)
    return [cases[name] for name in names], options.jobs
