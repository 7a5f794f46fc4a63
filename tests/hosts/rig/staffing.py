"""Using and checking the agents that Courier has started."""

import json
from pathlib import Path

from .agents import CLAUDE, CODEX, COPILOT, KIMI
from .waiting import until

# Claude Code's default mode would ask its vendor about each tool, and Kimi Code
# ignores allow rules.
FLAGS = {
    CLAUDE: ("--permission-mode", "manual"),
    COPILOT: ("--allow-tool", "courier"),
    KIMI: ("--yolo",),
}


def install(world, *agents, flags=()):
    """Set the hosts up as their user would have, with `tmux_wake` off."""
    hosts = {agent: agent.host(world) for agent in agents}
    world.courier.install(*(f"--harness={agent.name}" for agent in agents), *flags)
    if CODEX in hosts:
        hosts[CODEX].trust_hooks()
    for agent in agents:
        world.evidence[f"screen of {agent.name}"] = lambda agent=agent: screen(
            world, agent.name
        )
    return hosts


def spawn(world, agent, *flags):
    name = ["--name", agent.name]
    host = ["--", *FLAGS.get(agent, ())]
    done = world.courier.run("spawn", agent.name, "--json", *name, *flags, *host)
    return json.loads(done.stdout)


def screen(world, alias):
    done = world.courier.run("screen", alias, check=False)
    return done.stdout + done.stderr


def await_screen(world, alias, text):
    until(f"{text!r} on the screen of {alias}", lambda: text in screen(world, alias))


def listed(world):
    return {agent["alias"]: agent for agent in world.courier.json("agents")}


def delegate(world, alias, word):
    message = world.courier.send(alias, f"Reply with exactly: {word}")
    status = world.courier.await_completed(message)
    assert word in status["result"], status
    return status


def leftovers():
    """The processes that were started under a keeper, and the keepers, by id."""

    def is_left(process):
        try:
            words = (process / "cmdline").read_bytes().split(b"\0")
            marked = b"COURIER_KEEPER=" in (process / "environ").read_bytes()
        except OSError:
            return None
        return (marked or b"keep" in words) and (int(process.name), words)

    return dict(filter(None, map(is_left, Path("/proc").glob("[0-9]*"))))


def await_no_leftovers(world):
    world.evidence["processes left"] = lambda: repr(leftovers())
    until("every started process to end", lambda: not leftovers())


def save_stop_restore(world, *aliases):
    sessions = {alias: world.courier.binding(alias) for alias in aliases}
    world.courier.run("layout", "save", "team")
    world.courier.run("stop", *aliases)
    await_no_leftovers(world)
    world.courier.run("layout", "restore", "team", "--in", "headless")
    for alias, before in sessions.items():
        status = delegate(world, alias, f"{alias}-again")
        assert status["session_id"] == before["session_id"], (status, before)
        assert listed(world)[alias]["session_id"] == before["session_id"]
