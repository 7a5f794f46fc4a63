"""Agents with no terminal, under Courier's driver for the Agent Client Protocol."""

import os
import signal

from rig.agents import GEMINI, KILO, KIMI, OPENCODE, QWEN, Agent, for_each
from rig.catalogue import case
from rig.checks import Task, assert_fields
from rig.hosts import others
from rig.staffing import await_no_leftovers, await_screen, delegate, listed, screen
from rig.supervision import SENDER, Watched
from rig.waiting import until

GOOSE = Agent("goose", others.goose, "acp", "", (), (), needs=("goose",))
CLINE = Agent("cline", others.cline, "acp", "", (), (), needs=("cline",))
SPEAKERS = (GOOSE, CLINE, GEMINI, KILO, KIMI, OPENCODE, QWEN)
TELL_TOKENS = (GOOSE, GEMINI, KILO, OPENCODE)


def start(world, agent):
    agent.host(world)
    # goose takes its server from the driver. A host's own hooks must stay silent.
    if agent is not GOOSE:
        world.courier.install(f"--harness={agent.name}")
    world.evidence["screen"] = lambda: screen(world, agent.name)
    done = world.courier.run("spawn", agent.name, "--acp", "--name", agent.name)
    assert not done.stderr, done.stderr
    return Watched(world, agent)


def await_approval(watched):
    return until(
        "an approval",
        lambda: [it for it in watched.items() if it["kind"] == "approval"],
    )[0]


def approving(world, what, condition):
    """Some agents ask before each call of Courier's own tools."""

    def holds():
        for item in world.courier.json("attention")["items"]:
            if item["kind"] == "approval":
                world.courier.run("approve", item["id"], check=False)
        return condition()

    return until(what, holds)


@for_each(SPEAKERS, default=(GEMINI,))
def acp_works_and_asks(world, agent):
    watched, courier = start(world, agent), world.courier
    status = delegate(world, agent.name, "first")
    assert_fields(status["dispatch_queue"], route="acp")
    assert status["harness"] == ("acp" if agent in (GOOSE, CLINE) else agent.name)
    watched.await_state("idle", "at_rest")
    assert len(world.model.exchanges) == 1, "a task took more than one request"
    assert bool(watched.session()["usage"]) == (agent in TELL_TOKENS), watched.session()

    for flags, file in ((["--deny"], "denied"), ([], "approved")):
        courier.run("type", agent.name, f"Ask to run `touch {file}; rm -rf absent`.")
        item = await_approval(watched)
        assert f"touch {file}; rm -rf absent" in item["asks"], item
        watched.await_state("blocked", "approval")
        assert not (world.project / file).exists()
        courier.run("approve", item["id"], *flags)
        until("the turn's end", lambda: watched.session()["agent_state"] == "idle")
        assert (world.project / file).exists() == (file == "approved")


@for_each(SPEAKERS)
def acp_sends_as_itself(world, agent):
    watched, task, courier = start(world, agent), Task(), world.courier
    courier.run("type", agent.name, f'Send {SENDER} "{task.body}" and rest.')
    message = approving(
        world, "the task", lambda: courier.json("inbox", "--as", SENDER)
    )[0]["id"]
    own = watched.session()["session_id"]
    assert_fields(
        courier.status(message), sender_session_id=own, sender_identity="verified"
    )
    world.model.await_said("Sent.")
    watched.await_state("idle", "at_rest")
    courier.run("reply", message, task.answer, "--as", SENDER)

    def said():
        return f"The result is: {task.answer}" in repr(world.model.exchanges[-1].action)

    approving(world, "the result to be read", said)


@for_each(SPEAKERS)
def acp_is_cancelled_killed_and_resumed(world, agent):
    watched, courier = start(world, agent), world.courier
    session = delegate(world, agent.name, "remember-me")["session_id"]
    watched.await_state("idle", "at_rest")
    world.model.answering.clear()
    task = watched.give(Task().body)
    until("the request", lambda: len(world.model.exchanges) == 2)
    queued = courier.send(agent.name, Task().body)
    courier.await_hold(queued, "busy")
    courier.run("type", agent.name, "cancel")
    await_screen(world, agent.name, "Cancelling")
    # goose looks for a cancellation only when its model answers.
    world.model.answering.set()
    watched.await_state("idle", "interrupted")
    courier.await_hold(queued, "interrupted")

    os.kill(listed(world)[agent.name]["process"]["pid"], signal.SIGKILL)
    await_screen(world, agent.name, "ended by a signal")
    await_no_leftovers(world)
    courier.run("resume", agent.name)

    def ends():
        both = map(courier.status, (task, queued))
        return {(status["state"], status["session_id"]) for status in both}

    approving(world, "both results", lambda: ends() == {("completed", session)})
    assert "remember-me" in repr(world.model.exchanges[-1].shown.entries)
    courier.run("stop", agent.name)
    await_no_leftovers(world)


@case(needs=("goose",))
def another_acp_agent_takes_a_few_lines(world):
    others.goose(world)
    world.courier.configure('[agents.bird]\nexecutable = "goose"\nacp_args = ["acp"]\n')
    world.evidence["screen"] = lambda: screen(world, "bird")
    world.courier.run("spawn", "bird", "--acp", "--name", "bird")
    status = delegate(world, "bird", "tweet")
    assert status["harness"] == "acp" and status["session_id"].startswith("bird:"), (
        status
    )


@case()
def an_adapter_keeps_the_harness_that_it_wraps(world):
    """OpenCode stands in for an adapter. Its plugin must report no second session."""
    OPENCODE.host(world)
    world.courier.install("--harness=opencode")
    table = 'executable = "opencode"\nacp_args = ["acp"]\nacp_wraps = "opencode"'
    world.courier.configure(f"[agents.adapter]\n{table}\n")
    world.courier.run("spawn", "adapter", "--acp", "--name", "adapter")
    assert delegate(world, "adapter", "wrapped")["dispatch_queue"]["route"] == "acp"
    assert [peer["harness"] for peer in world.courier.json("sessions")["peers"]] == [
        "opencode"
    ]
