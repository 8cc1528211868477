"""What a shell command does, by the rules in `sql/vocabulary/commands.toml` and the user's own."""

import posixpath
import re
from collections.abc import Iterable, Mapping
from fnmatch import translate
from functools import cache, lru_cache

from msgspec import Struct
from msgspec.structs import replace

from kibitzer.bundle import vocabulary
from kibitzer.sources.shell import SimpleCommand, simple_commands

_MAX_NESTING = 8
_ASSIGNMENT = re.compile(r"\w+=")
_TEXT_WRITERS = ("cat", "echo", "printf")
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


class _Rules:
    """Rules of the form "program word -option", longest first, each with a label."""

    def __init__(self, labelled: Iterable[tuple[str, str]]) -> None:
        split = [(label, rule.split()) for label, rule in labelled if rule.strip()]
        self._rules = sorted(split, key=lambda rule: -len(rule[1]))
        self._for_program = lru_cache(maxsize=2000)(self._select)

    def _select(self, program: str) -> list[tuple[str, int, list[re.Pattern[str]], list[re.Pattern[str]]]]:
        return [
            (
                label,
                len(words),
                [_glob(word) for word in words[1:] if word[0] not in "-+"],
                [_glob(word) for word in words[1:] if word[0] in "-+"],
            )
            for label, words in self._rules
            if _is_program(program, words[0])
        ]

    def match(self, program: str, operands: list[str], options: list[str]) -> tuple[list[str], int]:
        """The labels of the longest matching rules, and how many operands those rules name."""
        labels: list[str] = []
        longest = named = 0
        for label, length, words, flags in self._for_program(program):
            if length < longest:
                break
            if (
                len(words) <= len(operands)
                and all(map(re.Pattern.match, words, operands))
                and all(any(map(flag.match, options)) for flag in flags)
            ):
                labels.append(label)
                longest, named = length, len(words)
        return labels, named


class CommandClassifier:
    def __init__(self, own_rules: Mapping[str, list[str]]) -> None:
        data = vocabulary("commands")
        self._syntax = data["syntax"]
        self._own = _Rules((action, rule) for action, rules in own_rules.items() for rule in rules)
        self._known = _Rules((action, rule) for action, rules in data["commands"].items() for rule in rules)
        kinds = ("wrappers", "shells", "interpreters", "script_runners", "task_runners")
        self._launchers = _Rules((kind, rule) for kind in kinds for rule in self._syntax[kind])
        self._tasks = {word: action for action, words in data["tasks"].items() for word in words}
        self.steps = lru_cache(maxsize=512)(self._line)

    def _line(self, line: str, depth: int = 0) -> tuple[Step, ...]:
        steps: list[Step] = []
        folder = ""
        for command in simple_commands(line):
            if command.words[0] in ("cd", "pushd"):
                folder = posixpath.join(folder, command.words[-1]) if len(command.words) > 1 else "~"
                continue
            for step in self._words(command.words, depth):
                step = _in_context(step, command, folder)
                if step.actions or not command.after_pipe:
                    steps.append(step)
        return tuple(steps)

    def _words(self, words: list[str], depth: int) -> list[Step]:
        while words and _ASSIGNMENT.match(words[0]):
            words = words[1:]
        if not words or depth > _MAX_NESTING:
            return []
        program = words[0].rpartition("/")[2].removesuffix(".exe")
        places, options = _split_options(program, words)
        operands = [words[place] for place in places]

        def step(actions: Iterable[str], named: int = 0) -> list[Step]:
            inert = any(option in self._syntax["inert_options"] for option in options)
            kept = () if inert else tuple(dict.fromkeys(action for action in actions if action != "none"))
            return [Step(kept, " ".join([program, *operands[:named]]), tuple(operands[named:]), tuple(options))]

        own, named = self._own.match(program, operands, options)
        if own:
            return step(own, named)
        actions, named = self._known.match(program, operands, options)
        kinds, skipped = self._launchers.match(program, operands, options)
        if actions and (not kinds or (named >= skipped and actions != ["poll"])):
            return step(actions, named or int(actions == ["git"]))
        if not kinds:
            return step(self._script(words[0]))

        rest = words[places[skipped] :] if len(places) > skipped else []
        if "wrappers" in kinds:
            if "--" in words[: places[skipped] + 2 if rest else 0]:
                rest = words[words.index("--") + 1 :]
            return self._words(rest, depth + 1) or step([])
        if "shells" in kinds and rest and any(re.fullmatch(r"-[a-z]*c", option) for option in options):
            return list(self._line(rest[0], depth + 1))
        if "shells" in kinds or "interpreters" in kinds:
            is_inline = any(word in ("-c", "-e", "-") for word in words[1 : places[0] + 1 if places else None])
            inner = [] if is_inline else self._words(rest, depth + 1)
            if inner and inner[0].actions and "-m" not in options:  # a script
                return [replace(inner[0], name=f"{program} {inner[0].name}")]
            return inner if inner and (inner[0].actions or inner[0].options) else step(["run"])
        if "script_runners" in kinds:
            inner = self._words(rest, depth + 1)  # `yarn jest`, `bun run app.ts`
            task = self._task(rest[0]) if rest and "." not in rest[0] else []
            return step(task, skipped + 1) if task or not (inner and inner[0].actions) else inner
        tasks = [task for task in operands[skipped:] if "=" not in task]
        actions = [action for task in tasks for action in self._task(task)]
        return step(actions if tasks else ["build"] * (program in ("make", "gmake")), len(operands))

    def _task(self, name: str) -> list[str]:
        words = re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
        actions = [self._tasks[word] for word in words if word in self._tasks]
        # "check:types" and "run_tests" are named by their second word.
        return [action for action in actions if action not in ("check", "run")][:1] or actions[:1]

    def _script(self, path: str) -> list[str]:
        stem, suffix = posixpath.splitext(posixpath.basename(path))
        if suffix[1:] in self._syntax["script_suffixes"]:
            named = [action for action in self._task(stem) if action != "none"]
            return [*named, "run"] if named in ([], ["prepare"]) else named
        return [self._tasks.get(stem, "run")] if "/" in path and not path.startswith(("/usr/", "/bin/")) else []


def _in_context(step: Step, command: SimpleCommand, folder: str) -> Step:
    """A redirection makes `cat` an edit; after a pipe, `grep` and `tail` only filter."""
    actions, operands = step.actions, step.operands
    targets = tuple(name for name in command.writes if not name.startswith("/dev/"))
    if targets and step.name in _TEXT_WRITERS:
        actions, operands = ("edit",), targets
    elif not operands and actions == ("read",):  # `cat <<EOF` reads no file
        actions = ()
    elif command.after_pipe and command.words[0] != "xargs":
        actions = tuple(action for action in actions if action not in _FILTERS)
    folder = posixpath.join(folder, step.folder) if step.folder else folder
    piped = step.piped or command.piped
    return Step(actions, step.name, operands, step.options, step.text or command.text, folder, piped)


@cache
def _glob(choices: str) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, choices.split("|"))))


def _is_program(program: str, choices: str) -> bool:
    if "*" in choices or "?" in choices or "[" in choices:
        return bool(_glob(choices.rpartition("/")[2]).match(program))
    return program in choices.rpartition("/")[2].split("|")


@lru_cache(maxsize=2000)
def _value_options(program: str) -> frozenset[str]:
    tables = vocabulary("commands")["value_options"].items()
    return frozenset(option for programs, options in tables if _is_program(program, programs) for option in options)


def _split_options(program: str, words: list[str]) -> tuple[list[int], list[str]]:
    """Where the operands stand, and the options without their values."""
    takes_value = _value_options(program)
    places, options, is_value = [], [], False
    for place, word in enumerate(words[1:], start=1):
        if is_value:
            is_value = False
        elif word[0] in "-+":
            options.append(word.partition("=")[0])
            is_value = word in takes_value
        else:
            places.append(place)
    return places, options
