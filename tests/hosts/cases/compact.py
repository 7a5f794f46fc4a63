"""The compact contract: closing lines that do not count, ACKs, and long waits."""

import time

from rig.agents import AGENTS, CLAUDE, CODEX, GEMINI, KIMI, for_each
from rig.checks import Gate, Task, assert_fields
from rig.costs import Meter
from rig.model.conversation import Call, Said
from rig.model.mail import IN_CODE
from rig.waiting import until

# Longer than the host's own limit on a tool call, except for Claude Code's half hour
# and Gemini CLI's ten minutes.
LONG_WAIT_SECONDS = {agent.name: 310 if agent is CODEX else 100 for agent in AGENTS}


def _calls(world, session):
    history = world.model.history(session.id)
    return [entry.tool for entry in history if isinstance(entry, Call)]


@for_each(AGENTS)
def is_told_why_its_line_did_not_count(world, agent):
    target, task = agent.open(world), Task()
    message = world.courier.send(agent.name, f"{task.body}. {IN_CODE}.")

    assert_fields(world.courier.await_completed(message), result=task.answer)
    assert "because it was in a quotation" in repr(world.model.history(target.id))
    assert "courier_return_result" in _calls(world, target)


@for_each([agent for agent in AGENTS if agent is not GEMINI])
def has_no_line_count_once_its_user_has_spoken(world, agent):
    """On Gemini CLI a prompt waits for the turn's end, so it cannot happen there."""
    target = agent.open(world, *agent.permissive)
    (world.project / "gate.sh").write_text(Gate.SCRIPT)
    message = world.courier.send(agent.name, "Do this: Run `sh gate.sh`.")
    until("the tool to start", (world.project / "started").exists)
    world.courier.await_job(message, "submitted")

    target.terminal.type("Say private-word.")
    target.terminal.press_and_await_change("C-s" if agent is KIMI else "Enter")
    (world.project / "released").touch()

    said = world.model.await_said("private-word", target.id).action
    assert isinstance(said, Said) and said.text.endswith(f"COURIER_DONE {message}"), (
        said
    )
    result = world.courier.await_completed(message)["result"]
    assert "gate passed" in result and "private-word" not in result, result
    assert "the user spoke in it" in repr(world.model.history(target.id))


@for_each(AGENTS)
def acknowledges_when_asked(world, agent):
    target, task = agent.open(world), Task()
    message = world.courier.send(agent.name, task.body, "--ack")

    status = world.courier.await_completed(message)
    assert status["acknowledged_at"] and status["result"] == task.answer, status
    assert "courier_acknowledge_message" in _calls(world, target)


@for_each((CLAUDE, CODEX))
def keeps_the_full_contract_without_the_flag(world, agent):
    target, task = agent.open(world, is_compact=False), Task()
    meter = Meter(world, target.id)
    message = world.courier.send(agent.name, task.body)

    assert_fields(world.courier.await_completed(message), result=task.answer)
    world.courier.await_rest(agent.name)
    print(f"{agent.name} without --compact: {meter.read([task.body, task.answer])}")
    assert _calls(world, target)[-2:] == [
        "courier_acknowledge_message",
        "courier_return_result",
    ]
    assert "COURIER_DONE" not in repr(world.model.history(target.id))


@for_each(AGENTS)
def waits_long_in_one_call(world, agent):
    sender, task, courier = agent.open(world), Task(), world.courier
    courier.run("join", "script")
    sender.prompt(f'Send script "{task.body}" and wait.')
    until("the wait", lambda: "courier_wait_for_receipt" in _calls(world, sender))

    # Only time can show that nothing cuts the wait short.
    time.sleep(LONG_WAIT_SECONDS[agent.name])
    (message,) = courier.json("inbox", "--as", "script")
    courier.run("reply", message["id"], task.answer, "--as", "script")
    world.model.await_said(f"The result is: {task.answer}", sender.id)
    assert _calls(world, sender).count("courier_wait_for_receipt") == 1
