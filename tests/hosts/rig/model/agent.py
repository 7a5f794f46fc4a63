"""The scripted agent: a pure function from a conversation to the next action.

It has no memory and no link to the case. Every id that it uses, it has read in
the conversation, as a real model would have to.
"""

from . import mail, orders
from .conversation import Call, Said
from .script import Stuck


def decide(conversation):
    words = []
    for duty in (mail, orders):
        try:
            action = duty.next_action(conversation)
        except Stuck as reason:
            return Said(f"Stuck: {reason}")
        if isinstance(action, Call):
            return action
        if action:
            words.append(action.text)
    return Said("\n".join(words) or "Nothing more to do.")
