"""Courier's plugin for Claude Code, installed by the real program from a checkout."""

import shutil

from rig.catalogue import case
from rig.checks import Task, assert_answered
from rig.hosts.claude import Claude
from rig.provision import ROOT


def install_plugin(world):
    checkout = world.home / "checkout"
    for folder in (".claude-plugin", "hooks/claude-plugin"):
        shutil.copytree(ROOT / folder, checkout / folder)
    for folder in (checkout, checkout / "hooks/claude-plugin"):
        world.run("claude", "plugin", "validate", "--strict", str(folder))
    world.run("claude", "plugin", "marketplace", "add", str(checkout))
    world.run("claude", "plugin", "install", "courier@courier")


def check_a_task(world, claude):
    """Each hook that is recorded raises the session's revision by one."""
    session, task, courier = claude.open_terminal(), Task(), world.courier
    courier.bind("claude", session)
    courier.await_rest("claude")
    before = courier.agent("claude")["last_hook"]["revision"]
    assert_answered(
        world, courier.send("claude", task.body), task, session, "claude_socket"
    )
    courier.await_rest("claude")
    assert courier.agent("claude")["last_hook"]["revision"] == before + 2
    assert "courier:courier-delegating" in repr(world.model.history(session.id))
    return courier.run("doctor", check=False).stdout


@case(default=True)
def claude_takes_the_plugin(world):
    claude = Claude(world)
    install_plugin(world)
    assert "plugin brings" in check_a_task(world, claude)


@case()
def claude_doubles_no_hook_with_plugin_and_installer(world):
    claude = Claude(world)
    install_plugin(world)
    world.courier.install("--harness=claude")
    assert "each tool twice" in check_a_task(world, claude)
