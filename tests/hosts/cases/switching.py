"""A started agent stays reachable, whatever its user does with its conversation."""

import os

from rig.agents import CLAUDE, CODEX, COPILOT, KIMI, OPENCODE, for_each
from rig.catalogue import case
from rig.checks import Task, assert_answered, assert_fields, wakes
from rig.hosts.codex import Codex
from rig.model.letters import is_notice
from rig.staffing import await_screen, delegate, install, screen, spawn
from rig.supervision import Watched
from rig.terminal import Terminal
from rig.waiting import until

# The commands that put another conversation on screen, and the sign that each ran.
SWITCHES = {
    CLAUDE: {"/branch": "(Branch)"},
    CODEX: {"/fork": "Fork created", "/new": None, "/clear": None},
    COPILOT: {"/new": None},
    KIMI: {"/new": "Started a new session"},
    OPENCODE: {"/new": None},
}


def _say(world, alias, word):
    world.courier.run("type", alias, f"Say {word}.")
    world.model.await_said(word)
    until("its rest", lambda: world.courier.agent(alias)["agent_state"] == "idle")


def _switch(world, alias, command, words):
    """With no `words`, the command has run once the last answer has left the screen."""
    _say(world, alias, marker := f"before-{command[1:]}")
    await_screen(world, alias, marker)
    world.courier.run("type", alias, command)
    shown = lambda: screen(world, alias)  # noqa: E731
    until(command, lambda: words in shown() if words else marker not in shown())


@for_each(SWITCHES)
def alias_follows_its_terminal(world, agent):
    alias, courier = Watched.spawned(world, agent).alias, world.courier
    for command, words in SWITCHES[agent].items():
        before = courier.binding(alias)
        _switch(world, alias, command, words)
        _say(world, alias, f"after-{command[1:]}")

        after = courier.binding(alias)
        assert after["revision"] == before["revision"] + 1, (before, after)
        status = delegate(world, alias, word := f"task-{command[1:]}")
        assert_fields(status, session_id=after["session_id"])
        await_screen(world, alias, word)


@case()
def codex_is_not_woken_out_of_sight(world):
    """`/new` fires no hook, so the alias has not moved yet."""
    alias = Watched.spawned(world, CODEX).alias
    _switch(world, alias, "/new", None)
    # The screen is cleared first. It names the model again once the new thread exists.
    await_screen(world, alias, "scripted default")

    job = world.courier.await_hold(
        world.courier.send(alias, Task().body), "unknown_screen"
    )
    assert "shows a new conversation" in job["last_error"], job
    assert not any(wakes(each.shown.entries) for each in world.model.exchanges)


@case()
def opencode_announces_a_wake_out_of_sight(world):
    alias = Watched.spawned(world, OPENCODE).alias
    _switch(world, alias, "/new", None)
    world.courier.send(alias, Task().body)
    await_screen(world, alias, "Courier has woken")


@case()
def opencode_finishes_its_task_out_of_sight(world):
    """The alias moves at once, and the session that is still at work stays open."""
    watched, courier = Watched.spawned(world, OPENCODE, patience=120), world.courier
    alias = watched.alias
    task = watched.give_and_hold(Task().body)
    await_screen(world, alias, "Say ready.")
    courier.run("type", alias, "/new")
    until("the new screen", lambda: "Say ready." not in screen(world, alias))
    courier.run("type", alias, "Say elsewhere.")
    until("the alias to move", lambda: courier.binding(alias)["revision"] == 2)

    assert courier.status(task)["dispatch_queue"]["stalled"] is None
    world.model.answering.set()
    watched.await_done(task)


@case()
def kimi_fork_leaves_the_alias_where_it_is(world):
    alias = Watched.spawned(world, KIMI).alias
    before = world.courier.binding(alias)
    world.courier.run("type", alias, "/fork")
    peers = lambda: world.courier.json("sessions")["peers"]  # noqa: E731
    until("the fork", lambda: any(not peer["online"] for peer in peers()))
    assert delegate(world, alias, "still-here")["session_id"] == before["session_id"]


@case()
def claude_stays_reachable_beside_a_printed_run(world):
    target, task, courier = CLAUDE.open(world), Task(), world.courier
    waiting = courier.send("claude", "Reply with exactly: later", "--no-dispatch")
    printed = world.run("claude", "-p", "--resume", target.id, "Say beside.")
    assert "beside" in printed.stdout, printed
    assert not any(map(is_notice, world.model.history(target.id)))
    assert_fields(courier.status(waiting), state="queued")

    courier.run("cancel", waiting)
    assert_answered(
        world, courier.send("claude", task.body), task, target, CLAUDE.route
    )


@case()
def claude_under_run_outlasts_ctrl_z(world):
    install(world, CLAUDE)
    command = ["run", "claude", "--name=claude", "--", "--permission-mode", "manual"]
    terminal = Terminal(world, "courier", *command)
    terminal.await_text("❯")
    terminal.press("C-z")
    terminal.type("Say awake.")
    terminal.press_enter_until(lambda _: world.model.exchanges)
    world.model.await_said("awake")


@case()
def claude_is_restored_without_its_first_arguments_or_its_variable(world):
    install(world, CLAUDE)
    session = "11111111-1111-4111-8111-111111111111"
    first = ["--permission-mode", "manual", "--session-id", session, "Say once-only."]
    world.courier.run("spawn", "claude", "--headless", "--name=claude", "--", *first)
    world.model.await_said("once-only")
    delegate(world, "claude", "first")
    world.courier.run("layout", "save")
    world.courier.run("stop", "claude")

    del world.env["CLAUDE_CONFIG_DIR"]
    world.courier.run("layout", "restore")
    assert delegate(world, "claude", "second")["session_id"] == session
    assert repr(world.model.history(session)).count("Say once-only.") == 1


@case()
def codex_is_woken_with_its_queue_elsewhere(world):
    codex, task = Codex(world), Task()
    world.env["CODEX_SQLITE_HOME"] = str(world.home / "databases")
    os.mkdir(world.env["CODEX_SQLITE_HOME"])
    world.courier.install("--harness=codex")
    codex.trust_hooks()
    target = codex.open_terminal("--no-daemon")
    world.courier.bind("codex", target)
    assert_answered(
        world, world.courier.send("codex", task.body), task, target, "codex_queue"
    )


@case(needs=COPILOT.needs)
def copilot_hears_of_its_task_after_a_compaction(world):
    install(world, COPILOT)
    spawn(world, COPILOT, "--headless")
    world.courier.run("join", "script")
    world.courier.send(
        "copilot", f"Ask script this, and shout the answer: {Task().body}"
    )
    world.model.await_said("Passed on.")
    world.courier.await_rest("copilot")

    world.courier.run("type", "copilot", "/compact")
    await_screen(world, "copilot", "checkpoint")
    _say(world, "copilot", "go-on")
    assert "may have begun" in repr(world.model.exchanges[-1].shown.entries)
