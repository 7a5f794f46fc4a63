"""Kimi Code: its offline configuration, `kimi web` and its terminal."""

import json
import urllib.request

from ..provision import Pin
from ..session import greet
from ..terminal import Terminal
from ..waiting import DEADLINE, until

PIN = Pin("@moonshot-ai/kimi-code", "2.1.0", "kimi")

CONFIG = """\
default_model = "scripted"
telemetry = false

[providers.scripted]
type = "openai"
base_url = "{url}"
api_key = "dummy"

[models.scripted]
provider = "scripted"
model = "scripted"
max_context_size = 200000
"""


class Kimi:
    """Kimi ignores allow rules, so its user runs every session in yolo mode."""

    def __init__(self, world):
        self._world = world
        self.home = world.home / "kimi-home"
        world.env.update(
            KIMI_CODE_HOME=str(self.home),
            KIMI_DISABLE_TELEMETRY="1",
            KIMI_CODE_NO_AUTO_UPDATE="1",
        )
        self.home.mkdir()
        (self.home / "config.toml").write_text(CONFIG.format(url=world.model.url))

    def start_web(self):
        self._world.start("kimi", "web", "--no-open")
        return Web(self._world, self.home)

    def open_terminal(self, *flags):
        terminal = Terminal(self._world, "kimi", "--yolo", *flags)
        terminal.await_text("Trust this folder?")
        terminal.press("Enter")
        terminal.await_text("No session yet")
        session = greet(self._world, "kimi", terminal.submit, terminal)
        until("Kimi to go idle", lambda: "Working…" not in terminal.screen())
        return session


class Web:
    """A running `kimi web`, driven over REST as its own page drives it."""

    def __init__(self, world, home):
        self._world = world
        self.url, self.token = until("kimi web to listen", lambda: _discover(home))

    def open_session(self, title, mode="yolo"):
        cwd = str(self._world.project)
        id_ = self._call("/sessions", {"title": title, "metadata": {"cwd": cwd}})["id"]

        def prompt(text):
            content = [{"type": "text", "text": text}]
            # A session made over REST has no model until a prompt names one.
            choices = {"model": "scripted", "permission_mode": mode}
            self._call(f"/sessions/{id_}/prompts", {"content": content, **choices})

        session = greet(self._world, "kimi", prompt)
        self.await_idle(session)
        return session

    def archive(self, session):
        self._call(f"/sessions/{session.id}:archive", {"archived": True})

    def await_idle(self, session):
        path = f"/sessions/{session.id}"
        until("Kimi to go idle", lambda: not self._call(path)["busy"])

    def _call(self, path, body=None):
        request = urllib.request.Request(
            f"{self.url}/api/v1{path}",
            data=body and json.dumps(body).encode(),
            headers={
                "Authorization": f"Bearer {self.token}",
                "Content-Type": "application/json",
            },
        )
        with urllib.request.urlopen(request, timeout=DEADLINE) as response:
            reply = json.load(response)
        assert reply["code"] == 0, reply
        return reply["data"]


def _discover(home):
    try:
        (instance,) = home.glob("server/instances/*.json")
        url = f"http://127.0.0.1:{json.loads(instance.read_text())['port']}"
        urllib.request.urlopen(f"{url}/api/v1/healthz", timeout=DEADLINE).close()
        return url, (home / "server.token").read_text().strip()
    except (OSError, ValueError):
        return None
