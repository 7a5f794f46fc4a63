"""A fixture in place of ZCode, which no registry offers.

Chromium runs from a folder laid out like the app's, and shows `fixtures/zcode`.
"""

import json
import multiprocessing
import shutil
import sys
import uuid
from pathlib import Path

from ..browser import CHROMIUM, Browser
from ..desktop import Desktop
from ..provision import Pin
from ..sandbox import SUITE
from ..session import Session
from . import zcode_runtime

PINS = [
    Pin("esbuild", "0.28.2", "esbuild"),
    Pin("react", "19.3.1"),
    Pin("react-dom", "19.3.1"),
    Pin("lexical", "0.53.0"),
    Pin("@lexical/plain-text", "0.53.0"),
]
PAGE = "resources/app.asar/out/renderer/index.html"


class ZCode(Desktop):
    HARNESS = "zcode"
    PORT = 49372
    EDITOR = '[data-testid="v4-composer-input"]'
    SEND = '[data-testid="v4-composer-send"]'
    # A method that a wake calls while it only looks, and the one that sends.
    LOOKS = ("fixture.services.windowControllerService", "listTaskList")
    SENDS = ("fixture.services.zcodeAgentService", "sendConversationCommandV4")

    def __init__(self, world, wake_by="auto"):
        super().__init__(world)
        self._folder = world.home / "张 三/ZCode"
        self._lay_out_folder()
        self.settings = {"executable": "~/张 三/ZCode/ZCode", "wake_by": wake_by}
        self.configure()
        self.courier.install("--harness", "zcode")
        self.config = json.loads((world.home / ".zcode/cli/config.json").read_text())
        self.target, self.other = (
            Session("zcode", f"sess_{uuid.uuid4()}", None) for _ in range(2)
        )
        self.start()
        self.hook(self.target, "SessionStart", source="startup")
        self.courier.bind("helper", self.target)

    def _lay_out_folder(self):
        page = self._folder / PAGE
        page.parent.mkdir(parents=True)
        for entry in CHROMIUM.parent.iterdir():
            if not (self._folder / entry.name).exists():
                (self._folder / entry.name).symlink_to(entry)
        # A link would still show as Chromium's own path.
        (self._folder / "ZCode").touch()
        self.world.run("mount", "--bind", CHROMIUM, self._folder / "ZCode")
        shutil.copy(SUITE / "fixtures/zcode/index.html", page)
        esbuild = Path(shutil.which("esbuild", path=self.world.env["PATH"]))
        self.world.run(
            *("env", f"NODE_PATH={esbuild.parents[1]}", esbuild, "--bundle"),
            *(SUITE / "fixtures/zcode/app.js", f"--outdir={page.parent}"),
            '--define:process.env.NODE_ENV="production"',
        )

    def start(self, port=PORT):
        self._runtime, theirs = multiprocessing.Pipe()
        child = [sys.executable, "-P", zcode_runtime.__file__, str(theirs.fileno())]
        executable = self._folder / "ZCode"
        self._browser = Browser(self.world, port, executable, child, [theirs.fileno()])
        theirs.close()
        self.page = self.open_window(self.other)

    def quit(self):
        self._runtime.close()
        self._browser.quit()

    def restart(self, while_down):
        self.quit()
        result = while_down()
        self.start()
        return result

    def open_window(self, chat):
        page = self._browser.open((self._folder / PAGE).as_uri())
        page.await_true("globalThis.fixture")
        chats = [self.target.id, self.other.id]
        start = json.dumps([str(self.world.project), chats, chat.id])
        page.run(f"fixture.start(...{start})")
        return page

    def set(self, chat, **state):
        """Change a chat's state; `fixtures/zcode/store.js` lists the fields."""
        self.page.run(f"fixture.set({json.dumps(chat.id)}, {json.dumps(state)})")

    def get(self, chat, page=None):
        return (page or self.page).run(f"fixture.chats[{json.dumps(chat.id)}]")

    def row(self, chat):
        return f'li[data-task-item-key$=":{chat.id}"]'

    def shown(self):
        return self.page.run("fixture.view.panes[0]")

    def wakes(self, chat):
        return [each["text"] for each in self.get(chat)["received"]]

    def hook(self, chat, event, **fields):
        """Run the installed hook as ZCode would, and return its JSON, if any."""
        (group,) = self.config["hooks"]["events"][event]
        (hook,) = group["hooks"]
        payload = {"session_id": chat.id, "hook_event_name": event, **fields}
        payload["cwd"] = str(self.world.project)
        return self._converse(hook, [payload])

    def tool(self, chat, name, **arguments):
        client = {"name": "zcode-fixture", "version": "0"}
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}}
        meta = {"com.zcode/request-context": {"session_id": chat.id}}
        call = {"name": name, "arguments": arguments, "_meta": meta}
        messages = [
            {"id": 1, "method": "initialize", "params": hello | {"clientInfo": client}},
            {"method": "notifications/initialized"},
            {"id": 2, "method": "tools/call", "params": call},
        ]
        messages = [{"jsonrpc": "2.0", **message} for message in messages]
        server = self.config["mcp"]["servers"]["courier"]
        return self._converse(server, messages)["result"]

    def _converse(self, entry, messages):
        self._runtime.send(([entry["command"], *entry["args"]], messages))
        output = self._runtime.recv()
        return json.loads(output) if output else None

    def finish(self, message, wake=None):
        """Play the agent: take the task from the wake's prompt hook, and answer it."""
        wake = wake or self.wakes_for(message, self.target)[0]
        output = self.hook(self.target, "UserPromptSubmit", prompt=wake)
        assert output["hookSpecificOutput"]["hookEventName"] == "UserPromptSubmit"
        assert self.task.body in output["hookSpecificOutput"]["additionalContext"]
        answer = {"message_id": message, "body": self.task.answer}
        result = self.tool(self.target, "courier_return_result", **answer)
        assert not result["isError"], result
