"""What the protocol costs a model that does just what it is told, beside hcom.

Each case prints its figures. docs/performance.md has the method and the targets.
"""

import time
from dataclasses import replace

from rig.agents import AGENTS, CLAUDE, CODEX, COPILOT, QWEN, for_each
from rig.checks import Task, assert_fields, leave_a_task_open
from rig.costs import Meter
from rig.model.conversation import Said
from rig.model.mail import work
from rig.model.orders import numbered_tasks
from rig.peer import SCRIPT, Hcom
from rig.staffing import install, spawn
from rig.waiting import until

BESIDE_HCOM = tuple(replace(agent, needs=("hcom",)) for agent in (CLAUDE, CODEX))
TASKS = numbered_tasks(20)
RESULTS = [work(task) for task in TASKS]
# Many times the timers that `tokens_of_waiting` sets.
QUIET_SECONDS = 20


@for_each((*AGENTS, COPILOT), default=(CLAUDE, CODEX))
def tokens_of_a_task(world, agent):
    if agent is COPILOT:
        install(world, agent)
        spawn(world, agent, "--headless")
        world.courier.await_rest(agent.name)
        # Its requests name no session.
        session = None
    else:
        session = agent.open(world).id

    for which, most in (("first", 600), ("next", 300)):
        task, meter = Task(), Meter(world, session)
        status = world.courier.await_completed(
            world.courier.send(agent.name, task.body)
        )
        world.courier.await_rest(agent.name)
        cost = meter.read([task.body, task.answer])
        print(f"{agent.name}, the {which} task: {cost}")
        assert_fields(status, result=task.answer, acknowledged_at=None)
        assert cost.requests == (2 if agent in (CODEX, QWEN) else 1), cost
        assert 200 < cost.own <= most, cost


@for_each(BESIDE_HCOM)
def tokens_of_a_task_with_hcom(world, agent):
    hcom = Hcom(world, agent)
    for which in ("first", "next"):
        task, meter = Task(), Meter(world, hcom.session)
        hcom.send("request", task.body)
        until("the result", lambda task=task: hcom.has_stored(task.answer))
        _await_words(world, hcom.session, task.answer)
        hcom.await_rest()
        cost = meter.read([task.body, task.answer])
        print(f"{agent.name} with hcom, the {which} task: {cost}")


@for_each((CLAUDE, CODEX))
def tokens_of_a_lead(world, agent):
    lead, courier = agent.open(world), world.courier
    courier.run("join", SCRIPT)
    meter = Meter(world, lead.id)
    lead.prompt(f"Hand {len(TASKS)} tasks to {SCRIPT}.")
    world.model.await_said("Sent.", lead.id)
    courier.await_rest(agent.name)

    # Were the lead woken by each result, this pace would cost it the most.
    for _ in TASKS:
        message = courier.json("inbox", "--as", SCRIPT)[0]
        courier.run("reply", message["id"], work(message["body"]), "--as", SCRIPT)
        courier.await_rest(agent.name)
    said = world.model.await_said(RESULTS[-1], lead.id).action.text
    courier.await_rest(agent.name)

    cost = meter.read(TASKS + RESULTS, with_answers=False)
    print(f"{agent.name}, a lead of {len(TASKS)} tasks: {cost}")
    assert all(result in said for result in RESULTS), said
    assert cost.requests == (4 if agent is CODEX else 3), cost


@for_each(BESIDE_HCOM)
def tokens_of_a_lead_with_hcom_in_a_burst(world, agent):
    _lead_with_hcom(world, agent, is_burst=True)


@for_each(BESIDE_HCOM)
def tokens_of_a_lead_with_hcom_one_by_one(world, agent):
    _lead_with_hcom(world, agent, is_burst=False)


def _lead_with_hcom(world, agent, is_burst):
    hcom = Hcom(world, agent)
    meter = Meter(world, hcom.session)
    hcom.terminal.submit(f"Hand {len(TASKS)} tasks to {SCRIPT}.")
    world.model.await_said("Sent.", hcom.session)
    hcom.await_rest()
    assert all(map(hcom.has_stored, TASKS))

    for result in RESULTS:
        hcom.send("inform", result)
        if not is_burst or result == RESULTS[-1]:
            _await_words(world, hcom.session, result)
            hcom.await_rest()
    cost = meter.read(TASKS + RESULTS, with_answers=False)
    pace = "in a burst" if is_burst else "one by one"
    print(
        f"{agent.name} with hcom, a lead of {len(TASKS)} tasks, results {pace}: {cost}"
    )


def _await_words(world, session, text):
    """Wait until the model has ended a turn with `text` in its conversation."""

    def has_answered():
        history = world.model.history(session)
        return text in repr(history) and isinstance(history[-1], Said)

    until(f"the model's answer to {text!r}", has_answered)


@for_each(AGENTS)
def tokens_of_waiting(world, agent):
    """It holds a task, and rests until the one that it has sent on is done."""
    target, awaited, courier = agent.open(world), Task(), world.courier
    timers = "[dispatch]\nstall_seconds = 2\ngrace_seconds = 2\n"
    courier.configure(f"[policy]\ntmux_wake = true\n{timers}")
    sent, held = leave_a_task_open(world, agent.name, target, awaited)

    meter = Meter(world, target.id)
    # Only time can show that nothing happens.
    time.sleep(QUIET_SECONDS)
    cost = meter.read([])
    print(f"{agent.name}, {QUIET_SECONDS} s of waiting: {cost}")
    assert cost.requests == 0, cost

    courier.run("reply", sent, awaited.answer, "--as", SCRIPT)
    assert_fields(courier.await_completed(held), result=awaited.answer.upper())
