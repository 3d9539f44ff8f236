"""Records in Python's spelling, as JSON. LangChain writes them so when one holds a date or the like."""

import ast
import json
import re
from datetime import date, datetime, time

# Only those that `repr` writes: Python warns when it reads an unknown one.
_ESCAPE = r"""\\[\\'"nrtxuU]"""
_STRING = rf"""'(?:[^'\\\n]|{_ESCAPE})*+'|"(?:[^"\\\n]|{_ESCAPE})*+\""""
_FLAT = rf"""(?:{_STRING}|[^()'"])"""
_TOKEN = re.compile(
    rf"(?P<string>{_STRING})"
    rf"|(?P<object>[A-Za-z_][\w.]*+\((?:{_FLAT}|\((?:{_FLAT}|\({_FLAT}*+\))*+\))*+\)|<[^<>]*+>|b(?:{_STRING}))"
    r"|(?P<number>-?\d[\d.e+-]*+|True|False|None|nan|-?inf)(?P<is_key>: )?"
    r"|(?P<mark>,\)|[()\[\]{},:] ?)"
)
_JSON_OF = {"True": "true", "False": "false", "None": "null", "(": "[", ")": "]", ",)": "]"}
_TIME = re.compile(r"datetime\.(date|datetime|time)\((\d++(?:, \d++)*+)(, tzinfo=datetime\.timezone\.utc)?\)")
_TIME_CLASSES = {"date": date, "datetime": datetime, "time": time}
_WRAPPED = re.compile(rf"\w++\(({_STRING})\)")


def records_as_json(text: str) -> str | None:
    """None unless `text` is the `repr` of a list or a dict that holds an object which JSON does not have."""
    if text[:1] + text[-1:] not in ("[]", "{}") or "\n" in text:
        return None
    pieces, end, has_object = [], 0, False
    try:
        while end < len(text):
            token = _TOKEN.match(text, end)
            if not token:
                return None
            has_object = has_object or token.lastgroup == "object"
            pieces.append(_as_json(token))
            end = token.end()
        if not has_object:
            return None
        written = "".join(pieces)
        json.loads(written, object_pairs_hook=lambda _: None)
    except (ValueError, SyntaxError, TypeError, OverflowError, RecursionError):
        return None
    return written


def _as_json(token: re.Match[str]) -> str:
    if token["string"]:
        return json.dumps(_unquoted(token["string"]), ensure_ascii=False)
    if token["object"]:
        return json.dumps(_readable(token["object"]), ensure_ascii=False)
    if token["is_key"]:
        return f'"{token["number"]}":'
    return f'"{token[0]}"' if token[0] in ("nan", "inf", "-inf") else _JSON_OF.get(token[0], token[0])


def _unquoted(literal: str) -> str:
    return str(ast.literal_eval(literal)) if "\\" in literal else literal[1:-1]


def _readable(call: str) -> str:
    """What `str` gives for the common objects, so that a question can name a date as people write it."""
    if found := _TIME.fullmatch(call):
        return f"{_TIME_CLASSES[found[1]](*map(int, found[2].split(',')))}{'+00:00' if found[3] else ''}"
    found = _WRAPPED.fullmatch(call)
    return _unquoted(found[1]) if found else call
