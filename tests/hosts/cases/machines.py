"""Agents with a home, a mailbox and a worker each, joined by a real nats-server."""

from pathlib import Path

from rig.agents import CLAUDE, CODEX
from rig.catalogue import case
from rig.checks import DRAFT, Task, assert_answered, assert_fields, wakes
from rig.provision import ROOT
from rig.terminal import Terminal
from rig.waiting import until

# Read on import: a checkout under /tmp is out of sight once the case runs.
MANUAL = (ROOT / "docs/machines.md").read_text()


@case(default=True, needs=("nats-server",))
def codex_gives_a_task_to_claude_on_another_machine(world):
    """The person at Claude Code has a draft. The result wakes Codex."""
    build = world.another_machine("build")
    _join(build, world)
    receiver, sender = CLAUDE.open(build), CODEX.open(world)
    _offer(build, "claude", world)
    receiver.terminal.type(DRAFT)

    task = Task()
    sender.prompt(f'Send claude@build "{task.body}" and rest.')

    report = world.model.await_said("The result is:", sender.id)
    assert report.action.text == f"The result is: {task.answer}", report.action
    status = world.courier.only_message()
    assert_fields(status, state="completed", session_id="claude@build")
    assert_answered(build, status["id"], task, receiver, CLAUDE.route)
    assert_fields(build.courier.only_message(), sender_session_id="codex@laptop")
    assert DRAFT not in repr(build.model.history(receiver.id)), "the draft was sent"
    assert DRAFT in receiver.terminal.screen()


@case(needs=("nats-server",))
def the_console_follows_an_agent_on_a_machine_that_goes_away(world):
    build = world.another_machine("build")
    _join(world, build, hub="laptop", member="build")
    receiver = CLAUDE.open(build)
    _offer(build, "claude", world)
    console = Terminal(world, "courier")
    console.await_text("claude@build")
    console.await_text("idle")

    build.courier.stop_worker()
    task = Task()
    message = world.courier.send("claude@build", task.body)
    console.await_text("unknown")
    assert not wakes(build.model.history(receiver.id))

    build.courier.run("launch", "--app", "none")
    assert_fields(world.courier.await_completed(message), result=task.answer)
    console.await_text("idle")


@case(needs=("nats-server",))
def the_recipe_for_a_container_works(world):
    """The `courier` commands of docs/machines.md. A second home is the container."""
    recipe = MANUAL.split("CMD ")[1].split("&& exec sleep")[0]
    box = world.another_machine("box")
    CLAUDE.host(box)
    world.courier.run("hub", "start", "--name", "laptop", "--listen", "127.0.0.1")
    Path("/run/invitation").write_text(world.courier.run("hub", "invite", "box").stdout)
    box.run("sh", "-c", recipe)
    until("the offer", lambda: "coder@box" in world.courier.run("sessions").stdout)

    task = Task()
    sent = world.courier.run("send", "coder@box", task.body, "--wait")
    assert sent.stdout.strip() == task.answer, sent


def _join(keeper, other, hub="build", member="laptop"):
    keeper.courier.run("hub", "start", "--name", hub, "--listen", "127.0.0.1:4222")
    invitation = other.home / "invitation"
    invitation.write_text(keeper.courier.run("hub", "invite", member).stdout)
    other.courier.run("hub", "join", str(invitation))


def _offer(machine, alias, watcher):
    machine.courier.run("hub", "offer", alias)
    until("the offer", lambda: f"{alias}@" in watcher.courier.run("sessions").stdout)
