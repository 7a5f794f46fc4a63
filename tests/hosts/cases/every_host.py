"""What must hold on every host, each in its own terminal interface."""

import itertools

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
from rig.checks import (
    DRAFT,
    Gate,
    Task,
    assert_answered,
    assert_fields,
    leave_a_task_open,
    send_and_rest,
    wakes,
)
from rig.model.conversation import Call, Said
from rig.model.letters import is_notice
from rig.terminal import is_at_shell
from rig.waiting import until


@for_each(AGENTS)
def wakes_from_idle(world, agent):
    target, task = agent.open(world), Task()
    message = world.courier.send(agent.name, task.body)
    assert_answered(world, message, task, target, agent.route)


@for_each(AGENTS, default=(CLAUDE, GEMINI, KIMI, OPENCODE))
def keeps_a_draft(world, agent):
    target, task = agent.open(world), Task()
    target.terminal.type(DRAFT)
    message = world.courier.send(agent.name, task.body)

    if agent.route == "tmux":
        world.courier.await_hold(message, "draft")
        screen = target.terminal.screen()
        assert DRAFT in screen and "COURIER_WAKE" not in screen, screen
        target.terminal.press("C-u")
    assert_answered(world, message, task, target, agent.route)
    assert DRAFT not in repr(world.model.history(target.id)), "the draft was sent"
    if agent.route != "tmux":
        target.terminal.await_text(DRAFT)


@for_each([agent for agent in AGENTS if agent is not PI], default=(GEMINI, KIMI))
def leaves_an_approval_unanswered(world, agent):
    target, task = agent.open(world), Task()
    target.prompt("Ask to run `touch approved; rm -rf absent`.")
    target.terminal.await_text(agent.question)

    message = world.courier.send(agent.name, task.body)
    job = world.courier.await_job(message, "held", "submitted")
    assert job["reason"] in ("dialog", None), job
    world.courier.await_activity(agent.name, "approval_requested")
    assert agent.question in target.terminal.screen()
    assert not (world.project / "approved").exists()
    assert_fields(world.courier.status(message), state="queued")

    # Claude Code ignores keys for a moment after its dialog opens.
    target.terminal.press_enter_until(lambda screen: agent.question not in screen)
    until("the approved command to run", (world.project / "approved").exists)
    assert_fields(world.courier.await_completed(message), result=task.answer)


@for_each([agent for agent in AGENTS if agent is not CODEX])
def finishes_its_tool_first(world, agent):
    target, task = agent.open(world, *agent.permissive), Task()
    gate = Gate(world, target)

    message = world.courier.send(agent.name, task.body)
    world.courier.await_job(message, "held", "submitted")
    world.courier.await_activity(agent.name, "running")
    assert_fields(world.courier.status(message), state="queued")
    gate.release()

    assert_fields(world.courier.await_completed(message), result=task.answer)
    history = world.model.history(target.id)
    (tool,) = (e for e in history if isinstance(e, Call) and "gate.sh" in repr(e))
    assert "gate passed" in tool.output, tool
    assert len(wakes(history)) <= 1, history


@for_each(AGENTS)
def is_not_woken_after_an_interrupt(world, agent):
    target, task = agent.open(world, *agent.permissive), Task()
    Gate(world, target)
    agent.interrupt(target.terminal)
    world.courier.await_activity(agent.name, "idle", "stop_observed")

    message = world.courier.send(agent.name, task.body)
    world.courier.await_hold(message, "interrupted")
    assert not wakes(world.model.history(target.id))

    target.prompt("Say go-on.")
    assert_fields(world.courier.await_completed(message), result=task.answer)


@for_each(AGENTS)
def is_not_woken_after_an_early_interrupt(world, agent):
    """The model has not begun to answer, so the conversation shows no trace."""
    target, task = agent.open(world), Task()
    world.model.answering.clear()
    target.prompt("Say never.")
    until("the request", lambda: "never" in repr(world.model.history(target.id)[-1]))
    agent.interrupt(target.terminal)
    world.courier.await_activity(agent.name, "idle", "stop_observed")
    world.model.answering.set()

    message = world.courier.send(agent.name, task.body)
    job = world.courier.await_job(message, "held", "submitted")
    # A host may put the prompt back into the composer.
    assert job["reason"] in ("interrupted", "draft"), job
    assert not wakes(world.model.history(target.id))


@for_each(AGENTS)
def is_not_woken_after_quitting(world, agent):
    target, task = agent.open(world), Task()
    target.terminal.command(agent.quit, is_at_shell)
    requests = world.model.requests(target.id)

    message = world.courier.send(agent.name, task.body)
    job = world.courier.await_job(message, "held", "submitted")
    assert_fields(job, reason="session_offline")
    assert "COURIER_WAKE" not in target.terminal.screen()
    assert world.model.requests(target.id) == requests

    target.terminal.start(*agent.resume, target.id)
    # These tell of a resumed session only once it is used.
    footers = {
        CODEX: "? for shortcuts",
        OPENCODE: "ctrl+p commands",
        KILO: "ctrl+p commands",
    }
    if footer := footers.get(agent):
        target.terminal.await_text(footer)
        target.prompt("Say back-again.")
    assert_fields(world.courier.await_completed(message), result=task.answer)
    assert len(wakes(world.model.history(target.id))) <= 1


@for_each(AGENTS)
def is_woken_by_a_result(world, agent):
    sender, task, courier = agent.open(world), Task(), world.courier
    message = send_and_rest(world, agent.name, sender, task)
    assert_fields(
        courier.status(message),
        sender_session_id=sender.id,
        sender_identity="verified",
    )

    courier.run("ack", message, "--as", "script")
    courier.run("reply", message, task.answer, "--as", "script")
    world.model.await_said(f"The result is: {task.answer}", sender.id)
    assert len(wakes(world.model.history(sender.id))) == 1


@for_each(AGENTS)
def is_reminded_once(world, agent):
    """It stops twice with the task open. Then its sender is told, and it is left be."""
    target, task, courier = agent.open(world), Task(), world.courier
    courier.configure("[policy]\ntmux_wake = true\n[dispatch]\nstall_seconds = 3\n")
    message = courier.send(agent.name, f"Answer in your own chat: {task.body}")

    until("the stall", lambda: courier.status(message)["dispatch_queue"]["stalled"])
    courier.await_activity(agent.name, "idle")
    history = world.model.history(target.id)
    reminders = [entry for entry in history if "is still open" in repr(entry)]
    assert len([each for each in reminders if not isinstance(each, Said)]) == 1, history
    assert_fields(courier.status(message), state="delivered", result=None)


# Qwen Code finds the scripted model's summary no shorter, and keeps the conversation.
@for_each([agent for agent in AGENTS if agent is not QWEN])
def hears_of_its_task_after_a_compaction(world, agent):
    target, courier = agent.open(world), world.courier
    _, message = leave_a_task_open(world, agent.name, target, Task())

    def revision():
        return courier.agent(agent.name)["last_hook"]["revision"]

    before = revision()
    target.terminal.command(agent.compact, lambda _: revision() > before)
    courier.await_activity(agent.name, "idle")
    earlier = len(world.model.exchanges)
    target.prompt("Say go-on.")

    world.model.await_said("go-on", target.id)
    entries = world.model.exchanges[earlier].shown.entries
    turn = itertools.takewhile(lambda e: not isinstance(e, Said), reversed(entries))
    notices = [entry.text for entry in turn if is_notice(entry)]
    assert any(message in text for text in notices), entries
    assert "may have begun" in repr(world.model.history(target.id))
