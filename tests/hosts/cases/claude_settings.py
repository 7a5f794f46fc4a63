"""Courier stops where Claude Code is set to hold or refuse outside messages."""

from rig.catalogue import case
from rig.checks import Task, assert_answered, assert_fields
from rig.hosts.claude import Claude
from rig.model.letters import is_notice


@case(default=True)
def claude_hold_is_obeyed(world):
    _is_obeyed(world, "hold")


@case()
def claude_refuse_is_obeyed(world):
    _is_obeyed(world, "refuse")


@case()
def claude_bypass_mode_holds(world):
    """In this mode Claude Code holds outside messages unless it is told to accept."""
    claude = Claude(world)
    claude.change_settings(skipDangerousModePermissionPrompt=True)
    # It refuses the mode to root, which a case's user is, unless it is in a sandbox.
    world.env["IS_SANDBOX"] = "1"
    _is_held(world, claude, "bypassPermissions", named="`bypassPermissions`")


def _is_obeyed(world, value):
    claude = Claude(world)
    claude.change_settings(crossSessionInbound=value)
    named = f'`crossSessionInbound` is "{value}" in {claude.home}/settings.json'
    _is_held(world, claude, "manual", named)


def _is_held(world, claude, mode, named):
    courier, task = world.courier, Task()
    courier.install("--harness", "claude")
    target = claude.open_terminal("--allowedTools", "Bash", mode=mode)
    courier.bind("claude", target)
    message = courier.send("claude", task.body)
    job = courier.await_hold(message, "host_setting")
    assert named in job["last_error"], job

    # This turn fires each of the hooks that could bring mail.
    target.prompt("Run `echo busy`.")
    world.model.await_said("The command printed: busy", target.id)
    courier.await_rest("claude")
    assert not any(map(is_notice, world.model.history(target.id)))
    assert "Held peer message" not in target.terminal.screen()
    assert_fields(courier.status(message), state="queued")

    claude.change_settings(crossSessionInbound="accept")
    assert_answered(world, message, task, target, "claude_socket")
