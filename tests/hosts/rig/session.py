"""An open session of any host."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass

from .terminal import Terminal
from .waiting import until


@dataclass(frozen=True)
class Session:
    harness: str
    id: str
    prompt: Callable[[str], None]
    terminal: Terminal | None = None


def greet(world, harness, prompt, terminal=None):
    """Take a new session through a first turn, after which its host has announced it.

    A host does not hold a turn back for an MCP server that is still starting, so
    this repeats until the model is offered Courier's tools.
    """

    def greeted():
        word = f"hello-{secrets.token_hex(4)}"
        prompt(f"Say {word}.")
        exchange = world.model.await_said(word)
        return "courier_receive_messages" in exchange.shown.tools and exchange

    exchange = until(f"{harness} to offer Courier's tools", greeted)
    return Session(harness, exchange.session, prompt, terminal)
