"""The scripted agent: a pure function from a conversation to the next action.

It has no memory and no link to the case. Every id that it uses, it has read in
the conversation, as a real model would have to.
"""

from . import mail, orders, peer
from .conversation import Call, Said
from .letters import DONE
from .script import Stuck


def decide(conversation):
    if action := peer.next_action(conversation):
        return action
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
    words.sort(key=lambda text: DONE in text)
    return Said("\n".join(words) or "Nothing more to do.")
