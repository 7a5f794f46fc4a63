"""`courier doctor` on the real Cua Driver, under Courier's policy and looser ones."""

import json
import shutil

from rig.catalogue import case
from rig.checks import assert_fields
from rig.hosts.codex import Codex

BACKGROUND_CLICK = "{tool: click, constraints: {delivery_mode: {allowed: [background"


@case(needs=("cua-driver",))
def cua_is_kept_in_the_background(world):
    policy = Codex(world).home / "courier-cua-policy.yaml"
    install = ["--harness", "codex", "--cua", shutil.which("cua-driver")]
    world.courier.install(*install)
    assert_fields(_verdict(world), status="ok")
    registered = json.loads(
        world.run("codex", "mcp", "get", "cua_background", "--json").stdout
    )
    assert_fields(registered["transport"]["env"], CUA_DRIVER_RS_TELEMETRY_ENABLED="0")

    strict = policy.read_text()
    assert BACKGROUND_CLICK in strict, strict
    policy.write_text(
        strict.replace(BACKGROUND_CLICK, f"{BACKGROUND_CLICK}, foreground")
    )
    _assert_fails(world, "does not deny a foreground click")

    policy.unlink()
    _assert_fails(world, "policy file is missing")

    config = policy.with_name("config.toml")
    config.write_text(config.read_text().replace("CUA_DRIVER_POLICY_FILE", "UNUSED"))
    _assert_fails(world, "has no policy")

    world.courier.install(*install)
    assert_fields(_verdict(world), status="ok")

    world.courier.run("uninstall", "--apply")
    assert "cua_background" not in world.run("codex", "mcp", "list").stdout


def _verdict(world):
    report = json.loads(world.courier.run("doctor", "--json", check=False).stdout)
    (found,) = (each for each in report["checks"] if each["name"] == "codex cua policy")
    return found


def _assert_fails(world, cause):
    verdict = _verdict(world)
    assert verdict["status"] == "fail" and cause in verdict["detail"], verdict
    assert "--cua" in verdict["remedy"], verdict
