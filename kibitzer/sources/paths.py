"""Paths as transcripts hold them: from any system, and perhaps long gone."""

import posixpath
import re
from functools import lru_cache

from kibitzer.bundle import vocabulary


def with_slashes(path: str) -> str:
    return path[0].upper() + path[1:].replace("\\", "/") if path[1:3] in (":\\", ":/") else path


def absolute(path: str, cwd: str | None) -> str:
    path = with_slashes(path)
    if path[1:3] == ":/" or path.startswith(("~", "$")):
        return path
    return posixpath.normpath(posixpath.join(with_slashes(cwd or ""), path))


def relative(path: str, root: str | None) -> str | None:
    prefix = (root or "").rstrip("/") + "/"
    return path[len(prefix) :] if root and path.startswith(prefix) else None


@lru_cache(maxsize=2000)
def file_kind(path: str) -> str:
    kinds = vocabulary("tools")["files"].items()
    return next((kind for kind, expression in kinds if re.search(expression, path[-300:])), "other")
