"""What a model's tokens cost: the list that `genai-prices` bundles, under the user's own prices. Nothing is fetched."""

import importlib.util
import subprocess
import sys
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from functools import cache
from itertools import pairwise
from typing import Any

import msgspec

from kibitzer import files, problems
from kibitzer.config.settings import PRICE_KINDS, Settings
from kibitzer.home import Home, digest

_FIRST_DAY, _LAST_DAY = datetime(1970, 1, 1), datetime(9999, 1, 1)
_ANY_SIZE = 2**62


class Price(msgspec.Struct):
    """Dollars per million tokens."""

    input: float
    output: float
    cache_write: float
    cache_write_1h: float
    cache_read: float


class Period(msgspec.Struct):
    """A price, with the days and context sizes for which it holds."""

    valid_from: datetime = _FIRST_DAY
    valid_until: datetime = _LAST_DAY
    above_tokens: int = -1
    up_to_tokens: int = _ANY_SIZE
    given: dict[str, float] = {}

    @property
    def price(self) -> Price | None:
        """A provider that names no price for its cache charges it as any other input."""
        if "input" not in self.given:
            return None
        write = self.given.get("cache_write", self.given["input"])
        usual = {"output": 0.0, "cache_write": write, "cache_write_1h": write, "cache_read": self.given["input"]}
        return Price(**usual | self.given)


class Prices:
    def __init__(self, home: Home, settings: Settings) -> None:
        self._home = home
        self._own: dict[str, dict[str, float]] = settings["prices"]
        # Loading the list takes a quarter of a second, so each model is looked up once.
        self._path = home.cache / f"prices-{_list_version()}.json"
        self._listed: dict[str, list[Period]] = {}
        self.source = digest(_list_version(), self._own)

    def periods(self, model: str) -> list[Period]:
        self._read(model)
        if model not in self._listed:
            self._listed[model] = list(_look_up(model)) or [Period()]
            self._path.parent.mkdir(0o700, parents=True, exist_ok=True)
            files.replace(self._path, msgspec.json.encode(self._listed))
        own = self._own.get(max((name for name in self._own if name in model.lower()), key=len, default=""), {})
        return [msgspec.structs.replace(period, given=period.given | own) for period in self._listed[model]]

    def today(self, model: str | None) -> Price | None:
        """For a context of ordinary size."""
        if not model:
            return None
        if not self._read(model):  # in a process of its own, or the list would stay in the runner's memory
            subprocess.run([sys.executable, "-EP", "-m", __name__, str(self._home.data), model], check=False)
        now = datetime.now(UTC).replace(tzinfo=None)
        return next((each.price for each in self.periods(model) if now < each.valid_until), None)

    def _read(self, model: str) -> bool:
        if model not in self._listed and self._path.exists():
            try:
                self._listed |= msgspec.json.decode(self._path.read_bytes(), type=dict[str, list[Period]])
            except ValueError as error:
                problems.record(self._home, "prices", f"{self._path} was damaged, and is written again: {error}")
        return model in self._listed

    def rows(self, models: Iterable[str]) -> Iterator[dict[str, Any]]:
        """For the table `prices`."""
        for model in models:
            for period in self.periods(model):
                amounts = {f"{kind}_price": getattr(period.price, kind, None) for kind in PRICE_KINDS}
                yield msgspec.structs.asdict(period) | amounts | {"model": model, "source": self.source}


@cache
def _list_version() -> str:
    spec = importlib.util.find_spec("genai_prices")
    return digest(spec and spec.origin and files.stamp(spec.origin))


def _look_up(model: str) -> Iterator[Period]:
    from genai_prices import data_snapshot, types  # slow to import

    # Routers and clouds put a name of their own in front: anthropic/claude-opus-5, us.anthropic.claude-opus-5.
    name = model.lower().rpartition("/")[2].rpartition("anthropic.")[2]
    try:
        _, info = data_snapshot.get_snapshot().find_provider_model(name, None, None, None)
    except LookupError:
        return
    changes = [each.constraint for each in info.prices] if isinstance(info.prices, list) else []
    days = {each.start_date for each in changes if isinstance(each, types.StartDateConstraint)}
    starts = sorted(datetime(day.year, day.month, day.day) for day in days)
    for start, end in pairwise([_FIRST_DAY, *starts, _LAST_DAY]):
        listed = info.get_prices(start.replace(hour=12, tzinfo=UTC))
        amounts = {
            kind: amount for kind in PRICE_KINDS if (amount := getattr(listed, f"{kind}_mtok", None)) is not None
        }
        sizes = {tier.start for amount in amounts.values() for tier in getattr(amount, "tiers", [])}
        for above, up_to in pairwise([-1, *sorted(sizes), _ANY_SIZE]):
            yield Period(start, end, above, up_to, {kind: _at_size(amount, above) for kind, amount in amounts.items()})


def _at_size(amount: Any, above: int) -> float:
    reached = [tier.price for tier in getattr(amount, "tiers", []) if tier.start <= above]
    return float(reached[-1] if reached else getattr(amount, "base", amount))


if __name__ == "__main__":
    Prices(Home.locate(sys.argv[1]), Settings()).periods(sys.argv[2])
