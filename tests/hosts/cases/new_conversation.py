"""The user puts another conversation in the same terminal and process."""

import dataclasses

from rig.agents import CLAUDE, GEMINI, KIMI, for_each
from rig.catalogue import case
from rig.checks import Task, assert_fields, leave_a_task_open, wakes
from rig.model.generate import LABEL


@for_each((CLAUDE, GEMINI), default=(CLAUDE,))
def is_succeeded_after_clear(world, agent):
    old, awaited, courier = agent.open(world), Task(), world.courier
    sent, left = leave_a_task_open(world, agent.name, old, awaited)
    assert not courier.status(left)["dispatch_queue"]["stalled"]

    new = _clear(world, agent, old)
    assert courier.status(left)["dispatch_queue"]["stalled"]
    assert_fields(courier.status(left), state="delivered", session_id=old.id)

    courier.run("reply", sent, awaited.answer, "--as", "script")
    world.model.await_said(f"The result is: {awaited.answer}", new.id)
    task = Task()
    assert_fields(
        courier.await_completed(courier.send(agent.name, task.body)),
        result=task.answer,
        session_id=new.id,
        receiver_identity="verified",
    )


@case()
def kimi_new_session_gets_no_wake_of_the_old(world):
    old, courier = KIMI.open(world), world.courier
    old.terminal.command("/new", lambda screen: "Started a new session" in screen)

    _assert_offline(world, courier.send("kimi", Task().body), old.terminal)


@case()
def gemini_resumed_session_gets_no_wake_of_the_last(world):
    """`/resume` fires no hook, so only the next prompt tells of the change."""
    first, courier = GEMINI.open(world), world.courier
    second = _clear(world, GEMINI, first)
    second.prompt("Say second.")
    courier.await_rest("gemini")

    terminal = first.terminal
    terminal.command("/resume", lambda screen: "Chat Sessions (2 total)" in screen)
    terminal.press_and_await_change("Down")
    terminal.press("Enter")
    terminal.await_text("Type your message")
    first.prompt("Say first-again.")
    world.model.await_said("first-again")

    _assert_offline(world, courier.send("gemini", Task().body), terminal)
    assert not any(wakes(each.shown.entries) for each in world.model.exchanges)


def _clear(world, agent, old):
    """Return the new session, once the alias has moved to it."""
    courier, alias = world.courier, agent.name
    old.terminal.command("/clear", lambda _: courier.binding(alias)["revision"] == 2)
    new = dataclasses.replace(old, id=courier.binding(alias)["session_id"])
    assert new.id != old.id
    world.model.rename(LABEL, new.id)
    return new


def _assert_offline(world, message, terminal):
    job = world.courier.await_job(message, "held", "submitted")
    assert_fields(job, reason="session_offline")
    assert "COURIER_WAKE" not in terminal.screen()
