"""What a stretch of a conversation has cost its model."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass

from .model.conversation import Call, Said, Told
from .model.letters import FRAMING
from .world import World

# A wake, and a hook's words up to where a host closes its wrapper or starts a new part.
COURIERS_WORDS = re.compile(
    rf"\[COURIER_WAKE:.*|(?:Courier: |Courier mail |{FRAMING}:).*(?:\n[^<\n].*)*"
)


@dataclass(frozen=True)
class Cost:
    requests: int
    # Bytes that Courier wrote: its wakes, its hooks' words and its tools' replies.
    own: int
    # All bytes that the context gained, with the host's wrappers and the model's calls.
    context: int


class Meter:
    """Measures one session from now on."""

    def __init__(self, world: World, session: str | None) -> None:
        self._model, self._session = world.model, session
        self._requests = len(world.model.requests(session))
        self._entries = len(world.model.history(session))

    def read(self, texts: Iterable[str], with_answers: bool = True) -> Cost:
        """`texts` are the tasks and results themselves, which neither figure counts."""
        texts = list(texts)
        entries = self._model.history(self._session)[self._entries :]
        counted = [e for e in entries if with_answers or not isinstance(e, Said)]

        def size(parts: Iterable[str]) -> int:
            whole = "".join(parts)
            for text in texts:
                whole = whole.replace(text, "")
            return len(whole.encode())

        requests = len(self._model.requests(self._session)) - self._requests
        return Cost(requests, size(map(_own, entries)), size(map(_whole, counted)))


def _whole(entry: Told | Said | Call) -> str:
    if isinstance(entry, Call):
        arguments = json.dumps(entry.arguments, separators=(",", ":"))
        return entry.tool + arguments + (entry.output or "")
    return entry.text


def _own(entry: Told | Said | Call) -> str:
    if isinstance(entry, Told):
        return "".join(COURIERS_WORDS.findall(entry.text)).removesuffix(
            "</hook_context>"
        )
    if isinstance(entry, Call) and entry.tool.startswith("courier_"):
        # Codex puts a line of its own first.
        return re.sub(r"\AWall time: .*\n", "", entry.output or "")
    return ""
