"""Rules of the form "program word -option", and commands split up to be matched against them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from fnmatch import translate
from functools import cache, lru_cache
from typing import NamedTuple

from kibitzer.bundle import vocabulary
from kibitzer.sources.paths import program_name

_CMDLET = re.compile(r"[A-Z][A-Za-z]+-[A-Za-z]+")


class Command(NamedTuple):
    words: Sequence[str]
    program: str
    operands: tuple[str, ...]
    places: list[int]  # of the operands among the words
    options: tuple[str, ...]  # without their values

    def words_from(self, operand: int) -> Sequence[str]:
        return self.words[self.places[operand] :] if operand < len(self.places) else ()


def split_up(words: Sequence[str]) -> Command:
    program, ignores_case, takes_value = _program(words[0])
    places, options, is_value = [], [], False
    for place in range(1, len(words)):
        word = words[place]
        if is_value:
            is_value = False
        elif word[0] in "-+":
            word = word.lower() if ignores_case else word
            options.append(word.partition("=")[0])
            is_value = word in takes_value
        else:
            places.append(place)
    return Command(words, program, tuple([words[place] for place in places]), places, tuple(options))


class _Rule(NamedTuple):
    length: int
    order: int
    label: str
    operands: list[str]
    options: list[str]

    def matches(self, command: Command) -> bool:
        return (
            len(self.operands) <= len(command.operands)
            and all(map(re.Pattern.match, map(_glob, self.operands), command.operands))
            and all(any(map(_glob(option).match, command.options)) for option in self.options)
        )


class Rules:
    def __init__(self, rules_by_label: Iterable[tuple[str, list[str]]]) -> None:
        self._by_program: dict[str, list[_Rule]] = defaultdict(list)
        labelled = [(label, rule.split()) for label, rules in rules_by_label for rule in rules if rule.strip()]
        for order, (label, (programs, *words)) in enumerate(labelled):
            operands = [word for word in words if word[0] not in "-+"]
            rule = _Rule(len(words), order, label, operands, [word for word in words if word[0] in "-+"])
            for program in programs.rpartition("/")[2].split("|"):
                self._by_program[_rule_name(program)].append(rule)
        self._wildcards = [program for program in self._by_program if re.search(r"[*?[]", program)]
        self._for_program = lru_cache(maxsize=2000)(self._select)

    def match(self, command: Command) -> tuple[list[str], int]:
        """The labels of the longest matching rules, and how many operands those rules name."""
        labels: list[str] = []
        longest = named = 0
        for rule in self._for_program(command.program):
            if rule.length < longest:
                break
            if not rule.length or rule.matches(command):
                labels.append(rule.label)
                longest, named = rule.length, len(rule.operands)
        return labels, named

    def _select(self, program: str) -> list[_Rule]:
        names = {program, *(name for name in self._wildcards if _is_one_of(program, name))}
        rules = [rule for name in names for rule in self._by_program.get(name, ())]
        return sorted(rules, key=lambda rule: (-rule.length, rule.order))


def _rule_name(word: str) -> str:
    """PowerShell ignores the case of `Get-Content`."""
    name = program_name(word)
    return name.lower() if _CMDLET.fullmatch(name) else name


@lru_cache(maxsize=2000)
def _program(word: str) -> tuple[str, bool, frozenset[str]]:
    """Its name, whether it ignores the case of options, and its options that take a value."""
    name, data = _rule_name(word), vocabulary("commands")
    tables = data["value_options"].items()
    takes_value = frozenset(option for programs, options in tables if _is_one_of(name, programs) for option in options)
    return name, _is_one_of(name, data["syntax"]["ignore_case"]), takes_value


def _is_one_of(word: str, choices: str) -> bool:
    return _glob(choices).match(word) is not None


@cache
def _glob(choices: str) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, choices.split("|"))))
