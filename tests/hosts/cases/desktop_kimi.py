"""Kimi's real web UI: approvals, steering, and sessions that are not its own."""

import json
import sqlite3
from contextlib import closing

from rig.catalogue import case
from rig.checks import assert_fields, wakes
from rig.hosts.kimi_page import KimiPage
from rig.waiting import until

CHROMIUM = ("chromium",)
GATE = "touch started; until [ -e released ]; do sleep 0.1; done; rm started released"


@case(needs=CHROMIUM)
def kimi_page_rest_comes_first(world):
    app = KimiPage(world)
    app.allow_rest()
    app.assert_delivered(app.send(), "kimi_rest")


@case(needs=CHROMIUM)
def kimi_page_approval_is_not_given(world):
    app = KimiPage(world, "composer")
    app.web.ask_before_running(app.target, "touch approved")
    app.await_agent(turn_state="approval_requested")
    message = app.send()
    app.await_held(message, "dialog")
    assert app.shown() == app.other.id

    app.show(app.target)
    app.page.await_true(app.element(".dock-approval"))
    app.configure(wake_by="client")
    assert_fields(app.courier.await_job(message, "submitted"), route="cdp_client")
    assert_fields(app.web.describe(app.target), pending_interaction="approval")
    assert not (world.project / "approved").exists()


@case(needs=CHROMIUM)
def kimi_page_priority_joins_the_turn(world):
    app = KimiPage(world)
    (world.project / "gate.sh").write_text(GATE)
    for wake_by, flags, action in (
        ("client", [], "kimi_steer"),
        ("composer", [], "kimi_steer_current_draft"),
        ("composer", ["--no-priority"], None),
    ):
        app.configure(wake_by=wake_by)
        app.target.prompt("Run `sh gate.sh`.")
        until("the tool to start", (world.project / "started").exists)
        app.await_agent(turn_state="running")
        asked = len(world.model.requests(app.target.id))
        message = app.send(*flags)
        job = app.courier.await_job(message, "submitted")
        assert job["last_delivery"].get("priority_action") == action, job
        if action:
            until("the steer", lambda message=message: app.has_steered(message))
        (world.project / "released").touch()

        app.assert_answered_once(message)
        after_tool = world.model.requests(app.target.id)[asked].shown.entries
        joined = any(message in wake for wake in wakes(after_tool))
        assert joined == bool(action), after_tool
        assert app.shown() == app.other.id


@case(needs=CHROMIUM)
def kimi_page_opens_a_chat_with_no_row(world):
    app = KimiPage(world, "composer")
    for _ in range(6):
        app.other = app.web.open_session("newer")
    app.page.call("Page.navigate", url=f"{app.web.url}/sessions/{app.other.id}")
    app.await_shown(app.other)
    assert not app.page.run(f"Boolean({app.element(app.row(app.target))})")

    app.assert_delivered(app.send(), "cdp_composer")
    assert app.shown() == app.other.id


@case(needs=CHROMIUM)
def kimi_page_leaves_a_terminal_alone(world):
    app = KimiPage(world)
    in_terminal = app.kimi.open_terminal()
    world.courier.bind("terminal", in_terminal)
    app.await_held(world.courier.send("terminal", "Spell on backwards"), "no_route")
    assert not app.wakes(in_terminal)


@case(needs=CHROMIUM)
def kimi_page_leaves_another_server_alone(world):
    """The window's server could run the session too, as a second copy."""
    app = KimiPage(world)
    world.start("kimi", "web", "--no-open")

    def second_url():
        files = app.kimi.home.glob("server/instances/*.json")
        ports = (json.loads(file.read_text())["port"] for file in files)
        return {f"http://127.0.0.1:{port}" for port in ports} - {app.web.url}

    (url,) = until("a second server", second_url)
    address = f"{url}/sessions/{app.other.id}#token={app.web.token}"
    until(
        "it to answer",
        lambda: "errorText" not in app.page.call("Page.navigate", url=address),
    )
    app.page.await_true(f"location.origin == '{url}' && {app.element(app.EDITOR)}")
    app.await_held(app.send(), "host_refused")
    assert not app.wakes(app.target)


@case(needs=CHROMIUM)
def kimi_page_reaches_an_imported_session(world):
    """Such a session has no recorded process, and may no longer exist."""
    app = KimiPage(world)
    _edit_mailbox(world, "UPDATE sessions SET endpoint = '{}', cwd = 'C:\\old'")
    app.await_agent(turn_state="idle", attention=["registration_workspace_mismatch"])
    app.assert_delivered(app.send(), "cdp_client")

    app.web.archive(app.target)
    agent = app.await_agent(turn_state="session_closed_observed")
    assert "bound_session_archived" in agent["attention"], agent
    app.await_held(app.send(), "session_archived")

    _edit_mailbox(
        world,
        "INSERT INTO sessions (harness, session_id, title, cwd, seen_at, endpoint) "
        "VALUES ('kimi', 'session_gone', 'gone', '', 0, '{}')",
    )
    gone = ["--harness", "kimi", "--session", "session_gone", "--replace"]
    world.courier.run("bind", "helper", *gone)
    app.await_agent(
        turn_evidence="native_target_missing", attention=["bound_session_not_found"]
    )
    app.await_held(app.send(), "session_missing")


def _edit_mailbox(world, sql):
    world.courier.stop_worker()
    path = world.home / ".local/share/courier/mailbox.sqlite3"
    with closing(sqlite3.connect(path)) as mailbox, mailbox:
        mailbox.execute(sql)
