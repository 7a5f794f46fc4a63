"""What must hold on every host, each in its own terminal interface."""

from rig.agents import AGENTS, CLAUDE, GEMINI, KIMI, OPENCODE, for_each
from rig.checks import DRAFT, Gate, Task, assert_answered, assert_fields, wakes
from rig.model.conversation import Call
from rig.waiting import until


@for_each(AGENTS, default=(CLAUDE, GEMINI, OPENCODE))
def wakes_from_idle(world, agent):
    target, task = agent.open(world), Task()
    message = world.courier.send(agent.name, task.body)
    assert_answered(world, message, task, target, agent.route)


@for_each(AGENTS)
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


@for_each(AGENTS)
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

    target.terminal.press("Enter")
    until("the approved command to run", (world.project / "approved").exists)
    assert_fields(world.courier.await_completed(message), result=task.answer)


@for_each((CLAUDE, GEMINI, KIMI, OPENCODE))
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
    for key in agent.interrupt:
        target.terminal.press_and_await_change(key)
    world.courier.await_activity(agent.name, "idle", "stop_observed")

    message = world.courier.send(agent.name, task.body)
    world.courier.await_hold(message, "interrupted")
    assert not wakes(world.model.history(target.id))

    target.prompt("Say go-on.")
    assert_fields(world.courier.await_completed(message), result=task.answer)
