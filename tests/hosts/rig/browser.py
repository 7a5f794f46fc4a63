"""Debian's Chromium as a desktop app. Cases drive it over a pipe, Courier by port."""

import itertools
import json
import os
import queue
import shlex
import subprocess
import threading
from pathlib import Path

from .waiting import DEADLINE, until

# The program itself: `chromium` on PATH is a script, and the port's owner is checked.
CHROMIUM = Path("/usr/lib/chromium/chromium")
FLAGS = [
    "--headless",
    "--window-size=1400,900",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-crash-reporter",
    "--disable-sync",
    "--no-proxy-server",
    "--password-store=basic",
    "--log-level=3",
    "--remote-debugging-pipe",
]


class Browser:
    def __init__(self, world, port, executable=CHROMIUM, child=(), pass_fds=()):
        """`child` is a command that becomes a direct child of the browser."""
        command = [str(executable), *FLAGS, f"--user-data-dir={world.root}/profile"]
        command += [f"--remote-debugging-port={port}"] if port else []
        command += ["--no-sandbox"] if os.geteuid() == 0 else []
        script = f"{shlex.join(child)} >&2 & " if child else ""
        script += f"exec {shlex.join(command)} about:blank 3<&0 4>&1 >&2 </dev/null"
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._process = world.start("sh", "-c", script, pass_fds=pass_fds, **pipes)
        self._ids = itertools.count(1)
        self._replies = queue.Queue()
        self.events = []
        threading.Thread(target=self._read, daemon=True).start()

    def open(self, url):
        """Open a window of its own, as the apps do."""
        target = self.call("Target.createTarget", url=url, newWindow=True)["targetId"]
        attached = self.call("Target.attachToTarget", targetId=target, flatten=True)
        return Page(self, attached["sessionId"])

    def quit(self):
        self._process.terminate()
        self._process.wait(DEADLINE)

    def call(self, method, session=None, **params):
        request = {"id": next(self._ids), "method": method, "params": params}
        request |= {"sessionId": session} if session else {}
        self._process.stdin.write(json.dumps(request) + "\0")
        self._process.stdin.flush()
        reply = self._replies.get(timeout=DEADLINE)
        if "error" in reply:
            raise ConnectionError(f"{method}: {reply['error']}")
        return reply["result"]

    def _read(self):
        pending = b""
        while chunk := os.read(self._process.stdout.fileno(), 1 << 16):
            *messages, pending = (pending + chunk).split(b"\0")
            for message in map(json.loads, messages):
                (self._replies.put if "id" in message else self.events.append)(message)


class Page:
    def __init__(self, browser, session):
        self._browser = browser
        self._session = session

    def call(self, method, **params):
        return self._browser.call(method, self._session, **params)

    def run(self, script):
        reply = self.call(
            "Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def await_true(self, condition):
        def holds():
            try:
                return self.run(f"Boolean({condition})")
            except ConnectionError:  # The page is still loading.
                return False

        until(condition, holds)

    def press(self, key, number, **more):
        for kind in ("keyDown", "keyUp"):
            event = {"type": kind, "key": key, "windowsVirtualKeyCode": number}
            self.call("Input.dispatchKeyEvent", **event, **more)

    def minimize(self):
        window = self.call("Browser.getWindowForTarget")["windowId"]
        bounds = {"windowState": "minimized"}
        self.call("Browser.setWindowBounds", windowId=window, bounds=bounds)
        self.await_true("document.hidden")

    def arm_debugger(self):
        """From now on a `debugger` statement freezes the page until `resume`."""
        self._browser.events.clear()
        self.call("Debugger.enable")

    def await_frozen(self):
        until("the page to freeze", self._is_frozen)

    def resume(self):
        self.call("Debugger.disable")

    def _is_frozen(self):
        return any(e["method"] == "Debugger.paused" for e in self._browser.events)
