"""The command line: choose cases, provision, run each in its sandbox, count."""

import argparse
import sys
import time

from . import catalogue, provision
from .sandbox import Sandbox


def main():
    chosen = _choose(catalogue.cases())
    try:
        sandbox = Sandbox(needs={name for case in chosen for name in case.needs})
        hosts = provision.hosts(catalogue.host_pins())
        binary = provision.binary()
    except provision.Missing as missing:
        print(f"error: {missing}", file=sys.stderr)
        print(f"0 passed, {len(chosen)} failed")
        return 1

    failed = []
    for case in chosen:
        started = time.monotonic()
        passed = sandbox.run(case.name, hosts, binary)
        seconds = time.monotonic() - started
        print(f"{'ok  ' if passed else 'FAIL'} {case.name} ({seconds:.0f} s)")
        sys.stdout.flush()
        if not passed:
            failed.append(case.name)
    if failed:
        print(f"failed: {' '.join(failed)}")
    print(f"{len(chosen) - len(failed)} passed, {len(failed)} failed")
    return 1 if failed else 0


def _choose(cases):
    parser = argparse.ArgumentParser(
        description="Run Courier against real coding agents and a scripted model.\n"
        "With no argument, run one round trip for each host.",
        epilog="cases:\n" + "\n".join(f"  {name}" for name in cases),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--all", action="store_true", help="run every case")
    parser.add_argument("names", nargs="*", metavar="CASE", help="run these cases")
    options = parser.parse_args()
    for name in options.names:
        if name not in cases:
            parser.error(f"no case is named {name!r}; --help lists them")
    if options.names and not options.all:
        return [cases[name] for name in options.names]
    return [case for case in cases.values() if options.all or case.default]
