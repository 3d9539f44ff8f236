"""Remove the reasoning that some models write inline: its drafts are not the answer."""

import re

_TAG = re.compile(
    r"[<\[◁](?P<close>/?+)(?:think(?:ing)?+|thought|reasoning|reflection|scratchpad|analysis)[>\]▷]"
    r"|<\|channel\|>(?:analysis|(?P<final>final)<\|message\|>)",
    re.IGNORECASE,
)


def without_reasoning(text: str) -> str:
    """The text outside reasoning tags. A tag that is never closed runs to the end."""
    kept: list[str] = []
    start: int | None = 0
    for tag in _TAG.finditer(text):
        if tag["close"] or tag["final"]:
            # Some chat templates write the opening tag themselves, so all that came before was reasoning.
            if start is not None:
                kept.clear()
            start = tag.end()
        elif start is not None:
            kept.append(text[start : tag.start()])
            start = None
    return "\n".join(kept if start is None else [*kept, text[start:]])
