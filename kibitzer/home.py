"""Where Kibitzer keeps its state."""

import os
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b
from pathlib import Path

import platformdirs


def digest(*parts: object) -> str:
    """A stable name for any text, safe as a file name."""
    return blake2b("\0".join(map(str, parts)).encode(errors="replace"), digest_size=10).hexdigest()


@dataclass(frozen=True)
class Home:
    data: Path
    config: Path

    @classmethod
    def locate(cls, folder: str | os.PathLike[str] | None = None) -> "Home":
        default = platformdirs.user_data_path("kibitzer-sql")
        data = Path(folder or os.environ.get("KIBITZER_HOME") or default).expanduser().absolute()
        return cls(data, platformdirs.user_config_path("kibitzer-sql") if data == default else data)

    def prepare(self) -> None:
        for folder in (self.data, self.journals, self.run, self.cache):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    @cached_property
    def database(self) -> Path:
        return self.data / "kibitzer.duckdb"

    @cached_property
    def journals(self) -> Path:
        return self.data / "journals"

    @cached_property
    def run(self) -> Path:
        """Sockets, locks and drafts."""
        return self.data / "run"

    @cached_property
    def cache(self) -> Path:
        """Files that can be made again from the store."""
        return self.data / "cache"

    @cached_property
    def lessons(self) -> Path:
        return self.data / "lessons"

    @cached_property
    def problems(self) -> Path:
        return self.data / "problems.jsonl"

    @cached_property
    def sql_history(self) -> Path:
        return self.data / "sql-history.txt"

    @cached_property
    def set_aside(self) -> Path:
        """Patterns that had to be stopped."""
        return self.data / "set-aside.txt"

    @cached_property
    def projects(self) -> Path:
        """Which folders are one project."""
        return self.data / "projects.jsonl"

    @cached_property
    def scratch(self) -> Path:
        """The drafts of the `import`, `export` or `forget` that is running."""
        return self.run / "scratch"

    @cached_property
    def trusted(self) -> Path:
        return self.data / "trusted-projects.json"
