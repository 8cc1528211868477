"""A repository's name, which is the same in all its clones: `github.com/owner/name`, or a path."""

import posixpath
import re
from pathlib import Path

from kibitzer import files
from kibitzer.bundle import vocabulary
from kibitzer.sources.paths import absolute, is_on_a_drive, with_slashes
from kibitzer.sources.workspace.project import git_folder, main_checkout

_REMOTE = re.compile(r'(?im)^[ \t]*\[remote[ \t]+"([^"\n]*)"\][^\[]*?^[ \t]*url[ \t]*=[ \t]*"?([^"\r\n]+)')
_URL = re.compile(r"(?:[\w+]+://(?:.*@)?([^/:]+)(?::\d*)?/|(?:.*@)?([^/:]+):)([^?#]+)")
# The names that ssh configurations give to a host, one for each account.
_HOST_ALIAS = re.compile(r"(?:ssh\.|www\.)?(github|gitlab)(?:\.com)?(?:[-_][\w-]*)?")
_MAX_LOCAL_CLONES = 5


def repository_name(url: str) -> str:
    """Without the scheme, credentials, port and letter case, in which two clones may differ."""
    url = with_slashes(url.strip().removeprefix("file://"))
    if url.startswith("/") or is_on_a_drive(url):
        return url.rstrip("/").removesuffix("/.git")
    url = url.lower()
    if found := _URL.match(url):
        host = found[1] or found[2]
        if alias := _HOST_ALIAS.fullmatch(host):
            host = f"{alias[1]}.com"
        url = f"{host}/{found[3].strip('/')}"
    elif url.count("/") == 1 and "." not in url.partition("/")[0]:
        url = f"github.com/{url}"  # as Copilot and `gh` write it
    return url.rstrip("/").removesuffix(".git")


def remote_in(command: str, output: str) -> str | None:
    """The address that a git command's output gives for the repository."""
    rules = vocabulary("outcomes")["output"]
    found = re.search(rules["asks_a_remote"], command) and re.search(rules["remote"], output[-2000:])
    return found[found.lastindex or 0] if found else None


def repository_if_own(url: str, cwd: str | None) -> str | None:
    """Agents also work on other repositories, so only one that is named like the working folder counts."""
    name = repository_name(url)
    is_own = posixpath.basename(name) in re.split(r"[/\\]", (cwd or "").lower())
    return name if is_own and _URL.match(url) else None


def repository_of(checkout: str) -> str | None:
    """By its `origin`, or else its first remote. A clone of a local checkout has that one's name."""
    name = None
    for _ in range(_MAX_LOCAL_CLONES):
        if not (url := _remote_url(Path(checkout))):
            break
        name = repository_name(absolute(url, checkout) if url.startswith(".") else url)
        if not (source := Path(name).is_absolute() and main_checkout(Path(name))):
            break
        name = checkout = source.resolve().as_posix()
    return name


def _remote_url(checkout: Path) -> str | None:
    try:
        with ((git_folder(checkout) or checkout) / "config").open(encoding="utf-8", errors="replace") as file:
            remotes = dict(_REMOTE.findall(file.read(files.MAX_TEXT_BYTES)))
    except OSError:  # no repository, or another user's
        return None
    return remotes.get("origin") or next(iter(remotes.values()), None)
