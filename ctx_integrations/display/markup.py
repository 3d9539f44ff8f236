"""What every drawing shares: escaping, the frame with its style, and the page around it."""

import html
from collections.abc import Iterable
from functools import cache
from importlib.resources import files

from ..passage import Passage

_MAX_QUERY_CHARS = 300
_MAX_NAME_CHARS = 160
_SURROGATES = range(0xD800, 0xE000)
# A browser would drop or hide control characters, so each shows as its Unicode picture.
_VISIBLE = {code: 0x2400 + code for code in range(0x20) if chr(code) not in "\t\n"}
_VISIBLE |= dict.fromkeys(_SURROGATES, 0xFFFD)
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


def escape(text: str) -> str:
    return html.escape(text).translate(_VISIBLE)


def one_line(text: str, chars: int) -> str:
    """The beginning of a text, with its white space closed up."""
    text = text.strip()
    return " ".join(text[:chars].split()) + "…" * (len(text) > chars)


def name_of(passage: Passage) -> str:
    """The passage's id and title, escaped; "" where it has neither."""
    names = (str(name) for name in (passage.id, passage.title) if name is not None)
    return escape(one_line(" · ".join(dict.fromkeys(names)), _MAX_NAME_CHARS))


def counted(number: float, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def frame(headline: str, facts: Iterable[str], query: str, body: str) -> str:
    """One whole drawing. All but `query` is markup."""
    asked = f'<p class="ctx-query" dir="auto">{escape(one_line(query, _MAX_QUERY_CHARS))}</p>'
    # Without the two "ignore" classes, Jupyter typesets whatever stands between dollar signs.
    return (
        f'<div class="ctx tex2jax_ignore mathjax_ignore"><style>{_style()}</style>'
        f'<div class="ctx-head"><strong>{headline}</strong> <span>{" · ".join(facts)}</span>'
        f"{asked if query.strip() else ''}</div>{body}</div>"
    )


def page(drawing: str, title: str) -> str:
    """A drawing as a file of its own."""
    return (
        '<!doctype html>\n<html><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        '<meta name="color-scheme" content="light dark">'
        f"<title>{escape(one_line(title, _MAX_NAME_CHARS))}</title></head>"
        f'<body style="max-width:72rem;margin:0 auto;padding:1rem">{drawing}</body></html>\n'
    )


@cache
def _style() -> str:
    return " ".join(files(__package__).joinpath("style.css").read_text(encoding="utf-8").split())
