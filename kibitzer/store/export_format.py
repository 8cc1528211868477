"""What an export is: Parquet files by table and month, and a manifest that lists them."""

import shutil
from pathlib import Path

import msgspec
from msgspec import Struct

from kibitzer import files, tables
from kibitzer.bundle import sql_with
from kibitzer.errors import KibitzerError

FORMAT = 2
MANIFEST = "kibitzer-export.json"
# Each table, with the column that gives its month.
TABLES = {
    "sessions": "started_at",
    "tool_calls": "called_at",
    "moments": "happened_at",
    "prompts": "prompted_at",
    "model_turns": "responded_at",
    "findings": "suggested_at",
    "baseline_findings": "suggested_at",
    "marks": "marked_at",
    "pattern_runs": "ran_at",
}
# Views of `memories`, which format 1 had in its place.
MEMORY_VIEWS = ("session_checks", "session_fixes")
TEXT_TABLES = dict.fromkeys(("memories", *MEMORY_VIEWS), "learned_at")


class Manifest(Struct):
    format: int
    exported_at: str
    with_text: bool = False
    label: str | None = None
    files: list[str] | None = None  # format 1 has no list


class Export:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        try:
            self.manifest = msgspec.json.decode(files.read_text(folder / MANIFEST), type=Manifest)
        except (msgspec.DecodeError, RecursionError):
            raise KibitzerError(f"{folder / MANIFEST} is damaged; export again, to an empty folder") from None
        if self.manifest.format > FORMAT:
            raise KibitzerError(f"{folder} was exported by a newer Kibitzer; upgrade Kibitzer")

    @property
    def files(self) -> list[str]:
        """Any others are from an export that was killed."""
        found, listed = parquet_files(self.folder), self.manifest.files
        if missing := set(listed or ()) - set(found):
            raise KibitzerError(
                f"{self.folder} lacks {min(missing)}; copy it whole, or export again to an empty folder"
            )
        return found if listed is None else listed

    def copy_to(self, folder: Path) -> "Export":
        for name in (MANIFEST, *self.files):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(self.folder / name, folder / name)
        return Export(folder)

    def rows(self, table: str) -> str | None:
        """A query, if the export has any rows of the table."""
        if table == "memories" and self.manifest.format == 1:
            parts = [
                sql_with("store/memories_of_view", memory=name, rows=rows)
                for name in MEMORY_VIEWS
                if (rows := self.rows(name))
            ]
            return f"FROM ({' UNION ALL '.join(parts)})" if parts else None
        paths = [tables.without_globs(str(self.folder / name)) for name in self.files if name.startswith(f"{table}/")]
        return f"FROM read_parquet({tables.literal(paths)}, hive_partitioning = false)" if paths else None


def parquet_files(folder: Path) -> list[str]:
    found = (path for table in TABLES | TEXT_TABLES for path in folder.glob(f"{table}/month=*/*.parquet"))
    return sorted(path.relative_to(folder).as_posix() for path in found)
