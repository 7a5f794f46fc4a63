"""The scripted agent: a pure function from a conversation to the next action.

It has no memory and no link to the case. Every id that it uses, it has read in
the conversation, as a real model would have to.
"""

from . import mail, orders
from .conversation import Said
from .script import Stuck


def decide(conversation):
    try:
        action = mail.next_call(conversation) or orders.next_action(conversation)
    except Stuck as reason:
        return Said(f"Stuck: {reason}")
    return action or Said("Nothing more to do.")
