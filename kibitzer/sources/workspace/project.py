"""Which project a directory belongs to: the same one from every subdirectory and worktree."""

import re
from pathlib import Path
from typing import NamedTuple

from kibitzer.sources.paths import with_slashes

# Where tools keep worktrees. A deleted worktree can be known only by its place.
_WORKTREE_PLACES = re.compile(
    r"""(?x)(?P<root>
        (?P<nested>.+?)/\.(?:claude/)?worktrees/[^/]+
      | (?P<grouped>.+?/(?:conductor/workspaces|\.(?:warp|cursor)/worktrees)/[^/]+)/[^/]+
      | (?P<sibling>.+?)[-._]worktrees/[^/]+
    )(?:/|$)"""
)


class Place(NamedTuple):
    project: str  # the main checkout
    root: str  # the worktree


def find_place(cwd: str, fallback: Place | None = None) -> Place:
    """`fallback` is where the session was until now, for a directory in no repository."""
    cwd = with_slashes(cwd).rstrip("/") or "/"
    folder = Path(cwd)
    exists = folder.is_absolute() and _is_folder(folder)
    if not exists and (match := _WORKTREE_PLACES.match(cwd)):
        return Place(match["nested"] or match["grouped"] or match["sibling"], match["root"])
    ancestors = [folder, *folder.parents] if folder.is_absolute() else []
    # A repository of dotfiles does not make one project of everything in the home directory.
    ancestors = [candidate for candidate in ancestors if candidate == folder or candidate != Path.home()]
    for candidate in ancestors:
        if project := _main_checkout(candidate):
            return Place(project.resolve().as_posix(), candidate.as_posix())
    marked = (candidate.as_posix() for candidate in ancestors if _is_folder(candidate / ".kibitzer"))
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
        # A submodule has no commondir, and belongs to the repository around it.
        return (own / (own / "commondir").read_text(errors="replace").strip()).resolve()
    except (OSError, ValueError):
        return None


def _main_checkout(root: Path) -> Path | None:
    shared = git_folder(root)
    return shared and (shared.parent if shared.name in (".git", ".bare") else shared)


def _is_folder(path: Path) -> bool:
    try:
        return path.is_dir()
    except OSError:  # another user's directory, or a name too long
        return False
