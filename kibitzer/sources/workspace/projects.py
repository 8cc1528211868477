"""Which folders are one project: the clones and worktrees of a repository, also once they are deleted.

A project is called by one of its folders. What is known of each folder is a log in the state folder, so that the
hook can read it and add to it without the store.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import msgspec
from msgspec import Struct

from kibitzer import files
from kibitzer.home import Home
from kibitzer.sources.events import Payload
from kibitzer.sources.paths import is_on_a_drive
from kibitzer.sources.workspace.project import HOME, find_place, is_folder, is_home_or_above, main_checkout
from kibitzer.sources.workspace.remotes import repository_of

_AMONG_WORKTREES = re.compile(r"(?:worktrees|/wt|/conductor/workspaces)/(.+)")


class Folder(Struct, omit_defaults=True, frozen=True):
    path: str
    exists: bool = False
    worktree_of: str | None = None  # as git recorded it
    repositories: tuple[str, ...] = ()  # all that it was seen to be a clone of
    branch: str | None = None  # one that a session there was on
    # What the user has said.
    joined_to: str | None = None
    is_apart: bool = False
    name: str | None = None


class Projects:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._stamp: files.Stamp = None
        self._unsaved: set[str] = set()
        self._checkouts: dict[str, str] = {}
        self.folders: dict[str, Folder] = {}
        self._reload()

    def of(self, folder: str) -> str:
        return self._grouping.projects.get(folder, folder)

    def folders_of(self, project: str) -> list[str]:
        return self._grouping.members.get(project, [project])

    def repositories(self, project: str) -> list[str]:
        """Those of the project's own folder first, and of those the latest."""
        folders = [self.folders[path] for path in self.folders_of(project) if path in self.folders]
        return list(dict.fromkeys(name for folder in folders for name in reversed(_repositories(folder))))

    def name(self, project: str) -> str | None:
        named = (self.folders[path].name for path in self.folders_of(project) if path in self.folders)
        return next(filter(None, named), None)

    def assign(self, payload: Payload) -> None:
        """Give a live event its project. Each worktree is looked at once."""
        if payload.root:
            self._reload()
            if payload.root not in self._checkouts:
                self._checkouts[payload.root] = self.look_at(payload.root)
                self.save()
            payload.project = self.of(self._checkouts[payload.root])

    def look_at(self, root: str) -> str:
        """Note what the disk says of a worktree. Returns its main checkout."""
        if not is_folder(Path(root)):
            self.update(root, exists=False)
            return root if self.folders[root].worktree_of else find_place(root).project
        if not (main := main_checkout(Path(root))):
            self.update(root, exists=True)
            return root
        checkout = main.resolve().as_posix()
        self.update(root, exists=True, worktree_of=checkout)
        self.update(checkout, exists=True, worktree_of=None)
        self.add_repository(checkout, repository_of(checkout))
        return checkout

    def add_repository(self, path: str, repository: str | None) -> None:
        known = self.folders.get(path, Folder(path)).repositories
        if repository and re.search(r"\w", posixpath.basename(repository)) and repository not in known:
            self.update(path, repositories=(*known, repository))

    def update(self, path: str, **facts: object) -> None:
        folder = msgspec.structs.replace(self.folders.get(path, Folder(path)), **facts)
        if folder != self.folders.get(path):
            self.folders[path] = folder
            self._unsaved.add(path)
            vars(self).pop("_grouping", None)

    def set_apart(self, path: str) -> None:
        """Its worktrees go with it, and the rest of its project stays together."""
        members = self.folders_of(self.of(path))
        leaving = [each for each in members if path in (each, self.folders[each].worktree_of)]
        staying = [each for each in members if each not in leaving]
        for each in leaving:
            self.update(each, joined_to=None, name=None)
        for each in staying:
            if self.folders[each].joined_to in leaving:
                self.update(each, joined_to=None if each == staying[0] else staying[0])
        self.update(path, is_apart=True)

    def save(self, projects: Collection[str] | None = None) -> None:
        """What has changed; of these projects only, if they are given."""
        unsaved = [path for path in self.folders if path in self._unsaved]
        if paths := [path for path in unsaved if projects is None or self.of(path) in projects]:
            self._home.prepare()
            files.append(self._home.projects, b"\n" + self._lines(paths))  # the newline ends a torn line
            self._unsaved -= set(paths)

    def keep_only(self, projects: Collection[str]) -> None:
        files.replace(self._home.projects, self._lines([path for path in self.folders if self.of(path) in projects]))

    def _lines(self, paths: list[str]) -> bytes:
        return msgspec.json.Encoder().encode_lines([self.folders[path] for path in paths])

    def _reload(self) -> None:
        if (stamp := files.stamp(self._home.projects)) != self._stamp:
            self._stamp, self.folders = stamp, {}
            vars(self).pop("_grouping", None)
            for line in self._home.projects.read_bytes().splitlines() if stamp else []:
                with suppress(ValueError):  # an empty line, or one that a crash left torn
                    folder = msgspec.json.decode(line, type=Folder)
                    self.folders[folder.path] = folder

    @cached_property
    def _grouping(self) -> "_Grouping":
        return _Grouping(self.folders)


class _Grouping:
    """Folders are linked by what is known of them. One that is gone, and has no link, may be placed by its path."""

    def __init__(self, folders: dict[str, Folder]) -> None:
        self._folders = folders
        self._parents: dict[str, str] = {}
        self._by_name: dict[str, set[str]] = defaultdict(set)
        self._with_remote = {path for path, folder in folders.items() if folder.repositories}
        for folder in folders.values():
            for other in _links(folder):
                self._join(folder.path, other)
            if not _AMONG_WORKTREES.search(folder.path) and not folder.worktree_of:
                for name in (folder.path, *folder.repositories):
                    self._by_name[posixpath.basename(name).lower()].add(folder.path)
        for folder in folders.values():
            if not (folder.exists or folder.worktree_of or folder.is_apart):
                self._guess(folder)

        groups = defaultdict(list)
        for folder in sorted(folders.values(), key=self._rank):  # among equals, the first seen stays first
            groups[self._group(folder.path)].append(folder.path)
        self.members = {paths[0]: paths for paths in groups.values()}
        self.projects = {path: project for project, paths in self.members.items() for path in paths}

    def _guess(self, folder: Folder) -> None:
        """A guess never makes one project of two repositories."""
        enclosing = None if folder.repositories else self._enclosing(folder)
        guess = enclosing or self._sibling(folder) or self._namesake(folder)
        if guess and not {self._group(folder.path), self._group(guess)} <= self._with_remote:
            self._join(folder.path, guess)

    def _rank(self, folder: Folder) -> tuple[bool, ...]:
        """The folder that best stands for its project comes first."""
        is_worktree = bool(folder.worktree_of or _AMONG_WORKTREES.search(folder.path))
        is_part = not folder.exists and bool(self._enclosing(folder) or self._sibling(folder))
        return bool(folder.joined_to), is_worktree, not folder.exists, is_part

    def _enclosing(self, folder: Folder) -> str | None:
        """The repository that it was a subfolder of."""
        parents = (self._folders.get(parent.as_posix()) for parent in Path(folder.path).parents)
        repositories = (each for each in parents if each and (each.branch or each.repositories or each.worktree_of))
        return next((each.path for each in repositories if not is_home_or_above(each.path)), None)

    def _sibling(self, folder: Folder) -> str | None:
        """`shop-fix-login` on the branch `fix/login` was a worktree of `shop`, as `git worktree add` names them."""
        parent, name = posixpath.split(folder.path)
        for cut in re.finditer(r"[-._]+", name):
            sibling = f"{parent}/{name[: cut.start()]}"
            if sibling in self._folders and _words(folder.branch or "").endswith(_words(name[cut.end() :])):
                return sibling
        return None

    def _namesake(self, folder: Folder) -> str | None:
        """Tools keep worktrees under the repository's name. Only one project of the same user may have it."""
        found = _AMONG_WORKTREES.search(folder.path)
        named = (path for name in found[1].lower().split("/")[:2] for path in self._by_name[name]) if found else ()
        groups = {self._group(path) for path in named if _home_of(path) in (None, _home_of(folder.path))}
        groups.discard(self._group(folder.path))
        return groups.pop() if len(groups) == 1 else None

    def _group(self, node: str) -> str:
        while node in self._parents:
            node = self._parents[node]
        return node

    def _join(self, one: str, other: str) -> None:
        one, other = self._group(one), self._group(other)
        if one != other:
            self._parents[one] = other
            if one in self._with_remote:
                self._with_remote.add(other)


def _links(folder: Folder) -> Iterator[str]:
    if folder.joined_to:
        yield folder.joined_to
    if not folder.is_apart:
        if is_on_a_drive(folder.path):
            yield folder.path.lower()  # Windows ignores letter case
        yield from [folder.worktree_of] if folder.worktree_of else _repositories(folder)


def _repositories(folder: Folder) -> tuple[str, ...]:
    """A repository may change its owner. But a folder that held two different ones must not make them one."""
    is_one = len({posixpath.basename(name) for name in folder.repositories}) == 1
    return folder.repositories if is_one and not folder.is_apart else ()


def _words(text: str) -> str:
    return "-" + re.sub(r"[\W_]+", "-", text.lower())


def _home_of(path: str) -> str | None:
    found = re.match(HOME, path)
    return found[0] if found else None
