"""The tokens of a transcript's latest responses, held until no later line can add to them."""

from collections.abc import Iterable

from kibitzer.sources.events import Usage


class Responses:
    def __init__(self) -> None:
        self.rows: dict[tuple[str, str], Usage] = {}  # by session and message
        # The context size of each response whose tokens are the sum of several requests.
        self.context_sizes: dict[str, int] = {}

    def context_tokens(self, session_id: str, message_id: str) -> int | None:
        row = self.rows.get((session_id, message_id))
        return self.context_sizes.get(message_id) or (row and row.context_tokens) or None

    def drain(self, kept: int) -> list[Usage]:
        """Takes out all but the latest `kept`."""
        return [self.rows.pop(key) for key in list(self.rows)[: max(len(self.rows) - kept, 0)]]


def raise_counts(row: Usage, tokens: Iterable[int | None], one_hour: int | None) -> None:
    """Each count becomes the highest that any of the response's lines gave."""
    counts = [int(count) if count and 0 < count < 2**40 else 0 for count in tokens]
    known = row.input_tokens, row.output_tokens, row.cache_write_tokens, row.cache_read_tokens
    row.input_tokens, row.output_tokens, row.cache_write_tokens, row.cache_read_tokens = map(max, counts, known)
    if one_hour is not None:
        row.cache_write_1h_tokens = min(max(row.cache_write_1h_tokens or 0, int(one_hour)), row.cache_write_tokens)
