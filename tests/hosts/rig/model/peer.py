"""The agent under hcom, which the token benchmark compares with.

hcom also tells it to acknowledge each task. It is spared that, in hcom's favour.
"""

import re
import shlex

from . import orders
from .conversation import Call, Conversation, Said, Told
from .mail import work
from .script import resume

NAME = re.compile(r"- Your name: (\w+)")
MESSAGE = re.compile(r"\[(request|inform) #(\d+)\] (\w+) → \w+: ([\w -]*\w)")


def next_action(conversation: Conversation) -> Said | Call | None:
    entries, tools = conversation.entries, conversation.tools
    told = (entry.text for entry in entries if isinstance(entry, Told))
    if not (name := NAME.search("\n".join(told))):
        return None
    spoke = [at for at, entry in enumerate(entries) if isinstance(entry, Said)]
    turn = entries[max(spoke, default=-1) + 1 :]
    text = "\n".join(e.text if isinstance(e, Told) else e.output or "" for e in turn)
    commands = [
        _send(name[1], sender, f"inform --reply-to {number}", work(body))
        for intent, number, sender, body in MESSAGE.findall(text)
        if intent == "request"
    ]
    if order := orders.HAND_OUT.search(text):
        tasks = orders.numbered_tasks(order["count"])
        commands += [_send(name[1], order["alias"], "request", task) for task in tasks]
    if not commands:
        return Said("Read.") if MESSAGE.search(text) else None
    action = resume(orders.run(" && ".join(commands), tools), turn, tools)
    return action if isinstance(action, Call) else Said("Sent.")


def _send(name: str, to: str, intent: str, text: str) -> str:
    return f"hcom send @{to} --intent {intent} --name {name} -- {shlex.quote(text)}"
