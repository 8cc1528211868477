"""A report: a SQL file with a summary."""

from dataclasses import dataclass
from pathlib import Path

from kibitzer import files
from kibitzer.analysis.sql_folders import files_by_name, find_file
from kibitzer.bundle import SQL
from kibitzer.engine.header import read_header
from kibitzer.errors import KibitzerError
from kibitzer.home import Home


@dataclass(frozen=True)
class Report:
    path: Path

    @property
    def text(self) -> str:
        return files.read_text(self.path)

    @property
    def summary(self) -> str:
        """Or what is wrong with the file, so that one bad header does not hide the other reports."""
        try:
            header = read_header(self.text, self.path)
        except KibitzerError as error:
            return str(error)
        return next((str(value) for key, value in header.items() if key.lower() == "summary"), "")

    @property
    def needs_base_rates(self) -> bool:
        return any(name in self.text for name in ("scored_findings", "follow_rates", "baseline_findings"))


def built_in(name: str) -> Report:
    return Report(SQL / "reports" / f"{name}.sql")


def available(home: Home) -> dict[str, Report]:
    return {name: Report(path) for name, path in files_by_name(home, "reports").items()}


def find_report(home: Home, name: str) -> Report:
    if name.lower().endswith(".sql"):
        return Report(Path(name))
    _, path = find_file(home, "reports", "report", name)
    return Report(path)
