"""The code blocks of a page of the manual, to be run as they are written."""

import re

from .provision import ROOT
from .world import World

# Read on import: a checkout under /tmp is out of sight once the case runs.
_PAGES = {
    page.stem: page.read_text()
    for page in (ROOT / "README.md", *ROOT.glob("docs/guides/*.md"))
}


def section(page: str, heading: str) -> str:
    return _PAGES[page].split(f"\n## {heading}\n")[1].partition("\n## ")[0]


def blocks(text: str) -> list[tuple[str, str]]:
    """Each block's language and content."""
    return re.findall(r"^```(\w+)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def page_blocks(page: str) -> list[tuple[str, str]]:
    return blocks(_PAGES[page])


def follow(world: World, *steps: tuple[str, str]) -> str:
    """Run each shell block, and save any other as the file that its first line names.

    Returns what the commands have printed. One that fails ends the case.
    """
    printed = ""
    for language, content in steps:
        if language == "sh":
            printed += world.run("sh", "-ec", content).stdout
        else:
            name = content.partition("\n")[0].removeprefix("# ")
            (world.project / name).write_text(content)
    return printed
