"""Codex: its offline configuration, its terminal, `codex exec` and hook trust."""

import json
import subprocess
from contextlib import contextmanager

from ..provision import Pin
from ..session import greet
from ..terminal import Terminal
from ..waiting import DEADLINE, until

PIN = Pin("@openai/codex", "0.177.3", "codex")

CONFIG = """\
model = "scripted"
model_provider = "scripted"
check_for_update_on_startup = false

[model_providers.scripted]
name = "scripted"
base_url = "{url}"
wire_api = "responses"
env_key = "SCRIPTED_API_KEY"
request_max_retries = 1
stream_max_retries = 1

[analytics]
enabled = false

[feedback]
enabled = false

[features]
daemon_updates = false
plugins = false
apps = false

[projects."{project}"]
trust_level = "trusted"
"""


class Codex:
    def __init__(self, world):
        self._world = world
        # Not the default place: Codex hides CODEX_HOME from MCP servers, and a
        # Courier that fell back on ~/.codex would otherwise pass.
        self.home = world.home / "codex-home"
        world.env.update(CODEX_HOME=str(self.home), SCRIPTED_API_KEY="dummy")
        (self.home / "app-server-daemon").mkdir(parents=True)
        (self.home / "app-server-daemon/settings.json").write_text(
            json.dumps({"updater": {"autoUpdateEnabled": False}})
        )
        (self.home / "config.toml").write_text(
            CONFIG.format(url=world.model.url, project=world.project)
        )

    def exec(self, prompt):
        """Start a non-interactive run, in which nobody can approve a tool."""
        # Unless a server is required, the only turn may begin without its tools.
        required = ["-c", "mcp_servers.courier.required=true"]
        self._world.start("codex", "exec", "--skip-git-repo-check", *required, prompt)

    def open_terminal(self, *flags):
        terminal = Terminal(self._world, "codex", *flags)
        terminal.await_text("? for shortcuts")
        session = greet(self._world, "codex", terminal.submit, terminal)
        until("Codex to go idle", lambda: "esc to interrupt" not in terminal.screen())
        return session

    def has_daemon(self):
        return (self.home / "app-server-control/app-server-control.sock").exists()

    def hooks(self):
        """Codex's own account of each hook: `key`, `command`, `trustStatus`."""
        with self._app_server() as call:
            (folder,) = call("hooks/list", {"cwds": [str(self._world.project)]})["data"]
        assert not folder["warnings"] and not folder["errors"], folder
        return folder["hooks"]

    def trust_hooks(self):
        """Store what "Trust all and continue" in Codex's terminal stores."""
        state = {h["key"]: {"trusted_hash": h["currentHash"]} for h in self.hooks()}
        assert state, "Codex sees no hook to trust"
        edit = {"keyPath": "hooks.state", "mergeStrategy": "upsert", "value": state}
        with self._app_server() as call:
            call("config/batchWrite", {"edits": [edit]})

    @contextmanager
    def _app_server(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        server = self._world.start("codex", "app-server", **pipes)

        def call(method, params):
            request = {"id": method, "method": method, "params": params}
            print(json.dumps(request), file=server.stdin, flush=True)
            for reply in map(json.loads, server.stdout):
                if reply.get("id") == method:
                    assert "result" in reply, reply
                    return reply["result"]
            raise AssertionError(f"codex app-server exited during {method}")

        try:
            call("initialize", {"clientInfo": {"name": "tests", "version": "1"}})
            yield call
        finally:
            server.communicate(timeout=DEADLINE)
