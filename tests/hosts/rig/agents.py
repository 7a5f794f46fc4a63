"""Every host behind one interface, for the cases that hold for all of them."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from .catalogue import Case
from .hosts.claude import Claude
from .hosts.codex import Codex
from .hosts.copilot import Copilot
from .hosts.gemini import Gemini
from .hosts.kimi import Kimi
from .hosts.opencode import Kilo, Opencode
from .hosts.pi import Pi
from .hosts.qwen import Qwen
from .terminal import Terminal


@dataclass(frozen=True)
class Agent:
    name: str
    host: Callable
    route: str
    # What its terminal says when it asks whether to run a command.
    question: str
    # With these it runs commands without asking.
    permissive: tuple[str, ...]
    # The command line that opens a session again, without the session's id.
    resume: tuple[str, ...]
    # What it shows after a first Esc, if it wants a second.
    confirms_interrupt: str | None = None
    quit: str = "/quit"
    compact: str = "/compact"
    # Programs that its cases require, beyond the pinned hosts.
    needs: tuple[str, ...] = ()

    def open(self, world, *flags, install=(), is_compact=True):
        options = {"install": install, "is_compact": is_compact}
        (session,) = open_all(world, [self], *flags, **options)
        return session

    def interrupt(self, terminal: Terminal) -> None:
        if self.confirms_interrupt:
            # Two that arrive together read as one key.
            terminal.press("Escape")
            terminal.await_text(self.confirms_interrupt)
        terminal.press_and_await_change("Escape")


ASKING = {"bash": {"*": "ask", "sh gate.sh": "allow"}}


CLAUDE = Agent(
    "claude",
    Claude,
    "claude_socket",
    "Do you want to proceed?",
    ("--allowedTools", "Bash"),
    ("claude", "--permission-mode", "manual", "--resume"),
    quit="/exit",
)
CODEX = Agent(
    "codex",
    Codex,
    "codex_daemon",
    "Would you like to run",
    # Codex's sandbox for commands cannot always be nested inside the case's.
    ("--sandbox", "danger-full-access"),
    ("codex", "resume"),
)
GEMINI = Agent(
    "gemini",
    Gemini,
    "tmux",
    "Allow execution",
    ("--yolo",),
    ("gemini", "--resume"),
    # The space closes its list of completions, whose first entry may still be /clear.
    quit="/quit ",
    compact="/compress",
)
KIMI = Agent("kimi", Kimi, "tmux", "Approve once", (), ("kimi", "--yolo", "--session"))
OPENCODE = Agent(
    "opencode",
    lambda world: Opencode(world, permission=ASKING),
    "opencode_plugin",
    "Allow once",
    (),
    ("opencode", "--session"),
    confirms_interrupt="again to interrupt",
    quit="/exit",
)
KILO = replace(
    OPENCODE,
    name="kilo",
    host=lambda world: Kilo(world, permission=ASKING),
    resume=("kilo", "--session"),
    needs=("kilo",),
)
# It never asks before a command.
PI = Agent("pi", Pi, "pi_extension", "", (), ("pi", "--session"), needs=("pi",))
QWEN = Agent(
    "qwen",
    Qwen,
    "qwen_socket",
    "Allow execution",
    ("--yolo",),
    ("qwen", "--resume"),
    compact="/compress",
    needs=("qwen",),
)
AGENTS = (CLAUDE, CODEX, GEMINI, KIMI, OPENCODE, KILO, PI, QWEN)
# Its cases have Courier start it.
COPILOT = Agent(
    "copilot",
    Copilot,
    "pty",
    "Do you want to",
    (),
    (),
    confirms_interrupt="again",
    needs=("copilot",),
)


def open_all(world, agents, *flags, install=(), is_compact=True):
    """Install Courier, and open each agent in an idle terminal, bound by its name."""
    hosts = [agent.host(world) for agent in agents]
    world.courier.configure("[policy]\ntmux_wake = true\n")
    world.courier.install(*(f"--harness={agent.name}" for agent in agents), *install)
    if not is_compact:
        _remove_compact_flags(world)
    sessions = []
    for agent, host in zip(agents, hosts, strict=True):
        if agent is CODEX:
            host.trust_hooks()
        sessions.append(host.open_terminal(*flags))
        world.courier.bind(agent.name, sessions[-1])
        world.courier.await_rest(agent.name)
    return sessions


def _remove_compact_flags(world) -> None:
    """Leave Claude Code's and Codex's servers as an earlier release wrote them."""
    for file in (*world.home.glob("*/.claude.json"), *world.home.glob("*/config.toml")):
        flags = r',\s*"--compact",\s*"--tool-timeout=\d+"'
        file.write_text(re.sub(flags, "", file.read_text()))


def for_each(agents, default=()):
    """Make `function(world, agent)` a case for each agent, named `AGENT-FUNCTION`."""

    def declare(function):
        return tuple(
            Case(
                f"{agent.name}-{function.__name__}".replace("_", "-"),
                lambda world, agent=agent: function(world, agent),
                default=agent in default,
                needs=agent.needs,
            )
            for agent in agents
        )

    return declare
