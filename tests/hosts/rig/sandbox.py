"""Starts a case in new network, mount and PID namespaces, with no inherited variable.

`rig.inside` takes over within them.
"""

import os
import subprocess
import sys
from pathlib import Path

from . import provision

SUITE = Path(__file__).resolve().parents[1]
TOOLS = ("unshare", "mount", "ip", "tmux")
CASE_DEADLINE = 600


class Sandbox:
    def __init__(self, needs):
        folders = [str(provision.tool(name).parent) for name in (*TOOLS, *needs)]
        path = os.pathsep.join(dict.fromkeys([*folders, *provision.SYSTEM_PATH]))
        self._env = {"PATH": path, "LANG": "C.UTF-8"}
        self._unshare = ["unshare", "--net", "--mount", "--pid", "--mount-proc"]
        self._unshare += ["--fork", "--kill-child"]
        if os.geteuid() != 0:
            self._unshare += ["--user", "--map-root-user"]
        if (probe := self._enter("true")).returncode != 0:
            raise provision.Missing(
                f"cannot create namespaces ({probe.stdout.decode().strip()}); "
                "allow user namespaces, or run as root"
            )

    def run(self, name, hosts, binary):
        """Run one case, and return whether it passed and what it printed."""
        python = [sys.executable, "-B", "-u", "-m", "rig.inside"]
        try:
            done = self._enter(*python, name, hosts, binary)
        except subprocess.TimeoutExpired:
            return False, f"{name} was killed after {CASE_DEADLINE} s\n"
        return done.returncode == 0, done.stdout.decode(errors="replace")

    def _enter(self, *command):
        return subprocess.run(
            [*self._unshare, *command],
            cwd=SUITE,
            env=self._env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=CASE_DEADLINE,
            check=False,
        )
