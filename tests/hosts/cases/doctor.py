"""`courier doctor` agrees with the real hosts."""

import json

from rig.agents import CLAUDE, GEMINI, KILO, KIMI, OPENCODE, PI, QWEN, for_each
from rig.catalogue import case
from rig.checks import assert_fields, assert_woken_once
from rig.hosts.codex import Codex
from rig.hosts.kimi import Kimi


@case()
def doctor_sees_codex_hook_trust(world):
    codex = Codex(world)
    world.courier.install()
    untrusted = _trust_check(world)
    assert untrusted["status"] in ("warn", "fail") and untrusted["remedy"], untrusted

    codex.trust_hooks()
    assert_fields(_trust_check(world), status="ok")

    # An edit voids the stored hash, although the record of trust is still there.
    path = codex.home / "hooks.json"
    config = json.loads(path.read_text())
    config["hooks"]["SessionStart"][0]["hooks"][0]["timeout"] = 77
    path.write_text(json.dumps(config))
    assert "modified" in {hook["trustStatus"] for hook in codex.hooks()}
    edited = _trust_check(world)
    assert edited["status"] in ("warn", "fail"), edited


@case()
def doctor_reaches_kimi(world):
    kimi = Kimi(world)
    # Codex is on PATH too, and its untrusted hooks would be a failed check.
    world.courier.install("--harness", "kimi")
    target = kimi.start_web().open_session("patient")
    world.courier.bind("patient", target)

    assert_fields(world.courier.json("doctor", "patient"), ok=True)

    status = world.courier.only_message()
    assert_fields(status, state="completed", session_id=target.id)
    assert_woken_once(world, target, status)


@for_each((CLAUDE, GEMINI, KILO, KIMI, OPENCODE, PI, QWEN))
def passes_doctor(world, agent):
    """Courier still counts as installed once the host has rewritten its settings."""
    target = agent.open(world)

    report = world.courier.json("doctor", agent.name)
    own = [check for check in report["checks"] if check["name"].startswith(agent.name)]
    assert report["ok"] and {check["status"] for check in own} == {"ok"}, report
    assert_woken_once(world, target, world.courier.only_message())


def _trust_check(world):
    done = world.courier.run("doctor", "--json", check=False)
    report = json.loads(done.stdout)
    failed = any(check["status"] == "fail" for check in report["checks"])
    assert (report["ok"], done.returncode) == (not failed, int(failed)), done
    found = [check for check in report["checks"] if check["name"] == "codex hook trust"]
    assert len(found) == 1, report
    return found[0]
