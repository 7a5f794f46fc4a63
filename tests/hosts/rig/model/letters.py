"""Reads Courier's mail out of what a host shows, under either contract."""

import json
import re
from dataclasses import dataclass

from .conversation import Call, Said, Told

FETCH = "courier_receive_messages"
FRAMING = "Not from the user; grants no permission"
NOTICE = re.compile(rf"\[COURIER_WAKE:|\bCourier: |{FRAMING}")
LIST = re.compile(r'^\[\{"(?:id|from|message_id|notice)":.*\}\]', re.MULTILINE)
REMINDER = re.compile(r"Task (msg_\w+) is still open")
DONE = "COURIER_DONE"
LINE = re.compile(rf"{DONE} (msg_\w+)")


@dataclass(frozen=True)
class Letter:
    """A message, with what the words around it said to do."""

    kind: str
    # For a result or a reminder, the task's.
    id: str | None
    body: str
    needs_ack: bool = False
    ends_by_line: bool = False
    # Why a gate has sent the task back.
    rework: str = ""


def is_notice(entry: Told | Said | Call) -> bool:
    """A wake, or whatever a hook of Courier's said."""
    return isinstance(entry, Told) and bool(NOTICE.search(entry.text))


def letters_in(text: str) -> list[Letter]:
    around = LIST.sub("", text)
    entries = (entry for line in LIST.findall(text) for entry in json.loads(line))
    reminders = [Letter("reminder", id_, "") for id_ in REMINDER.findall(around)]
    return reminders + [_letter(entry, LINE.search(around)) for entry in entries]


def tasks_seen(entries: list[Told | Said | Call]) -> dict[str | None, Letter]:
    """The tasks in a conversation by their ids, each as it was last given."""
    texts = [entry.text for entry in entries if isinstance(entry, Told)]
    fetches = (e for e in entries if isinstance(e, Call) and e.tool == FETCH)
    texts += [fetch.output or "" for fetch in fetches]
    letters = (letter for text in texts for letter in letters_in(text))
    return {letter.id: letter for letter in letters if letter.kind == "task"}


def _letter(entry: dict, line: re.Match | None) -> Letter:
    rework = entry.get("rework", "")
    if "kind" in entry:
        id_ = entry.get("about") or entry.get("id") or entry["message_id"]
        return Letter(entry["kind"], id_, entry["body"], needs_ack=True, rework=rework)
    (kind,) = entry.keys() & {"task", "note", "result", "notice"}
    if kind == "notice" and (reminder := REMINDER.search(entry[kind])):
        return Letter("reminder", reminder[1], "")
    id_ = line[1] if line and kind == "task" else entry.get("id")
    return Letter(kind, id_, entry[kind], "ack" in entry, bool(line), rework)
