"""What a URL of the site asks for."""

from datetime import datetime, timedelta
from typing import Annotated, Literal
from urllib.parse import urlencode

import msgspec
from msgspec import Meta, Struct

Text = Annotated[str, Meta(max_length=1000)]


class Address(Struct, frozen=True, omit_defaults=True):
    token: str
    project: Text | None = None
    days: Annotated[int, Meta(ge=1, le=36_500)] | None = None
    by: Literal["model", "project", "week", "host"] | None = None
    search: Text | None = None
    order: Literal["dollars"] | None = None
    session: Text | None = None
    pattern: Text | None = None
    around: Annotated[datetime, Meta(tz=False)] | None = None
    page: Annotated[int, Meta(ge=1, le=1_000_000)] | None = None

    def variables(self) -> dict[str, object]:
        """For every report on the page."""
        midnight = datetime.now().replace(hour=0, minute=0, second=0, microsecond=0)
        return {
            "projects": self.project and [self.project],
            "since": self.days and midnight - timedelta(days=self.days - 1),
        }

    def fields(self, **changes: object) -> dict[str, object]:
        return {name: value for name, value in (msgspec.to_builtins(self) | changes).items() if value is not None}

    def link(self, view: str, **fields: object) -> str:
        """To another view, under the same filters."""
        return f"/{view}?{urlencode(Address(self.token, self.project, self.days).fields(**fields))}"

    def changed(self, **changes: object) -> str:
        """To this view."""
        return f"?{urlencode(self.fields(**{'page': None, 'around': None} | changes))}"
