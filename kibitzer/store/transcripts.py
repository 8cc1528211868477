"""Finding transcripts, and reading one session's files into staged rows. This is what import's workers run."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache, cached_property, lru_cache
from pathlib import Path

from kibitzer import files
from kibitzer.engine.setup import frozen_classifiers, frozen_setups
from kibitzer.errors import KibitzerError
from kibitzer.home import Home, digest
from kibitzer.sources.events import Event, Usage
from kibitzer.sources.transcripts.formats import EMPTY, FORMATS, NOT_A_FILE, NOT_JSON, Identity, identify
from kibitzer.sources.transcripts.recorder import Recorder
from kibitzer.sources.workspace.project import Place, find_place
from kibitzer.store.staging import Stager, stage

_TRANSCRIPT_NAME = re.compile(r"(?i)\.(?:jsonl?|ndjson|gz|zstd?|xz)$")
# What the hosts keep beside their transcripts.
_COMPANION_NAME = re.compile(r"\.meta\.json$|^sessions-index\.json$|\.db-(?:wal|shm)$")
_UNSEARCHED_FOLDERS = (".git", "node_modules", "tool-results", "rewind-file-snapshots")


@dataclass(frozen=True)
class Transcript:
    path: Path
    size: int
    modified: int

    @property
    def record(self) -> dict[str, str]:
        """Its row of `imported_files`."""
        return {"path_hash": digest(self.path), "stamp": f"{self.modified}:{self.size}"}

    @cached_property
    def identity(self) -> Identity | str | OSError | KibitzerError:
        """What it holds, or else why it is not read."""
        try:
            return identify(self.path)
        except (OSError, KibitzerError) as error:
            return error

    @property
    def session_id(self) -> str:
        return self.identity.session_id if isinstance(self.identity, Identity) else str(self.path)

    @property
    def agent_id(self) -> str | None:
        return self.identity.agent_id if isinstance(self.identity, Identity) else None

    @property
    def started_at(self) -> datetime:
        stated = self.identity.started_at if isinstance(self.identity, Identity) else None
        return stated or datetime.fromtimestamp(self.modified / 1e9, UTC)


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
    """The files to read or to report: all that were named, and from folders all that may be transcripts."""
    found: dict[Path, Transcript] = {}
    searched: set[str] = set()
    for given in map(Path.resolve, paths):
        for path in _files_under(given, searched, skips) if given.is_dir() else [given]:
            is_expected = path == given or _TRANSCRIPT_NAME.search(path.name)
            if transcript := _stamped(path):
                if is_expected or transcript.identity not in (NOT_JSON, EMPTY, NOT_A_FILE):
                    found[path] = transcript
            elif is_expected:
                skips.add("unreadable files (a broken link, or no permission)", path)
    return list(found.values())


def _files_under(top: Path, searched: set[str], skips: Skips) -> Iterator[Path]:
    def report(error: OSError) -> None:
        skips.add("unreadable folders", Path(error.filename))

    for folder, folders, names in os.walk(top, onerror=report, followlinks=True):
        if (real := os.path.realpath(folder)) in searched:
            folders.clear()
            continue
        searched.add(real)
        folders[:] = sorted(name for name in folders if name not in _UNSEARCHED_FOLDERS)
        yield from (Path(real, name) for name in sorted(names) if not _COMPANION_NAME.search(name))


def _stamped(path: Path) -> Transcript | None:
    if not (stamp := files.stamp(path)):
        return None
    # An open SQLite database has its latest changes in a second file.
    log = files.stamp(f"{path}-wal")
    if log and log[1]:
        return Transcript(path, stamp[1] + log[1], max(stamp[0], log[0]))
    return Transcript(path, stamp[1], stamp[0])


def by_session(transcripts: Iterable[Transcript]) -> list[list[Transcript]]:
    """Each session's files, ending with its own. A subagent of a subagent belongs to the session at the top."""
    transcripts = list(transcripts)
    parents = {each.agent_id: each.session_id for each in transcripts if each.agent_id}
    groups = defaultdict(list)
    for transcript in transcripts:
        session_id, passed = transcript.session_id, set()
        while transcript.agent_id and session_id in parents and session_id not in passed:
            passed.add(session_id)
            session_id = parents[session_id]
        groups[session_id].append(transcript)
    # A nested subagent starts after its parent, so the last file names the session even if its own is missing.
    return [sorted(group, key=_reading_order, reverse=True) for group in groups.values()]


def _reading_order(transcript: Transcript) -> tuple[bool, datetime, int]:
    """The session's own file first, since a subagent's may begin with a copy of it; of two copies, the fuller."""
    return transcript.agent_id is not None, transcript.started_at, -transcript.size


def read_session(
    group: Iterable[Transcript], skips: Skips, done: list[Transcript]
) -> Iterator[tuple[list[Event], list[Usage]]]:
    """Events in order, with their project, a bounded number at a time."""
    transcripts = sorted(group, key=_reading_order)
    recorder = Recorder(agents_with_files=frozenset(each.agent_id for each in transcripts if each.agent_id))
    places: dict[str, Place] = {}
    for transcript in transcripts:
        path, identity = transcript.path, transcript.identity
        try:
            if isinstance(identity, Exception):
                raise identity
            if isinstance(identity, str):
                skips.add(identity, path)
            else:
                session_id = transcripts[0].session_id if identity.agent_id else identity.session_id
                recorder.begin_file(identity.host, session_id, identity.agent_id, transcript.started_at)
                for _ in FORMATS[identity.host].read_transcript(path, recorder):
                    yield _placed(recorder.drain(everything=False), places)
                recorder.end_file()
                if not recorder.found:
                    skips.add("files with no messages", path)
            done.append(transcript)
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


def stage_sessions(home: Home, groups: list[list[Transcript]], folder: Path) -> tuple[Skips, set[str]]:
    """Returns what was left out, and the models that responded."""
    skips = Skips()
    models: set[str] = set()
    classifier_for = _classifiers(home)
    folder.mkdir()
    for group in groups:
        done: list[Transcript] = []
        stager = Stager(folder, classifier_for)
        for events, usage in read_session(group, skips, done):
            stager.add(events, usage)
            models.update([response.model for response in usage if response.model])
        stager.finish()
        stage(folder, "imported_files", [transcript.record for transcript in done])
    return skips, models


def look_up_prices(home: Home, models: Iterable[str]) -> None:
    """Into their cache. The price list is slow to load, and a worker can do it while the last batch is stored."""
    prices = frozen_setups(home)(None, None).prices
    for model in models:
        prices.periods(model)
