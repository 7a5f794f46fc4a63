"""Runs the example adapter of docs/memory.md. `courier` is on PATH."""

import json
import os
import subprocess
import sys

ADAPTER = [sys.executable, "docs/examples/memory_adapter.py"]
TURN = {"id": "7", "time": "2026-01-31T09:30:00Z", "question": "登录?", "answer": "🦀"}
os.environ.update(MUSUBI_ACTOR="ada", MUSUBI_PRESENCE="ada/main", MUSUBI_ZONE="work")


def run(*command, stdin=""):
    return subprocess.check_output(command, input=stdin, encoding="utf-8")


envelopes = run(*ADAPTER, "--envelopes", stdin=json.dumps(TURN))
run("courier", "memory", "conformance", "--source=courier", stdin=envelopes)
for _ in ("once", "again"):
    run(*ADAPTER, stdin=json.dumps(TURN, ensure_ascii=False))
[record] = json.loads(run("courier", "memory", "inspect", "--json"))
assert (record["event_id"], record["state"]) == ("chat-7", "pending"), record
assert "登录?" in record["request"]["body"], record
print("The example memory adapter: ok")
