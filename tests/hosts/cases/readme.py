"""A new user follows the README's "Set up your agents", with Claude Code and Codex."""

import re
import shlex

from rig.catalogue import case
from rig.checks import assert_fields
from rig.hosts.claude import Claude
from rig.hosts.codex import Codex
from rig.provision import ROOT
from rig.session import Session, greet
from rig.terminal import Terminal, is_at_shell
from rig.waiting import until
from rig.world import World

# Read on import: a checkout under /tmp is out of sight once the case runs.
README = (ROOT / "README.md").read_text()
REVIEW = "No fault in src/upload.rs"


@case()
def readme_is_followed(world: World) -> None:
    section = README.partition("\n## Set up your agents\n")[2].partition("\n## ")[0]
    preview, install, sessions, bind, doctor, send, attention, console = _commands(
        section
    )
    claude, _ = Claude(world), Codex(world)

    before = _files(world)
    world.run(*preview)
    assert _files(world) == before, "the preview wrote something"
    world.run(*install)
    reviewer, lead = _open_codex_and_accept_hooks(world), claude.open_terminal()

    listed = world.run(*sessions).stdout
    assert reviewer.id in listed and lead.id in listed, listed
    # The one word that the user has to change.
    at = bind.index("--session") + 1
    bind[at] = reviewer.id[: len(bind[at])]
    assert reviewer.id in world.run(*bind).stdout
    report = world.run(*doctor).stdout
    assert re.search(r"^ok +result ", report, re.MULTILINE), report
    assert world.run(*send).stdout.strip() == REVIEW
    assert "Nothing needs you" in world.run(*attention).stdout

    terminal = Terminal(world, *console)
    terminal.await_text("2 completed")
    terminal.press("q")
    until("the console to quit", lambda: is_at_shell(terminal.screen()))

    (prompt,) = re.findall(r'leave it to an agent: "(.+?)"', section)
    lead.prompt(prompt)
    world.model.await_said(f"The result is: {REVIEW}", lead.id)
    newest = world.courier.json("list")["items"][0]
    assert_fields(
        world.courier.status(newest["id"]),
        sender_session_id=lead.id,
        sender_identity="verified",
        session_id=reviewer.id,
        receiver_identity="verified",
    )


def _commands(section: str) -> list[list[str]]:
    """Each `courier` line of the code blocks. The rig stands in for `cargo install`."""
    blocks = re.findall(r"^```sh\n(.*?)^```", section, re.MULTILINE | re.DOTALL)
    lines = (shlex.split(line, comments=True) for line in "".join(blocks).splitlines())
    return [words for words in lines if words[:1] == ["courier"]]


def _files(world: World) -> dict[str, bytes]:
    files = (path for path in world.home.rglob("*") if path.is_file())
    return {str(path): path.read_bytes() for path in files}


def _open_codex_and_accept_hooks(world: World) -> Session:
    terminal = Terminal(world, "codex")
    terminal.await_text("Hooks need review")
    terminal.press("Down")
    terminal.await_text("› 2. Trust all and continue")
    terminal.press("Enter")
    terminal.await_text("? for shortcuts")
    return greet(world, "codex", terminal.submit, terminal)
