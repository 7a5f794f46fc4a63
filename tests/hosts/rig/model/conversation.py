"""A model request and its answer, free of any wire format."""

import re
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Told:
    """Text put into the conversation by the user, a wake or a hook."""

    text: str


@dataclass(frozen=True)
class Said:
    """Text from the model. It ends a turn."""

    text: str


@dataclass
class Call:
    """A tool call by the model. `output` is set once the host has answered."""

    tool: str
    arguments: dict = field(default_factory=dict)
    output: str | None = None


@dataclass(frozen=True)
class Conversation:
    """All that the scripted agent may see: the history and the tools on offer."""

    entries: list[Told | Said | Call]
    tools: frozenset[str]


def bare_name(name):
    """Hosts put the server's name before a tool's, each in its own way."""
    return re.sub(r"^(mcp__\w+?__|(mcp_)?courier(__|[_-])(?=courier_))", "", name)


def text_of(content):
    """Flatten content, which the formats give as a string or a list of parts."""
    if isinstance(content, list):
        return "\n".join(part.get("text", "") for part in content)
    return content or ""
