"""Paths as transcripts hold them: from any system, and perhaps long gone."""

import posixpath
import re
from functools import lru_cache

from kibitzer.bundle import vocabulary


def with_slashes(path: str) -> str:
    path = path.removeprefix("\\\\?\\")  # the form of a long Windows path
    return path[0].upper() + path[1:].replace("\\", "/") if path[1:3] in (":\\", ":/") else path


@lru_cache(maxsize=2000)
def absolute(path: str, cwd: str | None) -> str:
    path, cwd = with_slashes(path), with_slashes(cwd or "")
    if path.startswith(("~", "$")):
        return path
    if is_on_a_drive(cwd):
        # Git Bash spells C:/ as /c/.
        path = re.sub(r"^/([a-zA-Z])/", lambda drive: f"{drive[1].upper()}:/", path.replace("\\", "/"))
    return posixpath.normpath(path if is_on_a_drive(path) else posixpath.join(cwd, path))


def relative(path: str, root: str | None) -> str | None:
    prefix = (root or "").rstrip("/") + "/"
    is_inside = path.startswith(prefix) or (is_on_a_drive(prefix) and path.lower().startswith(prefix.lower()))
    return path[len(prefix) :] if root and is_inside else None


def program_name(path: str) -> str:
    name = path.rpartition("/")[2].rpartition("\\")[2]
    return name[:-4].lower() if name[-4:].lower() in (".exe", ".cmd", ".bat") else name


def is_on_a_drive(path: str) -> bool:
    return path[1:3] == ":/"


@lru_cache(maxsize=2000)
def file_kind(path: str) -> str:
    kinds = vocabulary("tools")["files"].items()
    return next((kind for kind, expression in kinds if re.search(expression, path[-300:])), "other")
