"""What a shell command does, by the rules in `sql/vocabulary/commands.toml` and the user's own."""

import posixpath
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from kibitzer.bundle import vocabulary
from kibitzer.derive.command_rules import Command, Rules, split_up
from kibitzer.sources import plain_shell, powershell
from kibitzer.sources.paths import with_slashes
from kibitzer.sources.shell import SimpleCommand

_MAX_NESTING = 8
_ASSIGNMENT = re.compile(r"\w+=")
_RUNS_A_LINE = re.compile(r"-[a-z]*c")
_LOOKS_LIKE_POWERSHELL = re.compile(r"\s*(?:& |\$env:|\$\w+ ?= ?|(?:Get|Set|Select|Write|Push)-[A-Z])")
_TASK_WORD = re.compile(r"[A-Z]*[a-z0-9]+|[A-Z]+")
_FILTERS = ("read", "search", "list", "run", "edit")


class Step(Struct, frozen=True, gc=False):
    """One simple command, with wrappers such as `uv run` seen through."""

    actions: tuple[str, ...]
    name: str  # "go test", "npm run lint", "grep"
    operands: tuple[str, ...] = ()
    options: tuple[str, ...] = ()
    text: str = ""
    folder: str = ""  # where earlier `cd`s of the same line led
    piped: bool = False


class CommandClassifier:
    def __init__(self, own_rules: Mapping[str, list[str]]) -> None:
        data = vocabulary("commands")
        self._syntax = data["syntax"]
        # Each is given a command, the number of operands that its rule names, and the depth.
        self._launch: dict[str, Callable[[Command, int, int], list[Step]]] = {
            "wrappers": self._wrapped,
            "test_wrappers": self._wrapped_test,
            "shells": self._in_shell,
            "powershells": self._in_powershell,
            "interpreters": self._interpreted,
            "script_runners": self._package_script,
            "task_runners": self._tasks_run,
        }
        self._own = Rules(own_rules.items())
        self._known = Rules(data["commands"].items())
        self._launchers = Rules((kind, self._syntax[kind]) for kind in self._launch)
        self._tasks = {word: action for action, words in data["tasks"].items() for word in words}
        self._inert_options = frozenset(self._syntax["inert_options"])
        self._changes_folder = frozenset(self._syntax["changes_folder"])
        self.steps = lru_cache(maxsize=512)(self._line)
        self._outermost = lru_cache(maxsize=2000)(self._words)

    def _line(self, line: str, is_powershell: bool = False, depth: int = 0) -> tuple[Step, ...]:
        dialect = powershell if is_powershell or _LOOKS_LIKE_POWERSHELL.match(line) else plain_shell
        steps: list[Step] = []
        folder = ""
        for command in dialect.simple_commands(line):
            words = command.words
            if words[0].lower() in self._changes_folder:
                folder = _moved(folder, words[-1]) if len(words) > 1 else "~"
                continue
            for step in self._words(words, depth) if depth else self._outermost(tuple(words)):
                step = self._in_context(step, command, folder)
                if step.actions or not command.after_pipe:
                    steps.append(step)
        return tuple(steps)

    def _in_context(self, step: Step, command: SimpleCommand, folder: str) -> Step:
        """A redirection makes `cat` an edit; after a pipe, `grep` and `tail` only filter."""
        actions, operands = step.actions, step.operands
        targets = command.writes and tuple(name for name in command.writes if not name.startswith("/dev/"))
        if targets and step.name in self._syntax["text_writers"]:
            actions, operands = ("edit",), targets
        elif not operands and actions == ("read",):  # `cat <<EOF` reads no file
            actions = ()
        elif command.after_pipe and command.words[0] != "xargs" and step.name not in self._syntax["pipe_writers"]:
            actions = tuple([action for action in actions if action not in _FILTERS])
        folder = _moved(folder, step.folder) if step.folder else folder
        piped = step.piped or command.piped
        return Step(actions, step.name, operands, step.options, step.text or command.text, folder, piped)

    def _words(self, words: Sequence[str], depth: int = 0) -> list[Step]:
        start = 0
        while start < len(words) and _ASSIGNMENT.match(words[start]):
            start += 1
        if start == len(words) or depth > _MAX_NESTING:
            return []
        command = split_up(words[start:])
        actions, named = self._own.match(command)
        if actions:
            return self._step(command, actions, named)
        actions, named = self._known.match(command)
        kinds, skipped = self._launchers.match(command)
        if actions and (not kinds or (named >= skipped and actions != ["poll"])):
            return self._step(command, actions, named or int(actions == ["git"]))
        if kinds:
            return self._launch[kinds[0]](command, skipped, depth + 1)
        return self._step(command, self._script(words[start]))

    def _step(self, command: Command, actions: Iterable[str], named: int = 0) -> list[Step]:
        does_something = self._inert_options.isdisjoint(command.options)
        kept = tuple({action: None for action in actions if action != "none" and does_something})
        name = " ".join([command.program, *command.operands[:named]]) if named else command.program
        return [Step(kept, name, command.operands[named:], command.options)]

    def _wrapped(self, command: Command, skipped: int, depth: int) -> list[Step]:
        rest = command.words_from(skipped)
        if rest and "--" in command.words[: command.places[skipped] + 2]:
            rest = command.words[command.words.index("--") + 1 :]
        is_a_line = len(rest) == 1 and " " in rest[0] and depth <= _MAX_NESTING
        inner = list(self._line(rest[0], depth=depth)) if is_a_line else self._words(rest, depth)
        return inner or self._step(command, [])

    def _wrapped_test(self, command: Command, skipped: int, depth: int) -> list[Step]:
        if command.places[skipped : skipped + 1] != [command.places[0] + 1]:  # `rtk test -f a` is the shell's `test`
            return self._step(command, [])
        *before, last = self._wrapped(command, skipped, depth)
        return [*before, replace(last, actions=("test",)) if last.actions in ((), ("run",), ("check",)) else last]

    def _in_shell(self, command: Command, skipped: int, depth: int) -> list[Step]:
        if command.operands and any(map(_RUNS_A_LINE.fullmatch, command.options)):
            return list(self._line(command.operands[0], depth=depth))
        return self._interpreted(command, skipped, depth)

    def _in_powershell(self, command: Command, skipped: int, depth: int) -> list[Step]:
        if "-file" in command.options or not command.operands:
            return self._interpreted(command, skipped, depth)
        return list(self._line(" ".join(command.words_from(0)), is_powershell=True, depth=depth))

    def _interpreted(self, command: Command, skipped: int, depth: int) -> list[Step]:
        own_options = command.words[1 : command.places[0] if command.places else None]
        is_inline = any(word in ("-c", "-e", "-") for word in own_options)
        inner = [] if is_inline else self._words(command.words_from(skipped), depth)
        if inner and inner[0].actions and "-m" not in command.options:  # a script
            return [replace(inner[0], name=f"{command.program} {inner[0].name}")]
        return inner if inner and (inner[0].actions or inner[0].options) else self._step(command, ["run"])

    def _package_script(self, command: Command, skipped: int, depth: int) -> list[Step]:
        rest = command.words_from(skipped)
        task = self._task(rest[0]) if rest and "." not in rest[0] else []
        inner = [] if task else self._words(rest, depth)  # `yarn jest`, `bun run app.ts`
        return inner if inner and inner[0].actions else self._step(command, task, skipped + 1)

    def _tasks_run(self, command: Command, skipped: int, depth: int) -> list[Step]:
        tasks = [task for task in command.operands[skipped:] if "=" not in task]
        actions = [action for task in tasks for action in self._task(task)]
        builds_by_default = not tasks and command.program in ("make", "gmake")
        return self._step(command, ["build"] if builds_by_default else actions, len(command.operands))

    def _task(self, name: str) -> list[str]:
        actions = [self._tasks[word] for word in map(str.lower, _TASK_WORD.findall(name)) if word in self._tasks]
        # "check:types" and "run_tests" are named by their second word.
        return [action for action in actions if action not in ("check", "run")][:1] or actions[:1]

    def _script(self, word: str) -> list[str]:
        path = word.replace("\\", "/")
        stem, suffix = posixpath.splitext(posixpath.basename(path))
        if suffix[1:] in self._syntax["script_suffixes"]:
            named = [action for action in self._task(stem) if action != "none"]
            return [*named, "run"] if named in ([], ["prepare"]) else named
        is_local = "/" in path and not path.startswith(("/usr/", "/bin/"))
        return [self._tasks.get(stem, "run")] if is_local else []


def _moved(folder: str, target: str) -> str:
    target = with_slashes(target).replace("\\", "/")
    return target if target[1:3] == ":/" else posixpath.join(folder, target)
