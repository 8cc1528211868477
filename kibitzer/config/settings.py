"""The built-in configuration, under the user's, under the project's."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from kibitzer import files
from kibitzer.bundle import vocabulary
from kibitzer.config.schema import Count, Line, Schema, Share, checked, parse_toml
from kibitzer.errors import KibitzerError, unknown_name

# These put words before the agent or spend its tokens, so a cloned repository must not set them.
_NEEDS_TRUST = ("modes", "capabilities", "lessons", "topics")
_Lines = list[Line]
PRICE_KINDS = ("input", "output", "cache_write", "cache_write_1h", "cache_read")


def _schema(patterns: Schema) -> Schema:
    return {
        "coach": {
            "enabled": bool,
            "frequency": Count,
            "holdout": Share,
            "show_advice": bool,
            "default_mode": Line,
            "model_overrides": {"*": {"frequency": Count, "enabled": bool}},
        },
        "patterns": patterns,
        "prices": {"*": dict.fromkeys(PRICE_KINDS, Annotated[float, msgspec.Meta(ge=0, le=1_000_000)])},
        "commands": dict.fromkeys([*vocabulary("commands")["commands"], "check"], _Lines),
        "tools": dict.fromkeys([*vocabulary("tools")["tools"], "build", "lint"], _Lines),
        "modes": {"*": {"strategy": Line, "like": Literal["free", "implement", "test", "docs", "explore"]}},
        "capabilities": {
            "*": {
                "hosts": _Lines,
                "servers": _Lines,
                "programs": _Lines,
                "blq_commands": _Lines,
                "tools": _Lines,
                "offers": {"*": Line},
            }
        },
        "lessons": {
            "enabled": bool,
            "nudge_every": Count,
            "nudge_scope": Literal["session", "global"],
            "max_per_day": Annotated[int, msgspec.Meta(ge=0)],
            "min_gap_minutes": Annotated[int, msgspec.Meta(ge=0, le=1_000_000)],
        },
        "topics": {"*": dict.fromkeys(["files", "programs", "manifests", "packages", "errors"], _Lines)},
    }


def family(model: str | None) -> str:
    name = (model or "").lower()
    families = vocabulary("models").items()
    return next((key for key, entry in families if any(word in name for word in entry["names"])), "sonnet")


@dataclass
class Settings:
    tables: dict[str, Any] = field(default_factory=lambda: vocabulary("defaults"))
    faults: list[str] = field(default_factory=list)

    def __getitem__(self, section: str) -> dict[str, Any]:
        table: dict[str, Any] = self.tables.get(section, {})
        return table

    def add(self, path: Path, patterns: Schema, trusted: bool = True, is_of_a_project: bool = False) -> None:
        """Lay a file over these settings. What is wrong in it is left out and listed in `faults`."""
        if files.stamp(path) is None:
            return
        try:
            written = parse_toml(files.read_text(path), path)
        except KibitzerError as error:
            self.faults.append(str(error))
            return
        faults: list[str] = []
        layer = checked(written, _schema(patterns), faults)
        for section in () if trusted else _NEEDS_TRUST:
            if layer.pop(section, None):
                faults.append(f"{section}: ignored until you run `kibitzer patterns trust` in this project")
        if is_of_a_project and layer.pop("prices", None):
            faults.append(
                "prices: ignored in a project, since one store has one price for a model; set it for the user"
            )
        coach = layer.get("coach", {})
        coach["default_mode"] = mode = coach.get("default_mode", self["coach"]["default_mode"]).strip().lower()
        if mode not in (modes := [*self["modes"], *layer.get("modes", {})]):
            faults.append(f"coach.default_mode: {unknown_name('mode', coach.pop('default_mode'), modes)}")
        for name in coach.get("model_overrides", {}):
            if "did you mean" in (hint := unknown_name("model", name, vocabulary("models"))) and not any(
                known in name for known in vocabulary("models")
            ):
                faults.append(f"coach.model_overrides.{name}: {hint}")
        self.tables = _merged(self.tables, layer)
        self.faults += [f"{path}: {fault}" for fault in faults]

    def under(self, layer: Mapping[str, Any]) -> "Settings":
        return Settings(_merged(self.tables, layer), self.faults)

    def _for_model(self, model: str | None) -> dict[str, Any]:
        """The `[coach]` table with the model's overrides; the longest matching name wins."""
        table = {"frequency": vocabulary("models")[family(model)]["frequency"], **self["coach"]}
        overrides = table.get("model_overrides", {})
        for name in sorted(overrides, key=len):
            if name in (model or "").lower() or name == family(model) != "sonnet":
                table |= overrides[name]
        return table

    def frequency(self, model: str | None) -> int:
        return int(self._for_model(model)["frequency"])

    def enabled(self, model: str | None) -> bool:
        return bool(self["coach"]["enabled"] and self._for_model(model)["enabled"])

    def base_mode(self, mode: str) -> str:
        """The built-in mode whose patterns apply in a mode."""
        return mode if mode in vocabulary("defaults")["modes"] else self["modes"].get(mode, {}).get("like", "free")

    def strategy(self, mode: str) -> str:
        return str(self["modes"][mode].get("strategy") or self["modes"][self.base_mode(mode)]["strategy"])


def _merged(lower: Mapping[str, Any], upper: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(lower)
    for key, value in upper.items():
        if isinstance(value, dict):
            merged[key] = _merged(lower.get(key, {}), value)
        else:
            merged[key] = [*lower.get(key, []), *value] if isinstance(value, list) else value
    return merged
