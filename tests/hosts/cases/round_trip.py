"""One agent hands a task to an idle session of another and reads the result."""

from rig.catalogue import case
from rig.checks import DRAFT, Task, assert_round_trip
from rig.hosts.codex import Codex
from rig.hosts.kimi import Kimi


@case(default=True)
def codex_to_kimi(world):
    """Of three Kimi sessions in one folder, only the one addressed wakes."""
    codex, web = _install(world)
    older, target, newer = map(web.open_session, ("older", "reviewer", "newer"))
    before = [world.model.requests(other.id) for other in (older, newer)]

    task = Task()
    codex.exec(task.order("kimi session titled reviewer"))

    assert_round_trip(world, task, "codex", target, "kimi_rest")
    assert [world.model.requests(other.id) for other in (older, newer)] == before


@case(default=True)
def kimi_to_codex(world):
    codex = _send_to_codex_terminal(world, route="codex_daemon")
    assert codex.has_daemon()


@case()
def kimi_to_codex_without_daemon(world):
    codex = _send_to_codex_terminal(world, "--no-daemon", route="codex_queue")
    assert not codex.has_daemon(), "the wake started a daemon"


@case()
def codex_sends_without_hooks(world):
    """Codex skips hooks that are not trusted; MCP alone is enough to send and wait."""
    codex, web = _install(world, trust_hooks=False)
    assert {hook["trustStatus"] for hook in codex.hooks()} == {"untrusted"}
    target = web.open_session("reviewer")

    task = Task()
    codex.exec(task.order("kimi session titled reviewer"))

    assert_round_trip(world, task, "codex", target, "kimi_rest")


def _install(world, trust_hooks=True):
    codex, kimi = Codex(world), Kimi(world)
    world.courier.install()
    if trust_hooks:
        codex.trust_hooks()
    return codex, kimi.start_web()


def _send_to_codex_terminal(world, *flags, route):
    """The person at the Codex terminal has a draft, which the wake must not touch."""
    codex, web = _install(world)
    target = codex.open_terminal(*flags)
    target.terminal.type(DRAFT)

    task = Task()
    web.open_session("lead").prompt(task.order(f"codex session in {world.project}"))

    assert_round_trip(world, task, "kimi", target, route)
    assert DRAFT not in repr(world.model.history(target.id)), "the draft was sent"
    target.terminal.await_text(f"\n› {DRAFT}\n")
    return codex
