"""Kimi Code's real web UI in Chromium, standing in for its desktop app."""

from ..browser import CHROMIUM, Browser
from ..checks import wakes
from ..desktop import Desktop
from .kimi import Kimi, Web


class Server(Web):
    def ask_before_running(self, session, command):
        content = [{"type": "text", "text": f"Run `{command}`."}]
        prompt = {"content": content, "permission_mode": "manual"}
        self._call(f"/sessions/{session.id}/prompts", prompt)

    def describe(self, session):
        return self._call(f"/sessions/{session.id}")

    def queued(self, session):
        return self._call(f"/sessions/{session.id}/prompts")["queued"]

    def archive(self, session):
        self._call(f"/sessions/{session.id}:archive", {"archive": True})


class KimiPage(Desktop):
    """REST refuses Courier's token until `allow_rest`, so wakes go to the page."""

    HARNESS = "kimi"
    PORT = 49371
    EDITOR = ".composer .ProseMirror"
    SEND = ".composer button.send"
    # A method that a wake calls while it only looks, and the one that sends.
    LOOKS = ("__kimiAppClientDeps.current.api()", "getSession")
    SENDS = ("__kimiAppClientDeps.current.api()", "submitPrompt")

    def __init__(self, world, wake_by="auto"):
        super().__init__(world)
        self.kimi = Kimi(world)
        self.courier.install("--harness", "kimi")
        self._show_hooks_another_token()
        self._start_server()
        self.target, self.other = map(self.web.open_session, ("same", "same"))
        self.settings = {"executable": str(CHROMIUM), "wake_by": wake_by}
        self.settings["page_url"] = "http://127.0.0.1:*/*"
        self.configure()
        self.courier.bind("helper", self.target)
        self._open_window()

    def restart(self, while_down):
        """Kill the server and the window, so that no hook tells of it."""
        self._browser.quit()
        self._server.kill()
        self._server.wait()
        for instance in self.kimi.home.glob("server/instances/*.json"):
            instance.unlink()
        result = while_down()
        self._start_server()
        self._open_window()
        return result

    def _start_server(self):
        self._server = self.world.start("kimi", "web", "--no-open")
        self.web = Server(self.world, self.kimi.home)

    def _open_window(self):
        self._browser = Browser(self.world, self.PORT)
        self.page = self._browser.open("about:blank")
        skip_wizard = 'localStorage.setItem("kimi-web.onboarded", "1")'
        self.page.call("Page.enable")
        self.page.call("Page.addScriptToEvaluateOnNewDocument", source=skip_wizard)
        url = f"{self.web.url}/sessions/{self.other.id}#token={self.web.token}"
        self.page.call("Page.navigate", url=url)
        self.await_shown(self.other)
        self.page.await_true(self.element(self.EDITOR))

    def _show_hooks_another_token(self):
        """The server reads its token file too, so Courier gets a folder of its own."""
        self._token = self.world.home / "kimi-as-courier-sees-it/server.token"
        self._token.parent.mkdir()
        self._token.write_text("not-the-token")
        (self._token.parent / "server").symlink_to(self.kimi.home / "server")
        config = self.kimi.home / "config.toml"
        command = f'command = "env KIMI_CODE_HOME={self._token.parent} '
        config.write_text(config.read_text().replace('command = "', command))

    def allow_rest(self):
        self._token.write_text(self.web.token)

    def row(self, chat):
        return f'.se[data-session-id="{chat.id}"]'

    def shown(self):
        return self.page.run(f"{self.element('.se.on')}?.dataset.sessionId")

    def has_steered(self, message):
        """The page takes two requests to steer, and they go on after the key press."""
        events = self.kimi.home / "server" / "events" / f"{self.target.id}.jsonl"
        return message in events.read_text() and not self.web.queued(self.target)

    def wakes(self, chat):
        return wakes(self.world.model.history(chat.id))

    def finish(self, message):
        """The scripted model does the task by itself."""
        self.courier.await_completed(message)
        self.web.await_idle(self.target)
