"""Bytes to text: UTF-8, or else the encoding that charset-normalizer finds. Damage is never hidden."""

import codecs
import re

# What editors, spreadsheets and shells save today. With every known encoding allowed, obscure ones win ties.
_WESTERN = "cp1252"
_SAVED_TODAY = [
    *("utf_16", "utf_16_le", "utf_16_be", "utf_32", "utf_32_le", "utf_32_be"),
    *(f"cp{number}" for number in (*range(1250, 1259), 874, 932, 949, 950)),
    *("gb18030", "euc_jp", "koi8_r", "cp866"),
]
_SIGNATURES = {
    b"\x1f\x8b": "compressed with gzip; unpack it, or pipe it in through zcat",
    b"\xfd7zXZ\x00": "compressed with xz; unpack it, or pipe it in through xzcat",
    b"PK\x03\x04": "a zip archive or an Office file, not text; unpack it, or save it as text or PDF",
}
_BINARY = "binary data, not text; if it is text, name its --encoding"
# Without the backspace, the escape and the white space, which a terminal's output holds.
_CONTROL = re.compile(r"[\x00-\x07\x0e-\x1a\x1c-\x1f]")
_SAMPLE_CHARS = 65_536
# A log may hold a few NULs. UTF-16 that is read as UTF-8 is up to half NULs.
_MAX_CONTROL_SHARE = 0.1


def decode(data: bytes, encoding: str | None) -> tuple[str, str | None]:
    """The text with its line ends unchanged, and anything that the user should know of how it was read."""
    encoding = encoding or _encoding_of(data)
    try:
        # `bytes.decode` refuses codecs such as rot13, which the incremental decoder would take.
        b"a".decode(encoding, "ignore")
        decoder = codecs.getincrementaldecoder(encoding)()
        text = decoder.decode(data)
    except LookupError as error:
        raise ValueError(f"--encoding: no text encoding is called {encoding!r}") from error
    except UnicodeError as error:
        place = f" at byte {error.start:,}" if isinstance(error, UnicodeDecodeError) else ""
        raise ValueError(f"not {encoding} text{place}; mend it there, or name its --encoding") from error
    name = codecs.lookup(encoding).name
    notes = [name] * (not name.startswith("utf-8"))
    if unfinished := decoder.getstate()[0]:
        notes.append(f"cut off inside a character at byte {len(data) - len(unfinished):,}")
    return text, ", ".join(notes) or None


def as_typed(argument: str) -> str:
    """An argument or a file name as its user typed it. In an ASCII locale, Python escapes its UTF-8 bytes."""
    try:
        return argument.encode("utf-8", "surrogateescape").decode()
    except UnicodeError:
        return argument


def _encoding_of(data: bytes) -> str:
    for signature, cause in _SIGNATURES.items():
        if data.startswith(signature):
            raise ValueError(cause)
    if _is_utf_8(data):
        return "utf-8"
    # Imported here, since most input is UTF-8 and the command should start quickly.
    from charset_normalizer import from_bytes

    matches = from_bytes(data, cp_isolation=_SAVED_TODAY, preemptive_behaviour=False)
    best = matches.best()
    if best is None or not _is_text(str(best)):
        raise ValueError(_BINARY)
    # A few accents in English text fit many code pages equally well. The most used one wins such a tie.
    is_tied = any(_WESTERN in match.could_be_from_charset and not best < match for match in matches)
    return _WESTERN if is_tied else best.encoding


def _is_utf_8(data: bytes) -> bool:
    """Also where it is damaged, since reading that in a code page would garble all that is intact."""
    text, used = codecs.utf_8_decode(data, "ignore")
    if not _is_text(text):
        return False
    intact = len(text) - len(text.encode("ascii", "ignore"))
    damaged = used - len(text.encode())
    if used < len(data) and not intact and not damaged:
        # "caf\xe9" is whole in cp1252, and cut off in UTF-8.
        raise ValueError(
            f"cut off at byte {used:,}, or not UTF-8; name its --encoding, such as utf-8 or cp1252"
        )
    return intact >= damaged


def _is_text(text: str) -> bool:
    sample = text[:_SAMPLE_CHARS]
    return len(_CONTROL.findall(sample)) <= _MAX_CONTROL_SHARE * len(sample)
