"""The `courier` command, as an operator types it."""

import json

from .waiting import until

TURN_ENDS = ("Stop", "AfterAgent", "session.idle")


class Courier:
    def __init__(self, world):
        self._world = world
        log = world.home / ".local/share/courier/mailbox.sqlite3.log"
        world.keep_file("worker log", log)
        for command in ("sessions", "list"):
            world.evidence[f"courier {command}"] = lambda command=command: json.dumps(
                self.json(command)
            )

    def run(self, *arguments, check=True):
        return self._world.run("courier", *arguments, check=check)

    def json(self, *arguments):
        return json.loads(self.run(*arguments, "--json").stdout)

    def install(self, *flags):
        self.run("install", *flags, "--allow-tools", "--apply")

    def configure(self, toml):
        file = self._world.home / ".config/courier/apps.toml"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(toml)

    def bind(self, alias, session):
        self.run("bind", alias, "--harness", session.harness, "--session", session.id)

    def send(self, alias, body, *flags):
        return self.json("send", alias, body, *flags)["id"]

    def status(self, message):
        return self.json("status", message)

    def only_message(self):
        items = self.json("list")["items"]
        assert len(items) == 1, items
        return self.status(items[0]["id"])

    def await_job(self, message, *states):
        """Wait for the message's dispatch job to reach one of `states`."""

        def reached():
            job = self.status(message)["dispatch_queue"]
            return job["state"] in states and job

        return until(f"the dispatch job to be {' or '.join(states)}", reached)

    def await_hold(self, message, reason):
        def held():
            job = self.status(message)["dispatch_queue"]
            return job["reason"] == reason and job

        return until(f"the wake to be held as {reason}", held)

    def agent(self, alias):
        arguments = ["--args", json.dumps({"alias": alias})]
        agent = self.json("call", "courier_get_agent_status", *arguments)
        self._world.evidence[f"status of {alias}"] = lambda: json.dumps(agent)
        return agent

    def await_activity(self, alias, *states):
        what = f"{alias} to be {' or '.join(states)}"
        until(what, lambda: self.agent(alias)["turn_state"] in states)

    def await_rest(self, alias):
        """Wait until a turn's last hook has run, so that only a wake can bring mail."""

        def rests():
            agent = self.agent(alias)
            is_idle = agent["turn_state"] in ("idle", "stop_observed")
            return is_idle and agent["last_hook"]["last_event"] in TURN_ENDS

        until(f"{alias} to end its turn", rests)

    def binding(self, alias):
        (found,) = (b for b in self.json("sessions")["bindings"] if b["alias"] == alias)
        return found

    def await_completed(self, message):
        until("a result", lambda: self.status(message)["state"] == "completed")
        return self.status(message)

    def stop_worker(self):
        self.run("worker", "--stop", check=False)
