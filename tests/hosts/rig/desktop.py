"""What the cases do with either desktop app, as its user or as Courier's operator."""

import json
import secrets

from .checks import Task, assert_fields
from .waiting import until

DRAFT = "fix the 登录 bu"


class Desktop:
    """An app with two chats. The user is in `other`; mail goes to `target`.

    A subclass sets the selectors and `page`, and provides `shown`, `wakes` and
    `finish`.
    """

    HARNESS: str
    PORT: int
    EDITOR: str
    SEND: str

    def __init__(self, world):
        self.world = world
        self.courier = world.courier
        world.evidence["page"] = lambda: self.page.run("document.body.innerText")

    def configure(self, allow_interrupt=False, grace_seconds=60, **settings):
        settings = {**self.settings, **settings}
        lines = [f"[apps.{self.HARNESS}]"]
        lines += [f"{name} = {json.dumps(value)}" for name, value in settings.items()]
        lines += ["[policy]", f"allow_interrupt = {json.dumps(allow_interrupt)}"]
        lines += ["[dispatch]", "retry_seconds = [0.2, 1, 2, 5, 10]"]
        lines += [f"grace_seconds = {grace_seconds}"]
        path = self.world.home / ".config/courier/apps.toml"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.with_suffix(".new").write_text("\n".join(lines))
        path.with_suffix(".new").replace(path)

    def element(self, selector):
        return f"document.querySelector({json.dumps(selector)})"

    def show(self, chat):
        self.page.await_true(self.element(self.row(chat)))
        self.page.run(f"{self.element(self.row(chat))}.click()")
        self.await_shown(chat)

    def await_shown(self, chat):
        until(f"{chat.id} to be on screen", lambda: self.shown() == chat.id)

    def draft(self):
        return self.page.run(f"{self.element(self.EDITOR)}?.textContent")

    def type(self, text):
        self.page.await_true(self.element(self.EDITOR))
        self.page.run(f"{self.element(self.EDITOR)}.focus()")
        self.page.call("Input.insertText", text=text)
        until("the draft to show", lambda: self.draft() == text)

    def clear_draft(self):
        def cleared():
            self.page.run(f"{self.element(self.EDITOR)}.focus()")
            self.page.press("a", 65, code="KeyA", modifiers=2, commands=["selectAll"])
            self.page.press("Backspace", 8)
            draft = self.draft()
            return not draft or draft.startswith("[COURIER_WAKE:")

        until("the draft to clear", cleared)

    def once(self, event, selector, script):
        """Run `script` at the next `event` within `selector`, before the app does."""
        self.page.run(f"""{{
            const listener = (event) => {{
                if (!event.target.closest({json.dumps(selector)})) return;
                removeEventListener("{event}", listener, true);
                {script};
            }};
            addEventListener("{event}", listener, true);
        }}""")

    def after_typing(self, script):
        """Run `script` as soon as a wake shows in the composer."""
        self.page.run(f"""new MutationObserver((_, observer) => {{
            if (!{self.element(self.EDITOR)}?.textContent.includes("WAKE")) return;
            observer.disconnect();
            {script};
        }}).observe(document, {{subtree: true, childList: true, characterData: true}})
        """)

    def count_events(self, event, selector):
        """Return a function that tells how many such events there have been since."""
        name = f"globalThis.count{secrets.token_hex(4)}"
        self.page.run(f"""{name} = 0; addEventListener("{event}", (event) => {{
            if (event.target.closest({json.dumps(selector)})) {name}++;
        }}, true)""")
        return lambda: self.page.run(name)

    def send(self, *flags):
        self.task = Task()
        return self.courier.send("helper", self.task.body, *flags)

    def call(self, tool, **arguments):
        """Call one of the controller's tools."""
        done = self.courier.run("call", tool, "--args", json.dumps(arguments))
        return json.loads(done.stdout)

    def await_held(self, message, reason):
        def job():
            job = self.courier.status(message)["dispatch_queue"]
            return job["reason"] == reason and job

        held = until(f"a hold for {reason}", job)
        assert DRAFT not in json.dumps(held, ensure_ascii=False), held
        return held

    def await_agent(self, **expected):
        """Wait for the Agent record to have these fields, and return it."""
        seen = []
        self.world.evidence["agent"] = lambda: json.dumps(seen[-1:])

        def matching():
            seen.append(self.call("courier_get_agent_status", alias="helper"))
            return expected.items() <= seen[-1].items() and seen[-1]

        return until(f"the agent to be {expected}", matching)

    def wakes_for(self, message, chat):
        return [wake for wake in self.wakes(chat) if message in wake]

    def assert_delivered(self, message, route):
        """One wake reached the target by `route`, none the other; then a result."""
        job = self.courier.await_job(message, "submitted")
        assert_fields(job, route=route)
        self.assert_answered_once(message)
        return job

    def assert_answered_once(self, message):
        until("the wake to arrive", lambda: self.wakes_for(message, self.target))
        self.finish(message)
        status = self.courier.await_completed(message)
        assert_fields(status, result=self.task.answer, receiver_identity="verified")
        assert len(self.wakes_for(message, self.target)) == 1, self.wakes(self.target)
        assert not self.wakes(self.other), self.wakes(self.other)
