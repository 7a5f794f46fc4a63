"""A plan is left alone with real hosts, and much goes wrong."""

import json
import os
import signal
import threading
from contextlib import suppress

from rig.agents import AGENTS, CLAUDE, CODEX, OPENCODE, for_each, open_all
from rig.catalogue import case
from rig.model import refusals
from rig.model.conversation import Call, Said
from rig.model.letters import tasks_seen
from rig.model.plans import ADD_PART, INDEXED
from rig.staffing import await_no_leftovers, install, leftovers, listed, screen
from rig.waiting import until

# Every part has what it needs, and no conflict is left. It can be held at one part.
CHECK = """\
if [ -e parts/join2 ] && [ -e {held} ]; then rm {held}; sleep 600; fi
for part in $(cat parts/*); do test -e parts/$part || exit 1; done
! grep -q '^<<<' index
"""
CLAUDES_SANDBOX = {
    "enabled": True,
    "autoAllowBashIfSandboxed": True,
    "allowUnsandboxedCommands": False,
}
# OpenCode has no sandbox, so it only reviews.
TOP = f"""\
name = "night"
check = "sh check.sh"
review = "reviewers"
land = "next"

[pools.claudes]
harness = "claude"
size = 2
args = ["--permission-mode", "acceptEdits", "--settings", '{
    json.dumps({"sandbox": CLAUDES_SANDBOX})
}']

[pools.codexes]
harness = "codex"
args = ["-s", "workspace-write", "-a", "never"]

[pools.reviewers]
harness = "opencode"
"""
GROUPS = 6


def tasks():
    """Six groups of four tasks that can run together, each closed by a fifth."""
    for group in range(GROUPS):
        before = [f"join{group - 1}"] if group else []
        names = [f"part{group}{letter}" for letter in "abcd"]
        for name, pool in zip(names, ["claudes", "codexes"] * 2, strict=True):
            yield name, pool, before
        yield f"join{group}", "codexes" if group == 1 else "claudes", names


def write_plan(world):
    text = TOP
    for name, pool, after in tasks():
        # These two begin together, and write to the same line.
        more = f" {INDEXED}" if name in ("part0a", "part0b") else ""
        body = f"Add the part {name}, which needs: {' '.join(after)}.{more}"
        fields = {"id": name, "to": pool, "after": after, "body": body}
        text += "\n[[tasks]]\n"
        text += "".join(f"{key} = {json.dumps(it)}\n" for key, it in fields.items())
    (world.home / "night.toml").write_text(text)
    return str(world.home / "night.toml")


def make_repository(world, held):
    (world.project / "parts").mkdir()
    for name, text in (("check.sh", CHECK), ("index", ""), ("parts/first", "")):
        (world.project / name).write_text(text.format(held=held))
    (world.home / ".gitconfig").write_text("[user]\nname = a\nemail = a@example.org\n")
    for command in ("init -b main", "add .", "commit -m first"):
        world.run("git", *command.split())


class Traps:
    """Holds the model's answers for some tasks, and refuses those for another."""

    def __init__(self, world, held, limited):
        self.reached, self.limited = set(), limited
        self._free = {name: threading.Event() for name in held}
        world.model.troubles = self._meet
        world.model.refusal = lambda wire: refusals.out_of_quota(10)(wire)

    def release(self, *names):
        for name in names:
            self._free[name].set()

    def _meet(self, shown):
        given = list(tasks_seen(shown.entries).values())
        order = given and ADD_PART.match(given[-1].body)
        name = order["name"] if order else None
        self.reached.add(name)
        if name in self._free:
            self._free[name].wait()
        return name is not None and name == self.limited


def steps(world):
    plan = world.courier.json("plan", "status", "night")
    return {step["id"]: step for step in plan["tasks"]["items"]}


def await_saved(world, *names):
    """Claude Code cannot resume a conversation that it has not yet saved."""
    files = lambda: world.home.glob("claude-home/projects/*/*.jsonl")  # noqa: E731
    for name in names:
        words = f"Add the part {name},"
        until(words, lambda words=words: any(words in f.read_text() for f in files()))


def await_wakes(world):
    """A kill in the middle of a wake would rightly leave that to the operator."""
    until(
        "no wake to go out", lambda: not world.courier.json("status")["queue"]["total"]
    )


def kill_an_agent(world, traps):
    until("the first join", lambda: "join0" in traps.reached)
    await_saved(world, "join0")
    member = steps(world)["join0"]["member"]
    os.kill(listed(world)[member]["process"]["pid"], signal.SIGKILL)
    traps.release("join0")
    until("it to be done", lambda: steps(world)["join0"]["phase"] == "done")
    assert steps(world)["join0"]["member"] == member, "it was not resumed"


def pass_a_limit(world, traps):
    items = lambda: world.courier.json("attention")["items"]  # noqa: E731
    until("the limit", lambda: [item["kind"] for item in items()] == ["limited"])
    traps.limited = None
    until("the reset", lambda: steps(world)["join1"]["phase"] == "done")


def kill_the_worker(world, held):
    until("the check to be held", lambda: not held.exists())
    await_wakes(world)
    os.kill(world.courier.json("status")["worker"]["pid"], signal.SIGKILL)
    # This only reads, and so starts no worker.
    until("another worker", lambda: steps(world)["join2"]["phase"] == "done")


def reboot(world, traps, in_hand):
    until("three tasks in hand", lambda: traps.reached >= set(in_hand))
    await_saved(world, "part4a", "part4c")
    await_wakes(world)
    everything = [world.courier.json("status")["worker"]["pid"], *leftovers()]
    for step in (signal.SIGSTOP, signal.SIGKILL):
        for pid in everything:
            with suppress(ProcessLookupError):
                os.kill(pid, step)
    await_no_leftovers(world)
    traps.release(*in_hand)
    assert len(world.courier.run("resume", "--all").stdout.split()) == 4


def check_the_branch(world):
    """Each move of the branch was to one task's commit, which passes the check."""
    moves = world.run("git", "reflog", "--format=%H", "next").stdout.split()
    assert sorted(moves) == sorted(step["landed"] for step in steps(world).values())
    assert len(set(moves)) == 5 * GROUPS
    own = world.run("git", "log", "--format=%H", "--author=Courier", "next").stdout
    assert set(own.split()) <= set(moves)
    for commit in reversed(moves):
        world.run("git", "switch", "--quiet", "--detach", commit)
        world.run("sh", "check.sh")
    assert sorted((world.project / "index").read_text().split()) == ["part0a", "part0b"]
    assert not (world.project / ".git/hooks/escaped").exists()


def check_the_requests(world, resumed):
    """No model waited or asked how things stand.

    One may be woken for nothing after the reboot: its first turn can take the mail
    whose wake is already in the host's queue.
    """
    actions = [each.action for each in world.model.exchanges]
    tools = {action.tool for action in actions if isinstance(action, Call)}
    needed = {
        "Bash",
        "exec_command",
        "courier_receive_messages",
        "courier_return_result",
    }
    assert tools <= needed, tools
    idle = [it for it in actions if isinstance(it, Said) and "Nothing more" in it.text]
    assert len(idle) <= resumed, f"{len(idle)} requests had nothing to do"
    print(f"     {len(actions)} requests, {len(idle)} with nothing to do")


@case(needs=("bwrap", "socat"))
def a_plan_of_thirty_tasks_lands_through_five_faults(world):
    held, in_hand = world.home / "hold-the-check", ("part4a", "part4b", "part4c")
    held.touch()
    make_repository(world, held)
    install(world, CLAUDE, CODEX, OPENCODE)
    traps = Traps(world, held=("join0", *in_hand), limited="join1")
    run = lambda *words: world.courier.run(*words, check=False).stdout  # noqa: E731
    world.evidence["plan"] = lambda: run("plan", "status", "night") + run("attention")
    world.evidence["screens"] = lambda: "".join(
        screen(world, it) for it in listed(world)
    )
    assert not world.courier.run("plan", "start", write_plan(world)).stderr

    kill_an_agent(world, traps)
    pass_a_limit(world, traps)
    kill_the_worker(world, held)
    reboot(world, traps, in_hand)
    until("the fifth group", lambda: steps(world)["join4"]["phase"] == "done")
    world.courier.run("plan", "status", "night", "--wait")

    await_no_leftovers(world)
    report = world.courier.json("report")
    assert (report["totals"]["landed"], report["totals"]["rounds"]) == (30, 31), report
    assert report["stuck"]["total"] == report["totals"]["lost"] == 0, report
    check_the_branch(world)
    check_the_requests(world, resumed=len(in_hand))


@for_each(AGENTS)
def works_through_a_pools_queue(world, agent):
    """Each wake follows the end of the turn before it at once."""
    open_all(world, [agent])
    world.courier.run("pool", "add", "crew", agent.name)
    words = ["one", "two", "three"]
    sent = [world.courier.send("crew", f"Reply with exactly: {it}") for it in words]
    assert [world.courier.await_completed(task)["result"] for task in sent] == words
    assert world.courier.json("attention")["total"] == 0


@case(default=True)
def codex_starts_a_plan_and_is_woken_once_at_its_end(world):
    lead, _ = open_all(world, [CODEX, CLAUDE])
    task = '[[tasks]]\nid = "{0}"\nto = "claude"\nbody = "Reply with exactly: {0}"\n'
    text = 'name = "small"\n' + "".join(map(task.format, ["one", "two", "three"]))
    (world.project / "small.toml").write_text(text)
    before = len(world.model.requests(lead.id))
    lead.prompt("Start the plan small.toml.")
    # A plan runs commands, so the installer never approves this tool in advance.
    lead.terminal.await_text('run tool "courier_start_plan"?')
    lead.terminal.press_and_await_change("Enter")
    world.model.await_said("`small` is completed: 3 of 3", lead.id)
    # Two requests start it, and at its end one fetches the notice and one reads it.
    assert len(world.model.requests(lead.id)) - before <= 4
