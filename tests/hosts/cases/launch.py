"""`courier launch` with Chromium as the desktop app."""

import json
import os
import urllib.request

from rig.browser import CHROMIUM, FLAGS, Browser
from rig.catalogue import case
from rig.checks import assert_fields
from rig.waiting import until

PORT = 49371
NEEDS = ("chromium",)


@case(needs=NEEDS)
def launch_opens_the_debugging_port(world):
    _configure(world)
    assert_fields(_check(world), running=False, background_ready=False)

    assert "READY:" in world.courier.run("launch", "--app", "kimi").stdout
    assert_fields(_check(world), running=True, background_ready=True)
    assert_fields(_doctor(world), status="ok")
    browser, worker = _browser_id(), _worker_pid(world)

    world.courier.run("launch", "--app", "kimi")
    assert (_browser_id(), _worker_pid(world)) == (browser, worker)

    world.courier.run("worker", "--stop")
    assert _browser_id() == browser


@case(needs=NEEDS)
def launch_explains_an_app_without_its_port(world):
    _configure(world)
    browser = Browser(world, port=None)
    page = browser.open("data:text/html,unsaved")
    assert_fields(_check(world), running=True, background_ready=False)

    refused = world.courier.run("launch", "--app", "kimi", check=False)
    assert refused.returncode == 1, refused
    assert "ERROR: Kimi Code is running without its debugging port" in refused.stderr
    assert "without its debugging port" in _doctor(world)["detail"]
    page.await_true('document.body.innerText === "unsaved"')

    browser.quit()
    until("the app to end", lambda: not _check(world)["running"])
    world.courier.run("launch", "--app", "kimi")
    assert_fields(_check(world), background_ready=True)


def _configure(world):
    arguments = [flag for flag in FLAGS if flag != "--remote-debugging-pipe"]
    arguments += [f"--user-data-dir={world.home}/张 三/profile", "about:blank"]
    arguments += ["--no-sandbox"] if os.geteuid() == 0 else []
    world.courier.configure(
        f"[apps.kimi]\nexecutable = '{CHROMIUM}'\nargs = {json.dumps(arguments)}"
    )


def _check(world):
    (app,) = world.courier.json("launch", "--check", "--app", "kimi")["apps"]
    return app


def _doctor(world):
    report = json.loads(world.courier.run("doctor", "--json", check=False).stdout)
    (found,) = (check for check in report["checks"] if check["name"] == "kimi app")
    return found


def _browser_id():
    """An address that is new at each start of the browser."""
    with urllib.request.urlopen(f"http://127.0.0.1:{PORT}/json/version") as reply:
        return json.load(reply)["webSocketDebuggerUrl"]


def _worker_pid(world):
    return world.courier.json("status")["worker"]["pid"]
