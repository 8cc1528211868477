"""Finding transcripts, and reading one session's files into staged rows. This is what import's workers run."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path

from kibitzer import files
from kibitzer.engine.setup import frozen_classifiers
from kibitzer.errors import KibitzerError
from kibitzer.home import Home, digest
from kibitzer.sources.events import Event, Usage
from kibitzer.sources.transcripts.claude import session_of
from kibitzer.sources.transcripts.formats import READERS, format_of
from kibitzer.sources.transcripts.recorder import Recorder
from kibitzer.sources.workspace.project import Place, find_place
from kibitzer.store.staging import Derivation, stage


@dataclass(frozen=True)
class Transcript:
    path: Path
    size: int
    modified: int

    @property
    def record(self) -> dict[str, str]:
        """Its row of `imported_files`."""
        return {"path_hash": digest(self.path), "stamp": f"{self.modified}:{self.size}"}


@dataclass
class Skips:
    """What was left out: for each reason, how often, and the first file."""

    counts: Counter[str] = field(default_factory=Counter)
    examples: dict[str, Path] = field(default_factory=dict)

    def add(self, reason: str, path: Path, count: int = 1) -> None:
        self.counts[reason] += count
        self.examples.setdefault(reason, path)

    def lines(self) -> list[str]:
        places = {reason: f", as in {path}" for reason, path in self.examples.items()}
        return [f"Skipped {reason}: {count:,}{places.get(reason, '')}" for reason, count in self.counts.items()]

    def extend(self, other: "Skips") -> None:
        for reason, count in other.counts.items():
            self.add(reason, other.examples[reason], count)


def find_transcripts(paths: Iterable[Path], skips: Skips) -> list[Transcript]:
    found: dict[Path, None] = {}
    for given in map(Path.resolve, paths):
        if not given.is_dir():
            found[given] = None
        walk = os.walk(given, onerror=lambda error: skips.add("unreadable folders", Path(error.filename)))
        for folder, _, names in walk if given.is_dir() else ():
            found |= {Path(folder, name): None for name in sorted(names) if _may_be_a_transcript(name.lower())}
    return [Transcript(path, stamp[1], stamp[0]) for path in found if (stamp := files.stamp(path))]


def _may_be_a_transcript(name: str) -> bool:
    return name.endswith(".jsonl") or (name.endswith(".json") and "session" in name)


def by_session(transcripts: Iterable[Transcript]) -> list[list[Transcript]]:
    """Each session's files, subagents' own files first: they are fuller than their parent's progress lines."""
    groups = defaultdict(list)
    for transcript in transcripts:
        try:
            groups[session_of(transcript.path)].append(transcript)
        except OSError:
            groups[str(transcript.path)].append(transcript)  # reading it reports the cause
    return [sorted(group, key=lambda each: not each.path.name.startswith("agent-")) for group in groups.values()]


def read_session(
    group: Iterable[Transcript], skips: Skips, done: list[Transcript]
) -> Iterator[tuple[list[Event], list[Usage]]]:
    """Events in order, with their project, a bounded number at a time."""
    recorder = Recorder()
    places: dict[str, Place] = {}
    for transcript in group:
        path, events_before = transcript.path, recorder.lines_used
        try:
            host = format_of(path) if path.is_file() else None
            if host:
                recorder.host = host
                for _ in READERS[host](path, recorder):
                    yield _placed(recorder.drain(everything=False), places)
            done.append(transcript)
            if recorder.lines_used == events_before:
                skips.add("files with no messages" if transcript.size else "empty files", path)
        except (OSError, KibitzerError) as error:
            skips.add(f"unreadable files ({getattr(error, 'strerror', None) or error})", path)
        for reason, count in recorder.skipped.items():
            skips.add(reason, path, count)
        recorder.skipped.clear()
    yield _placed(recorder.drain(everything=True), places)


# A worker keeps these from one task to the next.
_classifiers = cache(frozen_classifiers)
_find_place = lru_cache(maxsize=1000)(find_place)


def _placed(drained: tuple[list[Event], list[Usage]], places: dict[str, Place]) -> tuple[list[Event], list[Usage]]:
    for event in drained[0]:
        if event.payload.cwd:
            place = places[event.session_id] = _find_place(event.payload.cwd, places.get(event.session_id))
            event.payload.project, event.payload.root = place
    return drained


def stage_sessions(home: Home, groups: list[list[Transcript]], folder: Path) -> Skips:
    skips = Skips()
    classifier_for = _classifiers(home)
    folder.mkdir()
    for group in groups:
        done: list[Transcript] = []
        derivations: dict[str, Derivation] = {}
        for events, usage in read_session(group, skips, done):
            calls = []
            for event in events:
                if event.session_id not in derivations:
                    derivations[event.session_id] = Derivation(event, classifier_for)
                calls += derivations[event.session_id].add(event)
            stage(folder, "hook_events", events)
            stage(folder, "tool_calls", calls)
            stage(folder, "model_turns", usage)
        stage(folder, "sessions", [derivation.session_row() for derivation in derivations.values()])
        stage(folder, "imported_files", [transcript.record for transcript in done])
    return skips
