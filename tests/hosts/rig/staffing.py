"""Using and checking the agents that Courier has started."""

from pathlib import Path

from .waiting import until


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
    """The processes that were started under a keeper, and the keepers."""

    def is_left(process):
        try:
            words = (process / "cmdline").read_bytes().split(b"\0")
            marked = b"COURIER_KEEPER=" in (process / "environ").read_bytes()
        except OSError:
            return None
        return (marked or b"keep" in words) and words

    return list(filter(None, map(is_left, Path("/proc").glob("[0-9]*"))))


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
