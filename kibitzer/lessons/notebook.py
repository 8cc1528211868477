"""The notebook: Markdown that the person and the agent may edit, and that the choice of a lesson reads."""

import re
from pathlib import Path

from kibitzer import files
from kibitzer.home import Home

_BULLET = re.compile(r"^(?:[-*+\s]|\d+[.)]\s)+")
_FIRST_PAGE = """\
# Notebook

## Stack

{stack}

## Follow-ups

<!-- One per line, naming a topic, such as "- python: when a generator beats a list". Tick one off with [x]. -->

## Levels

<!-- "- TOPIC: harder" or "- TOPIC: easier" moves that topic's lessons by one level. -->
"""


def path(home: Home) -> Path:
    return home.lessons / "notebook.md"


def read(home: Home) -> str:
    return files.read_text(path(home)) if path(home).exists() else ""


def start(home: Home, stacks: dict[str, list[str]]) -> None:
    """Write the first notebook, or fill in its stack if that is all still as it was written."""
    if read(home) in ("", _FIRST_PAGE.format(stack="")):
        lines = [f"- {Path(project).name}: {', '.join(topics)}" for project, topics in stacks.items()]
        files.replace(path(home), _FIRST_PAGE.format(stack="\n".join(dict.fromkeys(lines))).encode())


def lines(home: Home) -> list[dict[str, str]]:
    """Each line, with the headings that it stands under."""
    found = []
    headings: dict[int, str] = {}
    for line in map(str.strip, re.sub(r"(?s)<!--.*?(?:-->|$)", "", read(home)).splitlines()):
        if line.startswith("#"):
            depth = len(line) - len(line.lstrip("#"))
            headings = {level: name for level, name in headings.items() if level < depth} | {depth: line[depth:]}
        elif line:
            section = "".join(f"/{name.strip().lower()}" for name in headings.values())
            found.append({"section": section, "line": _BULLET.sub("", line)[:300]})
    return found
