"""Each host in each situation: the state that Courier shows, and the item it raises."""

import json
import os
import signal
from contextlib import suppress

from rig.agents import (
    AGENTS,
    CLAUDE,
    CODEX,
    COPILOT,
    GEMINI,
    KILO,
    KIMI,
    OPENCODE,
    PI,
    QWEN,
    for_each,
)
from rig.catalogue import case
from rig.checks import Task, wakes
from rig.model import refusals
from rig.staffing import await_no_leftovers, await_screen, leftovers, listed, screen
from rig.supervision import SENDER, Watched
from rig.waiting import until

HOSTS = (*AGENTS, COPILOT)
TAKE_AN_ANSWER_FROM_OUTSIDE = (CLAUDE, CODEX, OPENCODE, KILO)
HOUR = 3600


@for_each(HOSTS)
def state_working_then_idle(world, agent):
    watched = Watched.spawned(world, agent)
    task = watched.give_and_hold(Task().body)
    watched.await_state("working", "in_turn")
    assert not watched.items()
    world.model.answering.set()
    watched.await_done(task)
    watched.await_state("idle", "at_rest")

    # The scripted model reports one token each way for each request.
    requests = len(world.model.exchanges)
    used = lambda record: (record["usage"] or {}).get("output_tokens")  # noqa: E731
    until(f"{requests} tokens", lambda: used(watched.session()) == requests)
    assert used(world.courier.status(task)) == 1
    assert watched.session()["model"]


@for_each([agent for agent in HOSTS if agent is not PI], default=(CLAUDE,))
def state_permission(world, agent):
    watched = Watched.spawned(world, agent)
    task = watched.give("Do this: Ask to run `touch approved; rm -rf absent`.")
    await_screen(world, agent.name, agent.question)
    watched.await_state("blocked", "approval")
    item = watched.await_only_item("approval", task)
    watched.await_sender_told_once(task, "permission")
    assert not (world.project / "approved").exists()

    if agent in TAKE_AN_ANSWER_FROM_OUTSIDE:
        assert "touch approved; rm -rf absent" in watched.items()[0]["asks"]
        world.courier.run("approve", item["id"])
    else:
        assert item["command"] == f"courier attach {agent.name}", item
        assert world.courier.run("approve", item["id"], check=False).returncode == 1
        world.courier.run("type", agent.name, "--key", "enter")
    watched.await_done(task)
    assert (world.project / "approved").exists()


# Codex offers its model no tool for a question, unless it is in plan mode.
@for_each((CLAUDE, COPILOT, GEMINI, KIMI, OPENCODE, KILO, QWEN))
def state_question(world, agent):
    watched = Watched.spawned(world, agent)
    task = watched.give("Do this: Ask me which colour.")
    await_screen(world, agent.name, "Blue")
    watched.await_state("blocked", "question")
    item = watched.await_only_item("question", task)
    assert item["command"] == f"courier attach {agent.name}", item


@case()
def codex_state_question(world):
    watched = Watched.spawned(world, CODEX)
    world.courier.run("type", "codex", "/plan")
    await_screen(world, "codex", "Plan mode")
    task = watched.give("Do this: Ask me which colour.")
    await_screen(world, "codex", "Blue")
    watched.await_state("blocked", "question")
    watched.await_only_item("question", task)


def meet(world, watched, refusal):
    world.model.refusal = refusal
    task = watched.give(Task().body)
    until("the refusal", lambda: world.model.refused)
    return task


@for_each(HOSTS)
def state_429(world, agent):
    watched = Watched.spawned(world, agent)
    task = meet(world, watched, refusals.out_of_quota(2 * HOUR))
    detail = watched.await_state("limited", "usage_limit")
    watched.await_only_item("limited", task)
    watched.await_sender_told_once(task, "usage limit")
    if agent in (CODEX, OPENCODE, KILO):
        detail = until("the reset", lambda: watched.session()["agent_state_detail"])
        assert abs(detail["resets_at"] - detail["since"] - 2 * HOUR) < 120, detail

    refused = world.model.refused
    world.courier.await_hold(world.courier.send(agent.name, Task().body), "limited")
    assert world.model.refused == refused, "it was woken or reminded"


@case()
def codex_is_woken_once_at_its_reset(world):
    watched = Watched.spawned(world, CODEX)
    task = meet(world, watched, refusals.out_of_quota(15))
    watched.await_state("limited", "usage_limit")
    world.model.refusal = None
    watched.await_done(task)
    assert len(wakes(world.model.exchanges[-1].shown.entries)) == 2


@for_each(HOSTS)
def state_500(world, agent):
    if agent is GEMINI:
        # Otherwise it never gives up, which is the next case.
        settings = {"ui": {"errorVerbosity": "full"}, "general": {"maxAttempts": 2}}
        (world.project / ".gemini").mkdir()
        (world.project / ".gemini" / "settings.json").write_text(json.dumps(settings))
    watched = Watched.spawned(world, agent)
    task = meet(world, watched, refusals.server_error)
    if agent is QWEN:
        # It tries seven times, over more than a minute.
        until("most of its tries", lambda: world.model.refused >= 5)
    watched.await_state("idle", "api_error")
    watched.await_only_item("failed", task)
    world.model.refusal = None
    if agent is GEMINI:
        world.courier.run("type", "gemini", "--key", "enter")  # "Keep trying"
    else:
        world.courier.run("retry", task)
    watched.await_done(task)


@case()
def gemini_state_500_retried_without_end(world):
    watched = Watched.spawned(world, GEMINI, patience=2)
    task = meet(world, watched, refusals.server_error)
    watched.await_state("working", "quiet_turn")
    watched.await_only_item("stalled", task)
    world.model.refusal = None
    watched.await_done(task)


@for_each(HOSTS)
def state_esc(world, agent):
    watched = Watched.spawned(world, agent)
    task = watched.give_and_hold(Task().body)
    watched.press_escape()
    watched.await_state("idle", "interrupted")
    item = watched.await_only_item("stalled", task)
    assert "interrupted" in item["detail"], item
    world.model.answering.set()
    if agent is COPILOT:
        # It puts an unanswered prompt back into the composer, where it is a draft.
        world.courier.run("type", agent.name, "--key", "ctrl-u")
        until("no draft", lambda: "COURIER_WAKE" not in screen(world, agent.name))
    world.courier.run("retry", task)
    watched.await_done(task)


def await_saved(world, agent, task):
    """Claude Code cannot resume a conversation that it has not yet saved."""
    if agent is CLAUDE:
        saved = lambda: world.home.glob("claude-home/projects/*/*.jsonl")  # noqa: E731
        until("the transcript", lambda: any(task in f.read_text() for f in saved()))


def resume_and_finish(world, watched, tasks, *which):
    session = watched.session()["session_id"]
    world.model.answering.set()
    world.courier.run("resume", *which)
    for task in tasks:
        assert world.courier.await_completed(task)["session_id"] == session
    watched.await_done(tasks[0])


@for_each(HOSTS)
def state_kill(world, agent):
    watched = Watched.spawned(world, agent)
    tasks = [watched.give_and_hold(Task().body)]
    tasks += [
        world.courier.send(agent.name, Task().body, "--as", SENDER, "--no-dispatch")
    ]
    await_saved(world, agent, tasks[0])
    os.kill(listed(world)[agent.name]["process"]["pid"], signal.SIGKILL)
    until("the end", lambda: "ended by a signal" in screen(world, agent.name))
    # Gemini CLI's own child outlives the kill for long enough to say goodbye.
    watched.await_state("gone", "host_ended", "closed")
    item = watched.await_only_item("gone", tasks[0])
    assert item["command"] == f"courier resume {agent.name}", item
    resume_and_finish(world, watched, tasks, agent.name)


@for_each(HOSTS)
def state_reboot(world, agent):
    """The worker, the keeper and the host end at once, with no word."""
    watched = Watched.spawned(world, agent)
    task = watched.give_and_hold(Task().body)
    await_saved(world, agent, task)
    everything = [world.courier.json("status")["worker"]["pid"], *leftovers()]
    for step in (signal.SIGSTOP, signal.SIGKILL):
        for pid in everything:
            with suppress(ProcessLookupError):
                os.kill(pid, step)
    await_no_leftovers(world)
    watched.await_state("gone", "host_ended")
    watched.await_only_item("gone", task)
    assert not world.courier.json("status")["worker"]["running"]
    resume_and_finish(world, watched, [task], "--all")
