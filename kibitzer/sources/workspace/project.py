"""Which checkout a directory belongs to: the same one from every subdirectory and worktree."""

import re
from pathlib import Path
from typing import NamedTuple

from kibitzer.sources.paths import with_slashes

# Someone's home folder, on any machine.
HOME = r"(?:(?:[A-Z]:|/mnt/[a-z])?/(?:Users|home)/[^/]+|/root)"
# Where tools keep worktrees. A deleted worktree can be known only by its place.
_WORKTREE_PLACES = re.compile(
    rf"""(?x)(?P<root>
        (?P<alone>.+?/\.codex/worktrees/[^/]+/[^/]+)
      | (?P<grouped>
            (?: .+?/(?:conductor/workspaces|\.(?:warp|cursor|t3|windsurf)/worktrees|\.claude-worktrees)
              | {HOME}/\.(?:[\w-]+/)?worktrees
            )/[^/]+
        )/[^/]+
      | (?P<nested>.+?)/\.(?:claude/|gemini/)?worktrees/[^/]+
      | (?P<sibling>.+?)[-._]{{1,2}}worktrees/[^/]+
    )(?:/|$)"""
)


class Place(NamedTuple):
    project: str  # the main checkout
    root: str  # the worktree


def find_place(cwd: str, fallback: Place | None = None) -> Place:
    """`fallback` is where the session was until now, for a directory in no repository."""
    cwd = with_slashes(cwd).rstrip("/") or "/"
    folder = Path(cwd)
    exists = is_folder(folder)
    if not exists and (match := _WORKTREE_PLACES.match(cwd)):
        return Place(match["alone"] or match["grouped"] or match["nested"] or match["sibling"], match["root"])
    ancestors = [folder, *folder.parents] if folder.is_absolute() else []
    # A repository of dotfiles does not make one project of everything in the home directory.
    ancestors = [candidate for candidate in ancestors if candidate == folder or candidate != Path.home()]
    for candidate in ancestors:
        if project := main_checkout(candidate):
            return Place(project.resolve().as_posix(), candidate.as_posix())
    marked = (candidate.as_posix() for candidate in ancestors if is_folder(candidate / ".kibitzer"))
    root = next(marked, None)
    return Place(root, root) if root else fallback or Place(cwd, cwd)


def current_place() -> Place:
    return find_place(str(Path.cwd()))


def git_folder(root: Path) -> Path | None:
    """The folder that all worktrees of a repository share."""
    marker = root / ".git"
    try:
        if marker.is_dir():
            return marker
        own = root / marker.read_text(errors="replace").removeprefix("gitdir:").strip()
        if (own / "commondir").exists():
            return (own / (own / "commondir").read_text(errors="replace").strip()).resolve()
        # A submodule belongs to the repository around it. Any other was made with --separate-git-dir.
        return own.resolve() if "modules" not in own.parts and (own / "HEAD").exists() else None
    except (OSError, ValueError):
        return None


def main_checkout(root: Path) -> Path | None:
    shared = git_folder(root)
    if not shared or shared.name in (".git", ".bare"):
        return shared and shared.parent
    return shared if _is_linked_worktree(root) else root


def _is_linked_worktree(root: Path) -> bool:
    marker = root / ".git"
    return marker.is_file() and "/worktrees/" in marker.read_text(errors="replace")


def is_home_or_above(folder: str) -> bool:
    """Such a folder may be a session's project, but the folders in it are no part of that."""
    return bool(re.fullmatch(HOME, folder)) or folder.count("/") < 2 or Path.home().is_relative_to(folder)


def is_folder(path: Path) -> bool:
    try:
        return path.is_absolute() and path.is_dir()
    except OSError:  # another user's directory, or a name too long
        return False
