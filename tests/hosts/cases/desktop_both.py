"""What must hold in both desktop apps: Kimi's real web UI, and the ZCode fixture."""

import os
import signal

from rig.catalogue import case
from rig.desktop import DRAFT
from rig.hosts.kimi_page import KimiPage
from rig.hosts.zcode import ZCode
from rig.waiting import until

CHROMIUM = ("chromium",)


def _in_both(wake_by, default=False):
    """Make `function(app)` two cases, `kimi-page-NAME` and `zcode-NAME`."""

    def declare(function):
        for prefix, app in (("kimi_page", KimiPage), ("zcode", ZCode)):

            def run(world, app=app):
                function(app(world, wake_by))

            run.__name__ = f"{prefix}_{function.__name__}"
            globals()[run.__name__] = case(default, CHROMIUM)(run)

    return declare


@_in_both("auto", default=True)
def by_client(app):
    """The app's own client wakes a hidden chat while the user types in another."""
    app.type(DRAFT)
    typed = app.count_events("beforeinput", app.EDITOR)
    app.assert_delivered(app.send(), "cdp_client")
    assert (app.shown(), app.draft(), typed()) == (app.other.id, DRAFT, 0)

    agent = app.await_agent(turn_state="idle", attention=[])
    assert agent["native"]["target_selected"] is False, agent
    assert app.shown() == app.other.id


@_in_both("composer")
def by_composer(app):
    """A hidden chat is opened and the user put back; a shown one is woken in place."""
    for flags in ([], ["--no-priority"]):
        app.assert_delivered(app.send(*flags), "cdp_composer")
        assert (app.shown(), app.draft()) == (app.other.id, "")

    app.show(app.target)
    app.assert_delivered(app.send(), "cdp_composer")
    assert (app.shown(), app.draft()) == (app.target.id, "")


@_in_both("composer")
def minimized(app):
    """The launcher starts apps so. The window draws no frame and slows its timers."""
    app.page.minimize()
    app.assert_delivered(app.send(), "cdp_composer")
    assert (app.shown(), app.draft()) == (app.other.id, "")


@_in_both("composer")
def draft_holds_the_wake(app):
    for chat in (app.other, app.target):
        app.show(chat)
        app.type(DRAFT)
        typed = app.count_events("beforeinput", app.EDITOR)
        message = app.send()
        app.await_held(message, "draft")
        assert (app.shown(), app.draft(), typed()) == (chat.id, DRAFT, 0)
        app.clear_draft()
        app.assert_delivered(message, "cdp_composer")


@_in_both("composer")
def hidden_draft_causes_no_flicker(app):
    app.show(app.target)
    app.type(DRAFT)
    app.show(app.other)
    visits = app.count_events("click", app.row(app.target))
    message = app.send()
    app.await_held(message, "draft")
    _await_looks(app, 3)
    assert visits() <= 1 and app.shown() == app.other.id, visits()

    app.show(app.target)
    until("the draft to be back", lambda: app.draft() == DRAFT)
    app.clear_draft()
    app.assert_delivered(message, "cdp_composer")


@_in_both("composer")
def swallowed_press_is_repeated(app):
    typed = app.count_events("beforeinput", app.EDITOR)
    app.once("click", app.SEND, "event.stopPropagation(); globalThis.swallowed = true")
    app.assert_delivered(app.send("--no-priority"), "cdp_composer")
    assert (app.page.run("swallowed"), typed()) == (True, 1)


@_in_both("composer")
def user_switches_around_the_send(app):
    """The chats have one title. The wake reaches no other, and leaves no draft."""
    switch = f"{app.element(app.row(app.other))}.click()"
    app.show(app.target)
    app.after_typing(switch)
    _assert_survives_the_switch(app)
    app.once("click", app.SEND, f"queueMicrotask(() => {switch})")
    _assert_survives_the_switch(app)


def _assert_survives_the_switch(app):
    message = app.send("--no-priority")
    job = app.courier.await_job(message, "held", "submitted")
    app.await_shown(app.other)
    assert app.draft() == ""

    app.show(app.target)
    until("the unsent wake to be taken out", lambda: app.draft() == "")
    if job["state"] == "held" and not app.wakes_for(message, app.target):
        assert job["reason"] == "uncertain", job
        app.courier.run("retry", message, "--force")
    app.assert_answered_once(message)


@_in_both("auto")
def reached_after_a_restart(app):
    """The app comes back as another process, and no hook says so."""

    def send_while_down():
        message = app.send()
        app.await_held(message, "app_unavailable")
        return message

    app.assert_delivered(app.restart(send_while_down), "cdp_client")


@_in_both("composer")
def worker_killed_at_each_step(app):
    steps = [
        lambda: _freeze_in(app, *app.LOOKS),
        lambda: app.once("click", app.row(app.target), "debugger"),
        lambda: app.once("beforeinput", app.EDITOR, "debugger"),
        lambda: app.once("click", app.SEND, "debugger"),
        lambda: app.once("click", app.row(app.other), "debugger"),
    ]
    for arm in steps:
        _kill_worker_when_frozen(app, arm)
        app.show(app.target)
        assert app.draft() == ""
        app.show(app.other)
        assert app.draft() == ""

    app.configure(wake_by="client")
    app.type(DRAFT)
    _kill_worker_when_frozen(app, lambda: _freeze_in(app, *app.SENDS))
    assert app.draft() == DRAFT


def _kill_worker_when_frozen(app, arm):
    app.page.arm_debugger()
    arm()
    message = app.send("--no-priority")
    app.page.await_frozen()
    os.kill(app.courier.json("status")["worker"]["pid"], signal.SIGKILL)
    until(
        "the worker to end", lambda: not app.courier.json("status")["worker"]["running"]
    )
    app.page.resume()
    app.world.start("courier", "worker")
    job = app.courier.await_job(message, "submitted", "held", "cancelled")
    assert job["reason"] in (None, "uncertain") and job["attempts"] == 1, job
    app.assert_answered_once(message)
    app.await_shown(app.other)


def _before(app, owner, method, script):
    app.page.run(f"""{{
        const [owner, original] = [{owner}, {owner}.{method}];
        owner.{method} = (...given) => {{
            {script};
            return original.apply(owner, given);
        }};
    }}""")


def _freeze_in(app, owner, method):
    _before(app, owner, method, f"owner.{method} = original; debugger")


def _await_looks(app, count):
    """Wait until the held wake has been considered this many more times."""
    app.page.run("globalThis.looks = 0")
    _before(app, *app.LOOKS, "looks++")
    app.page.await_true(f"looks >= {count}")
