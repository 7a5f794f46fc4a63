"""Mail arrives while the target runs a tool, which must finish undisturbed."""

from rig.catalogue import case
from rig.checks import Gate, Task, assert_fields, assert_woken_once, wakes
from rig.hosts.codex import Codex
from rig.hosts.kimi import Kimi
from rig.model.conversation import Call
from rig.model.letters import is_notice


@case()
def busy_kimi_priority(world):
    _priority_joins_the_turn(world, _kimi(world))


@case()
def busy_kimi_no_priority(world):
    _other_mail_waits_for_the_turn(world, _kimi(world))


@case()
def busy_codex_priority(world):
    _priority_joins_the_turn(world, _codex(world))


@case()
def busy_codex_no_priority(world):
    _other_mail_waits_for_the_turn(world, _codex(world))


def _kimi(world):
    kimi = Kimi(world)
    world.courier.install()
    return kimi.start_web().open_session("busy")


def _codex(world):
    codex = Codex(world)
    world.courier.install()
    codex.trust_hooks()
    # Codex's sandbox for commands cannot always be nested inside the case's.
    return codex.open_terminal("--sandbox", "danger-full-access")


def _priority_joins_the_turn(world, target):
    status, rest_of_turn = _send_while_busy(world, target, [], ["submitted"])
    assert wakes(rest_of_turn), f"the wake missed the running turn: {rest_of_turn}"
    assert_woken_once(world, target, status)


def _other_mail_waits_for_the_turn(world, target):
    flags, settled = ["--no-priority"], ["submitted", "held"]
    _, rest_of_turn = _send_while_busy(world, target, flags, settled)
    early = [entry for entry in rest_of_turn if is_notice(entry)]
    assert not early, f"the mail broke into the running turn: {early}"


def _send_while_busy(world, target, flags, settled):
    """Return the final Status, and what the turn held after the tool's output."""
    world.courier.bind("helper", target)
    gate = Gate(world, target)

    task = Task()
    message = world.courier.send("helper", task.body, *flags)
    world.courier.await_job(message, *settled)
    assert_fields(world.courier.status(message), state="queued")
    gate.release()

    status = world.courier.await_completed(message)
    assert_fields(status, result=task.answer, receiver_identity="verified")
    ending = world.model.await_said("The command printed:", target.id)
    assert "gate passed" in ending.action.text, ending.action

    entries = ending.shown.entries
    (tool,) = (e for e in entries if isinstance(e, Call) and "gate.sh" in repr(e))
    return status, entries[entries.index(tool) + 1 :]
