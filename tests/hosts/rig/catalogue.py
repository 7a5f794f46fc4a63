"""Finds cases and hosts by listing their folders, so that adding one is one file."""

import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Case:
    name: str
    run: Callable
    default: bool
    needs: tuple[str, ...]


def case(default=False, needs=()):
    """Make `function(world)` a case.

    A `default` case runs without `--all`. `needs` names programs that it requires
    on PATH beyond those that every case does.
    """

    def declare(function):
        return Case(function.__name__.replace("_", "-"), function, default, needs)

    return declare


def cases():
    values = (value for module in _modules("cases") for value in vars(module).values())
    # A function that is declared for several hosts becomes a tuple of cases.
    groups = (value if isinstance(value, tuple) else (value,) for value in values)
    found = (each for group in groups for each in group if isinstance(each, Case))
    return {each.name: each for each in found}


def host_pins():
    """Each host's `PIN`, and the `PINS` that a fixture is built from."""
    modules = list(_modules("rig.hosts"))
    pins = [module.PIN for module in modules if hasattr(module, "PIN")]
    return pins + [pin for module in modules for pin in getattr(module, "PINS", ())]


def _modules(package):
    for found in pkgutil.iter_modules(importlib.import_module(package).__path__):
        yield importlib.import_module(f"{package}.{found.name}")
