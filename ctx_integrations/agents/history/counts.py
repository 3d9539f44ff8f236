"""Remembers token counts between an agent's requests, each of which holds all the messages of the last."""

from ...lexical.tokens import TokenCounter

_MAX_COUNTS = 50_000


class RememberedCounts:
    """A counter. It keeps a hash of each text and never the text, so it takes a few megabytes at most."""

    def __init__(self, count: TokenCounter) -> None:
        self._count = count
        self._counts: dict[tuple[int, int], int] = {}

    def __call__(self, text: str) -> int:
        key = hash(text), len(text)
        tokens = self._counts.get(key)
        if tokens is None:
            if len(self._counts) >= _MAX_COUNTS:
                self._counts.clear()
            tokens = self._counts[key] = self._count(text)
        return tokens

    def __reduce__(self) -> tuple[type, tuple[TokenCounter]]:
        # Another process hashes texts differently.
        return RememberedCounts, (self._count,)
