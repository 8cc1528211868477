"""Reports are SQL files: built in, the user's, and a trusted project's. A later one of the same name wins."""

from dataclasses import dataclass
from pathlib import Path

from kibitzer import files
from kibitzer.bundle import SQL
from kibitzer.config.trust import is_trusted
from kibitzer.engine.header import read_header
from kibitzer.errors import KibitzerError, unknown_name
from kibitzer.home import Home
from kibitzer.sources.workspace.project import current_place


@dataclass(frozen=True)
class Report:
    path: Path

    @property
    def text(self) -> str:
        return files.read_text(self.path)

    @property
    def summary(self) -> str:
        return str(read_header(self.text, self.path).get("summary", ""))

    @property
    def needs_base_rates(self) -> bool:
        return any(name in self.text for name in ("scored_findings", "follow_rates", "baseline_findings"))


def built_in(name: str) -> Report:
    return Report(SQL / "reports" / f"{name}.sql")


def available(home: Home) -> dict[str, Report]:
    place = current_place()
    folders = [
        SQL,
        home.config,
        *([Path(place.root, ".kibitzer")] if is_trusted(home, place.project) else []),
    ]
    return {path.stem.lower(): Report(path) for folder in folders for path in sorted(folder.glob("reports/*.sql"))}


def find_report(home: Home, name: str) -> Report:
    if name.lower().endswith(".sql"):
        return Report(Path(name))
    reports = available(home)
    if (key := name.lower().replace("-", "_")) not in reports:
        raise KibitzerError(f"{unknown_name('report', name, reports)} (`kibitzer report --list` describes them)")
    return reports[key]
