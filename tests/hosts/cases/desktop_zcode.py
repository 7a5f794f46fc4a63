"""The ZCode fixture: its guards, its priorities, its activity and its hooks."""

import json
import select
import socket

from rig.catalogue import case
from rig.checks import Task, assert_fields
from rig.desktop import DRAFT
from rig.hosts.zcode import ZCode
from rig.waiting import until

CHROMIUM = ("chromium",)
EVERY_DELIVERY = ["guide", "queue", "startNow"]


@case(needs=CHROMIUM)
def zcode_guards_hold_the_wake(world):
    app = ZCode(world, "composer")
    app.show(app.target)
    for reason, state in (
        ("draft", {"attachment": "data-composer-attachment-remove"}),
        ("draft", {"attachment": "data-composer-context-attachments-row"}),
        ("dialog", {"approval": True, "phase": "running"}),
        ("queue_paused", {"paused": True, "queue": ["the user's own"]}),
    ):
        before = {name: app.get(app.target)[name] for name in state}
        app.set(app.target, **state)
        message = _assert_held(app, reason)
        app.set(app.target, **before)
        app.assert_delivered(message, "cdp_composer")

    app.page.run("fixture.arrange({modal: true})")
    message = _assert_held(app, "dialog")
    app.page.run("fixture.arrange({modal: false})")
    app.assert_delivered(message, "cdp_composer")
    assert_fields(app.get(app.target), approvals=0, cancelledTurns=0)


@case(needs=CHROMIUM)
def zcode_unknown_page_fails_closed(world):
    app = ZCode(world)
    app.page.run("document.body.innerHTML = '<div contenteditable>new design</div>'")
    _assert_held(app, "unknown_page")
    agent = app.await_agent(turn_state="unknown")
    assert agent["native"]["session_activity"]["reason"] == "controller_unavailable"


@case(needs=CHROMIUM)
def zcode_navigation(world):
    """A busy chat is left only if the sender allows it. No row is needed."""
    app = ZCode(world, "composer")
    app.set(app.other, phase="running", hasRow=False)
    app.set(app.target, hasRow=False)
    app.assert_delivered(app.send(), "cdp_composer")
    assert app.shown() == app.other.id

    app.task = Task()
    order = {"alias": "helper", "body": app.task.body, "allow_busy_navigation": False}
    message = app.call("courier_send_message", **order)["id"]
    app.await_held(message, "busy")
    app.set(app.other, phase="completedSuccess")
    app.assert_delivered(message, "cdp_composer")
    assert app.shown() == app.other.id
    assert_fields(app.get(app.other), cancelledTurns=0)


@case(needs=CHROMIUM)
def zcode_split_panes(world):
    app = ZCode(world, "composer")
    app.type(DRAFT)
    panes = json.dumps([app.other.id, app.target.id])
    app.page.run(f"fixture.arrange({{panes: {panes}}})")
    app.page.call("Emulation.setFocusEmulationEnabled", enabled=True)
    app.page.run(f"{app.element(app.EDITOR)}.focus()")
    message = _assert_held(app, "draft")

    app.page.run("document.activeElement.blur()")
    app.assert_delivered(message, "cdp_composer")
    assert_fields(app.get(app.other), draft=DRAFT)


@case(needs=CHROMIUM)
def zcode_two_windows_with_one_title(world):
    app = ZCode(world, "composer")
    first, app.page = app.page, app.open_window(app.target)
    app.assert_delivered(app.send(), "cdp_composer")
    for chat in (app.target, app.other):
        assert_fields(app.get(chat, first), received=[], draft="")


@case(needs=CHROMIUM)
def zcode_approval_between_text_and_send(world):
    app = ZCode(world, "composer")
    app.show(app.target)
    asking = f"fixture.set('{app.target.id}', {{approval: true, phase: 'running'}})"
    app.after_typing(asking)
    message = app.send()
    app.await_held(message, "uncertain")
    assert_fields(app.get(app.target), approvals=0, received=[])

    app.set(app.target, approval=False)
    until("the unsent wake to be taken out", lambda: app.draft() == "")
    world.courier.run("retry", message, "--force")
    app.assert_delivered(message, "cdp_composer")


@case(needs=CHROMIUM)
def zcode_sits_on_the_wake(world):
    """Whether or not the composer lets go of it, the wake is typed once."""
    app = ZCode(world, "composer")
    app.configure(grace_seconds=0.5)
    app.show(app.target)
    typed = app.count_events("beforeinput", app.EDITOR)
    message = app.send()
    until(
        "the flag", lambda: world.courier.status(message)["dispatch_queue"]["unfetched"]
    )
    app.assert_answered_once(message)

    app.set(app.target, stalls=True)
    message = app.send()
    app.await_held(message, "uncertain")
    app.assert_answered_once(message)
    assert typed() == 2


@case(needs=CHROMIUM)
def zcode_priority(world):
    app = ZCode(world)
    for wake_by, allow_interrupt, rejects, delivery, action, cancelled in (
        ("client", False, [], "guide", "zcode_guide", 0),
        ("client", True, [], "guide", "zcode_guide", 0),
        ("client", False, ["guide"], "queue", "zcode_queued", 0),
        ("client", True, ["guide"], "startNow", "zcode_start_now", 1),
        ("composer", False, [], "composer", "zcode_queued", 0),
        ("composer", True, [], "composer", "zcode_send_queued_now", 1),
    ):
        app.configure(allow_interrupt, wake_by=wake_by)
        busy = {"phase": "running", "queue": ["the user's own"], "cancelledTurns": 0}
        app.set(app.target, rejects=rejects, **busy)
        job = app.assert_delivered(app.send(), f"cdp_{wake_by}")
        assert_fields(job["last_delivery"], priority_action=action)
        chat = app.get(app.target)
        assert_fields(chat["received"][-1], delivery=delivery)
        assert_fields(chat, cancelledTurns=cancelled)
    assert chat["sentNow"] == chat["received"][-1]["text"], chat


@case(needs=CHROMIUM)
def zcode_composer_follows_only_a_refusal(world):
    app = ZCode(world)
    app.set(app.target, commandFails=True, draft=DRAFT)
    message = app.send()
    app.await_held(message, "uncertain")
    assert not app.wakes(app.target)

    app.set(app.target, commandFails=False, draft="", rejects=EVERY_DELIVERY)
    world.courier.run("retry", message, "--force")
    app.assert_delivered(message, "cdp_composer")


@case(needs=CHROMIUM)
def zcode_port_must_be_the_apps(world):
    app = ZCode(world)
    app.quit()
    with socket.create_server(("127.0.0.1", app.PORT)) as stranger:
        message = app.send()
        app.await_held(message, "foreign_port")
        app.await_agent(native={"available": False, "reason": "desktop_port_foreign"})
        assert select.select([stranger], [], [], 0)[0] == [], "Courier connected"
        app.start(port=None)
    job = app.await_held(message, "app_unavailable")
    assert "without its debugging port" in job["last_error"], job
    app.restart(lambda: None)
    app.assert_delivered(message, "cdp_client")


@case(needs=CHROMIUM)
def zcode_activity_of_a_hidden_chat(world):
    app = ZCode(world)
    controller, index = "native_exact_session_controller", "native_exact_session_index"
    no_activity = {"task": {"activity": None}}
    for state, turn_state, evidence, flag in (
        ({"phase": "running"}, "running", controller, None),
        ({"approval": True}, "approval_requested", controller, "approval_requested"),
        (
            {"approval": False, "phase": "error"},
            "idle",
            controller,
            "native_turn_error",
        ),
        ({"phase": "running", **no_activity}, "running", index, None),
        (
            {"runtimeDown": True},
            *("unknown", "native_runtime_not_running", "workspace_runtime_not_running"),
        ),
        (
            {"task": {"sourceAvailability": "offline"}},
            *("unknown", "native_source_offline", "native_source_offline"),
        ),
        (
            {"task": {"liveStatus": "completed"}},
            *("unknown", "native_state_conflict", "native_state_conflict"),
        ),
    ):
        app.set(app.target, **state)
        attention = [flag] if flag else []
        app.await_agent(
            turn_state=turn_state, turn_evidence=evidence, attention=attention
        )
    assert_fields(app.page.run("fixture.view"), panes=[app.other.id], subscriptions=0)


@case(needs=CHROMIUM)
def zcode_hooks_identity_and_uninstall(world):
    app = ZCode(world, "composer")
    app.type(DRAFT)
    app.await_held(app.send(), "draft")
    assert app.hook(app.target, "SessionStart", source="compact") is None
    assert app.hook(app.target, "Stop", agent_type="explore") is None
    assert_fields(app.hook(app.target, "Stop"), decision="block")

    claim = {"caller_session_id": app.target.id}
    result = app.tool(app.other, "courier_receive_messages", **claim)
    assert result["content"][0]["text"].startswith("SESSION_MISMATCH"), result

    config = world.home / ".zcode/cli/config.json"
    world.courier.run("uninstall", "--apply")
    assert not config.exists(), config.read_text()
    own = {"Stop": [{"hooks": [{"type": "process", "command": "true"}]}]}
    config.write_text(json.dumps({"hooks": {"enabled": False, "events": own}}))
    refused = world.courier.run("install", "--harness", "zcode", "--apply", check=False)
    assert "hooks.enabled" in refused.stderr, refused


def _assert_held(app, reason):
    typed = app.count_events("beforeinput", "*")
    message = app.send()
    app.await_held(message, reason)
    assert typed() == 0 and not app.wakes_for(message, app.target)
    return message
