"""One case's throw-away home, environment and model, and its evidence on failure."""

import os
import subprocess
from pathlib import Path

from .courier import Courier
from .model import agent
from .model.server import Model
from .waiting import DEADLINE


class World:
    def __init__(self, root, program_folders):
        self.root = root
        self._program_folders = program_folders
        self.home = root / "home"
        self.project = self.home / "project"
        self.project.mkdir(parents=True)
        # Every program gets this environment and no other. Hosts add to it.
        self.env = {
            "HOME": str(self.home),
            "PATH": os.pathsep.join([*map(str, program_folders), os.environ["PATH"]]),
            "LANG": "C.UTF-8",
            "SHELL": "/bin/sh",
        }
        self.model = Model(agent.decide)
        # Title to a function that returns text, called only if the case fails.
        self.evidence = {"model transcript": self.model.transcript}
        self.courier = Courier(self)

    def another_machine(self, name):
        """A second home, model and tmux server. It shares the loopback network."""
        other = World(self.root / name, self._program_folders)
        other.env["TMUX_TMPDIR"] = str(other.root)
        self.evidence[f"the machine {name}"] = other.collect_evidence
        return other

    def run(self, *command, check=True):
        """Run a program to its end in the project folder."""
        done = subprocess.run(
            command,
            cwd=self.project,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=DEADLINE,
            check=False,
        )
        if check and done.returncode != 0:
            raise AssertionError(
                f"{command} exited with {done.returncode}\n{done.stdout}{done.stderr}"
            )
        return done

    def start(self, *command, **streams):
        """Start a program that lasts until the case ends. Its output is evidence."""
        log = self.root / f"output-{len(self.evidence)}.log"
        self.keep_file(f"output of {' '.join(command)[:60]}", log)
        with log.open("w") as file:
            streams = {"stdin": subprocess.DEVNULL, "stdout": file, **streams}
            return subprocess.Popen(
                command,
                cwd=self.project,
                env=self.env,
                stderr=file,
                text=True,
                **streams,
            )

    def keep_file(self, title, path: Path):
        self.evidence[f"{title} ({path.name})"] = lambda: path.read_text()[-8000:]

    def collect_evidence(self):
        parts = []
        for title, collect in self.evidence.items():
            try:
                text = collect().strip()
            except Exception as error:
                text = f"unavailable: {error}"
            if text:
                parts.append(f"--- {title}\n{text}")
        return "\n".join(parts)
