"""`courier approve` on sessions that their user has opened."""

from rig.agents import CLAUDE, CODEX, KIMI, OPENCODE, for_each
from rig.catalogue import case
from rig.hosts.kimi import Kimi
from rig.supervision import Watched
from rig.waiting import until


def ask_to_touch(watched, session, name):
    """Return the item, once it says what is asked for."""
    session.prompt(f"Ask to run `touch {name}; rm -rf absent`.")

    def found():
        items = watched.items()
        return next(
            (it for it in items if f"touch {name};" in it.get("asks", "")), None
        )

    return until(f"the request to touch {name}", found)


def deny_then_approve(world, watched, session):
    courier = world.courier
    denied = ask_to_touch(watched, session, "denied")
    courier.run("approve", denied["id"], "--deny")
    until("the turn to end", lambda: watched.session()["agent_state"] == "idle")

    granted = ask_to_touch(watched, session, "granted")
    assert courier.run("approve", denied["id"], check=False).returncode != 0
    assert "touch granted" in courier.run("approve", granted["id"]).stdout
    until("the approved command", (world.project / "granted").exists)
    until("the turn to end", lambda: watched.session()["agent_state"] == "idle")
    assert not (world.project / "denied").exists()


@for_each((CLAUDE, CODEX, OPENCODE))
def takes_a_verdict_and_keeps_its_own_dialog(world, agent):
    session = agent.open(world, install=("--approvals",))
    watched = Watched(world, agent)
    deny_then_approve(world, watched, session)

    # It asks again, since nothing was granted for good, and its user answers first.
    item = ask_to_touch(watched, session, "by-hand")
    session.terminal.await_text(agent.question)
    session.terminal.press_enter_until(lambda screen: agent.question not in screen)
    until("the command", (world.project / "by-hand").exists)
    assert world.courier.run("approve", item["id"], check=False).returncode != 0
    until("nothing to need the person", lambda: not watched.items())


@case()
def kimi_web_takes_a_verdict_and_tells_of_an_archived_session(world):
    kimi = Kimi(world)
    world.courier.install("--harness=kimi")
    web = kimi.start_web()
    session = web.open_session("careful", mode="manual")
    world.courier.bind("kimi", session)
    deny_then_approve(world, Watched(world, KIMI), session)
    web.archive(session)
    flags = lambda: world.courier.agent("kimi")["attention"]  # noqa: E731
    until("the flag", lambda: "bound_session_archived" in flags())
