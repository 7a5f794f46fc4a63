"""A new user follows the README to a first task and a first plan."""

import re
import shlex

from rig.catalogue import case
from rig.checks import assert_fields
from rig.hosts.claude import Claude
from rig.hosts.codex import Codex
from rig.manual import blocks, follow, section
from rig.session import Session, greet
from rig.terminal import Terminal, is_at_shell
from rig.waiting import until
from rig.world import World

REVIEW = "No fault in src/upload.rs"


@case()
def readme_is_followed(world: World) -> None:
    first_task = section("README", "A first task")
    (_, start), from_a_shell = blocks(first_task)
    # The rig stands in for the first command, and packaging/check runs it.
    _, setup, run = (shlex.split(line, comments=True) for line in start.splitlines())
    claude, _ = Claude(world), Codex(world)

    terminal = Terminal(world, *setup)
    terminal.await_text("Write these?")
    terminal.submit("y")
    terminal.await_text("Left for you to do")
    terminal.start(*run)
    reviewer, lead = _accept_hooks(world, terminal), claude.open_terminal()

    (prompt,) = re.findall(r"^> (.+)", first_task, re.MULTILINE)
    lead.prompt(prompt)
    world.model.await_said(f"The result is: {REVIEW}", lead.id)
    assert_fields(
        world.courier.only_message(),
        sender_session_id=lead.id,
        sender_identity="verified",
        session_id=reviewer.id,
        receiver_identity="verified",
    )

    printed = follow(world, from_a_shell)
    assert re.search(r"^ok +result ", printed, re.MULTILINE), printed
    for words in (reviewer.id, lead.id, REVIEW, "Nothing needs you"):
        assert words in printed, printed

    follow(world, *blocks(section("README", "A first plan")))
    assert world.courier.json("plan", "status", "review")["state"] == "completed"

    console = Terminal(world, "courier")
    console.await_text("5 completed")
    console.press("q")
    until("the console to quit", lambda: is_at_shell(console.screen()))


def _accept_hooks(world: World, terminal: Terminal) -> Session:
    terminal.await_text("Hooks need review")
    terminal.press("Down")
    terminal.await_text("› 2. Trust all and continue")
    terminal.press("Enter")
    terminal.await_text("? for shortcuts")
    return greet(world, "codex", terminal.submit, terminal)
