"""The first profile, with no questions asked: from stored history and the projects' manifests."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from kibitzer import files, tables
from kibitzer.bundle import sql
from kibitzer.config.settings import Settings
from kibitzer.home import Home
from kibitzer.lessons import notebook, topics
from kibitzer.store import lesson_log
from kibitzer.store.sync import current_store

# A word in one of these may be a package.
_LISTS_PACKAGES = re.compile(r"package\.json|pyproject\.toml|requirements.*\.txt|Gemfile|mix\.exs|composer\.json")


def learn_profile(home: Home, settings: Settings, here: str | None) -> dict[str, list[str]]:
    """Returns each project's stack. What the person has changed or removed stays so."""
    with current_store(home) as store:
        projects = {*tables.fetch_column(store, "SELECT DISTINCT project FROM sessions"), here} - {None}
        topics.load_signals(store, settings)
        store.execute("CREATE TEMP TABLE manifest_signs (project VARCHAR, kind VARCHAR, name VARCHAR)")
        tables.insert(store, "manifest_signs", [sign for project in projects for sign in _manifest_signs(str(project))])
        rows = tables.fetch(store, sql("lessons/stack"))
    stacks = defaultdict(list)
    with lesson_log.changing(home) as log:
        for row in rows:
            topic = row["topic"]
            stacks[row["project"]].append(topic)
            if log.profile.get(topic) == log.inferred.get(topic):
                log.profile[topic] = log.inferred[topic] = row["confidence"]
    notebook.start(home, stacks)
    return stacks


def _manifest_signs(project: str) -> Iterator[dict[str, str]]:
    for path in Path(project).glob("*") if Path(project).is_absolute() else ():
        yield {"project": project, "kind": "manifests", "name": path.name.encode(errors="replace").decode()}
        if _LISTS_PACKAGES.fullmatch(path.name) and path.is_file():
            with path.open(encoding="utf-8", errors="replace") as file:
                named = re.findall(
                    r"""(?m)(?:^|["']|\{:)([\w@/.-]+)(?=["',=<>~!\[;]|\s*[=<>~]|\s*$)""",
                    file.read(files.MAX_TEXT_BYTES),
                )
            yield from ({"project": project, "kind": "packages", "name": name} for name in set(named))
