"""A memory adapter: it hands each turn of a chat program to Courier's outbox.

It reads one turn to a line, as JSON with id, time, question and answer.
With --envelopes it only prints the envelopes, for `courier memory conformance`.
"""

import json
import subprocess
import sys
from typing import Any


def memory(*arguments: str, stdin: str = "") -> Any:
    """Run `courier memory`. A refusal goes to stderr, and raises."""
    command = ["courier", "memory", "--json", *arguments]
    printed = subprocess.check_output(command, input=stdin, encoding="utf-8")
    return json.loads(printed)


def envelope(turn: dict[str, str], seat: dict[str, str]) -> str:
    """One turn must always give one envelope, so that a repeat is harmless."""
    return json.dumps(
        {
            "event_id": f"chat-{turn['id']}",
            "actor": seat["presence"].split("/")[0],
            "presence": seat["presence"],
            "zone": seat["zone"],
            "plane": "episodic",
            "context": "primary",
            "source": "courier",
            "user_text": turn["question"],
            "assistant_text": turn["answer"],
            "captured_at": turn["time"],
            "metadata": {},
        }
    )


def main() -> None:
    seat = memory("status")
    for line in sys.stdin.buffer:
        text = envelope(json.loads(line), seat)
        if "--envelopes" in sys.argv:
            print(text)
            continue
        kept = memory("enqueue", stdin=text)
        if kept["state"] == "shadow":
            memory("stage", "--event-id", kept["event_id"])


if __name__ == "__main__":
    main()
