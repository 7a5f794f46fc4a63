"""Work is checked, reviewed and landed with no lead and no person; clashes are told."""

import json
import shlex

from rig.agents import (
    AGENTS,
    CLAUDE,
    CODEX,
    GEMINI,
    KILO,
    KIMI,
    OPENCODE,
    PI,
    QWEN,
    for_each,
)
from rig.catalogue import case
from rig.checks import assert_fields
from rig.model.gates import WRITE_ADDER

CHECK = (
    'sum=$(sh add.sh 2 3); test "$sum" = 5 || { echo "expected 5, got $sum"; false; }'
)
# With these a host edits files and runs commands without asking.
UNASKED = {
    CLAUDE: ("--allowedTools", "Bash,Write"),
    CODEX: CODEX.permissive,
    GEMINI: GEMINI.permissive,
    KIMI: ("--yolo",),
    OPENCODE: (),
    KILO: (),
    PI: (),
    QWEN: QWEN.permissive,
}


def make_repository(world):
    (world.project / "check.sh").write_text(CHECK)
    (world.home / ".gitconfig").write_text("[user]\nname = a\nemail = a@example.org\n")
    for command in ("init -b main", "add check.sh", "commit -m check"):
        world.run("git", *command.split())


def open_pair(world, author, reviewer):
    hosts = [agent.host(world) for agent in (author, reviewer)]
    world.courier.configure("[policy]\ntmux_wake = true\n")
    world.courier.install(f"--harness={author.name}", f"--harness={reviewer.name}")
    for agent, host in zip((author, reviewer), hosts, strict=True):
        if agent is CODEX:
            host.trust_hooks()
        world.courier.bind(agent.name, host.open_terminal(*UNASKED[agent]))
        world.courier.await_rest(agent.name)


@case(default=True)
def claude_writes_codex_reviews_and_it_lands(world):
    _land(world, CLAUDE, CODEX)


@case()
def codex_writes_claude_reviews_and_it_lands(world):
    _land(world, CODEX, CLAUDE)


@case()
def gemini_writes_opencode_reviews_and_it_lands(world):
    _land(world, GEMINI, OPENCODE)


@case()
def kimi_writes_gemini_reviews_and_it_lands(world):
    _land(world, KIMI, GEMINI)


def _land(world, author, reviewer):
    make_repository(world)
    open_pair(world, author, reviewer)
    gates = ("--check", "sh check.sh", "--review", reviewer.name, "--land", "next")
    status = world.courier.await_completed(
        world.courier.send(author.name, WRITE_ADDER, *gates)
    )

    first, second, third = status["rounds"]
    assert_fields(first["check"], outcome="failed", tail="expected 5, got -1")
    assert_fields(second["review"], verdict="reject", reviewer=reviewer.name)
    assert_fields(third["review"], verdict="accept")
    assert_fields(third["merged_check"], outcome="passed")
    assert world.run("git", "rev-parse", "next").stdout.strip() == status["landed"]
    assert world.run("git", "show", "next:add.sh").stdout == "echo $(($1 + $2))\n"
    assert world.courier.json("attention")["total"] == 0


@case()
def claude_is_checked_in_the_worktree_that_it_has_entered(world):
    make_repository(world)
    CLAUDE.open(world, "--allowedTools", "Bash,EnterWorktree")
    body = "Do this: In a worktree, run `echo echo 5 > add.sh`."
    task = world.courier.send("claude", body, "--check", "sh check.sh", "--rounds", "1")

    world.courier.await_completed(task)
    assert not (world.project / "add.sh").exists()
    assert "+echo 5" in world.courier.run("diff", task).stdout


@for_each(AGENTS)
def is_told_once_that_another_has_edited_its_file(world, agent):
    """The other session is a fixture: only its hook runs."""
    session, file = agent.open(world, *UNASKED[agent]), world.project / "notes.txt"
    other = {"session_id": "other", "hook_event_name": "PostToolUse", "cwd": "/"}
    edit = {**other, "tool_name": "Write", "tool_input": {"file_path": str(file)}}
    hook = f"echo {shlex.quote(json.dumps(edit))} | courier hook --harness zcode"
    world.run("sh", "-c", hook)

    session.prompt(f"Write the file {file}.")
    said = world.model.await_said("Written.", session.id)
    # Kimi drops what a hook prints after a tool call.
    assert ("has also edited" in repr(said.shown)) == (agent is not KIMI), said
    world.courier.await_rest(agent.name)
    session.prompt("Say again.")
    world.model.await_said("again", session.id)
    assert repr(world.model.history(session.id)).count("has also edited") == 1
    assert "has also edited" in world.run("sh", "-c", hook).stdout
