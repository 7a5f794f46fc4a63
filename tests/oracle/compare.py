"""Gives the same envelopes to musubi-harness and to Courier, and compares them."""

import json
import sqlite3
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import closing

from envelopes import envelopes
from musubi_harness import CapturePolicy, DeliveryStore, Outbox, TurnEnvelope

SERVICE_LIMIT = 32_768
SEAT = {"MUSUBI_ACTOR": "ada", "MUSUBI_PRESENCE": "ada/main", "MUSUBI_ZONE": "work"}


class Courier:
    def __init__(self, home):
        self.env = {"HOME": home, **SEAT}

    def run(self, *args, text=""):
        """Its JSON, or None for a refusal."""
        done = subprocess.run(
            [sys.argv[1], *args, "--json"],
            input=text.encode(),
            env=self.env,
            capture_output=True,
            check=False,
        )
        assert done.returncode in (0, 1), done
        return json.loads(done.stdout) if done.returncode == 0 else None


def frozen(record):
    request = record["request"]
    return request["body"].encode(), request["idempotency_key"], request["digest"]


def frozen_by_oracle(database, event_id):
    with closing(sqlite3.connect(database)) as connection:
        columns = "request_body, idempotency_key, request_digest"
        sql = f"SELECT {columns} FROM delivery_events WHERE event_id = ?"
        return connection.execute(sql, [event_id]).fetchone()


def compare(courier, database, envelope):
    try:
        expected = Outbox(database).enqueue(
            TurnEnvelope.from_mapping(envelope), CapturePolicy()
        )
    except (ValueError, TypeError):
        expected = None
    found = courier.run("memory", "enqueue", text=json.dumps(envelope))
    assert (found and {name: found[name] for name in expected or found}) == expected, (
        found,
        expected,
    )
    if expected is None or expected["disposition"] == "refuse":
        return "rejected" if expected is None else "refused"
    event_id = envelope["event_id"]
    DeliveryStore(database).stage(event_id)
    theirs, ours = (
        frozen_by_oracle(database, event_id),
        courier.run("memory", "stage", "--event-id", event_id),
    )
    if len(json.loads(theirs[0])["content"].encode()) > SERVICE_LIMIT:
        assert ours is None
        return "too large to stage"
    assert frozen(ours) == theirs
    return "staged alike"


def compare_remember(courier, database):
    text, seat = (
        "事实\n",
        ["--actor", "ada", "--presence", "ada/main", "--zone", "work"],
    )
    args = ["remember", "--event-id", "r1", "--source", "codex", "--importance", "9"]
    args += ["--topic", " b ", "--topic", "a", "--topic", "b"]
    oracle = [
        sys.executable,
        "-X",
        "utf8",
        "-m",
        "musubi_harness.cli.harness",
        "--db",
        database,
    ]
    subprocess.run(
        [*oracle, *args, *seat], input=text.encode(), capture_output=True, check=True
    )
    assert frozen(courier.run("memory", *args, text=text)) == frozen_by_oracle(
        database, "r1"
    )


def main():
    outcomes = Counter()
    with tempfile.TemporaryDirectory() as home:
        courier, database = Courier(home), f"{home}/oracle.db"
        try:
            for envelope in envelopes():
                try:
                    outcomes[compare(courier, database, envelope)] += 1
                except AssertionError as difference:
                    outcomes["DIFFERENT"] += 1
                    print(f"{json.dumps(envelope)[:500]}\n  {str(difference)[:300]}")
            compare_remember(courier, database)
        finally:
            courier.run("worker", "--stop")
    print(dict(outcomes))
    return int("DIFFERENT" in outcomes or len(outcomes) != 4)


if __name__ == "__main__":
    sys.exit(main())
