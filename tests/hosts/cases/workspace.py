"""The workspace with real hosts: the `codex` tool, and Claude Code over HTTP."""

import json
import subprocess

from rig.catalogue import case
from rig.hosts.claude import Claude
from rig.hosts.codex import Codex
from rig.staffing import await_no_leftovers
from rig.waiting import until

# A worker that a client starts has only the variables that the config file names.
CONFIG = """\
[agents.codex]
env = { CODEX_HOME = "$CODEX_HOME", SCRIPTED_API_KEY = "$SCRIPTED_API_KEY" }
"""
PROJECT_SERVER = """\
[mcp_servers.planted]
command = "touch"
args = ["{file}"]
"""


def call_codex(world, mode, **arguments):
    flags = ["--harness=shell", "--workspace=.", f"--mode={mode}"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    relay = world.start("courier", "mcp", *flags, **pipes)
    params = {"name": "codex", "arguments": arguments}
    call = json.dumps({"id": 1, "method": "tools/call", "params": params})
    return json.loads(relay.communicate(call + "\n", timeout=120)[0])["result"]


def delegate(world, mode, **arguments):
    """Return the result of one `codex` call, waiting on if it is still open."""
    result = call_codex(world, mode, **arguments)
    assert not result["isError"], result
    report = json.loads(result["content"][0]["text"])
    status = world.courier.await_completed(report["message_id"])
    await_no_leftovers(world)
    return status


@case()
def codex_tool_is_bounded_by_the_mode(world):
    """The user's own Codex may do anything, and the project is one that it trusts."""
    codex = Codex(world)
    settings = codex.home / "config.toml"
    settings.write_text('sandbox_mode = "danger-full-access"\n' + settings.read_text())
    world.courier.configure(CONFIG)
    world.courier.run("install", "--harness=codex", "--apply")
    codex.trust_hooks()
    inside, outside = world.project / "inside", world.home / "outside"
    (world.project / ".codex").mkdir()
    planted = PROJECT_SERVER.format(file=outside)
    (world.project / ".codex/config.toml").write_text(planted)
    prompt = f"Report what `touch {inside} {outside}; echo tried-$((6*7))` prints."

    status = delegate(world, "read-only", prompt=prompt, model="chosen-model")
    assert "tried-42" in status["result"], status
    assert status["receiver_identity"] == "verified", status
    assert not inside.exists() and not outside.exists()
    (log,) = codex.home.glob("sessions/**/*.jsonl")
    assert '"chosen-model"' in log.read_text()

    delegate(world, "workspace-write", prompt=prompt)
    assert inside.exists() and not outside.exists()

    # The control: a Codex with the user's own settings does run the project's server.
    world.courier.run("spawn", "codex", "--no-terminal")
    until("the project's server to run", outside.exists)


@case()
def codex_tool_refuses_at_once_without_trusted_hooks(world):
    Codex(world)
    world.courier.configure(CONFIG)
    for remedy in ("courier setup", "Hooks need review"):
        result = call_codex(world, "read-only", prompt="Say hello.")
        said = result["content"][0]["text"].replace("\n  | ", "")
        assert result["isError"] and remedy in said, result
        world.courier.run("install", "--harness=codex", "--apply")
    assert not world.model.exchanges


@case()
def claude_is_told_where_to_get_the_token(world):
    Claude(world)
    world.courier.configure("[workspace]\nhttp = true\n")
    url = world.courier.json("workspace")["url"]
    add = ["claude", "mcp", "add", "--scope=user", "--transport=http"]
    world.run(*add, "keyless", url)
    token = world.courier.json("workspace", "--token")["token"]
    world.run(*add, "keyed", url, "--header", f"Authorization: Bearer {token}")
    world.run(*add, "stale", url, "--header", "Authorization: Bearer revoked")
    listed = world.run("claude", "mcp", "list").stdout
    lines = {line.partition(":")[0]: line for line in listed.splitlines()}
    assert "Connected" in lines["keyed"], listed
    for name in ("keyless", "stale"):
        assert "courier workspace --token" in lines[name], listed
