"""What a question asks for, beyond its terms: a failure, the largest of something, a date."""

import re

from ...lexical.needles import Query
from ...lexical.terms import Form, search_terms

_READ_CHARS = 2000
_FAILURE = re.compile(
    r"(?i)\b(?:fail|error|crash|exception|problem|unhealthy|fehler|échou|erreur|ошибк|упал"
    r"|(?:broken?|break(?:s|ing|age)?|wrong|red|issues?|bugs?|why|caus(?:e[sd]?|ing)|down|fix(?:e[sd]|ing)?"
    r"|warum|pourquoi|fall[oóa]|почему)\b)|失败|错误|失敗|エラー|실패|오류"
)
# A query of nothing but framing words asks for an overview, if one of them is a request or it asks about a
# failure: "why did the build fail" is no search for "build", but "test job" is a search.
_REQUESTS = frozenset(
    search_terms("review change recent recently latest summarize summarise happen work pass")
)
_TASK_FRAMING = _REQUESTS.union(
    search_terms("build job run test pipeline ci step log fail failure error wrong red cause go fix bug"),
    search_terms("last new summary overview explain describe show look see check please make output"),
    search_terms("commit diff patch git repo repository history"),
)
# A question about code often names its language, which the whole file shares.
_CODE_FRAMING = frozenset(
    search_terms("python python2 python3 javascript typescript java kotlin golang rust ruby php")
    + search_terms("code programmatically function method use fix bug")
)
_NAME = re.compile(r"\b[^\W\d]\w{2,}")
_IDENTIFIER = re.compile(r"_|[a-z][A-Z\d]")
_FRAMING_WEIGHT = 0.3
_SYNONYM_WEIGHT = 0.35

WISHES = {
    name: re.compile(rf"(?i)\b(?:{words})\b")
    for name, words in {
        "most": "most|more|max(?:imum)?|top|(?:larg|high|great|bigg|long|tall|heavi|wid|deep|slow)e(?:st|r)",
        "least": "least|less|min(?:imum)?|(?:small|low|few|short|cheap|light|fast|quick)e(?:st|r)",
        "first": "first|earliest|oldest|top|best|1st",
        "last": "last|latest|newest|youngest|recent(?:ly)?|final|bottom|worst",
        "before": "before|previous(?:ly)?|prior|preced\\w++|above",
        "after": "after|next|follow\\w*+|succe\\w++|below",
    }.items()
}
_ANSWER_SHAPES = (
    (re.compile(r"(?i)\b(?:when|(?:what|which) (?:year|date|day))\b"), re.compile(r"[12]\d{3}\b")),
    (
        re.compile(r"(?i)\b(?:how (?:many|much|long|old|far|big|tall|often)|percent\w*+|price|cost)\b"),
        re.compile(r"\d+"),
    ),
    (re.compile(r"(?i)\bwho(?:m|se)?\b"), re.compile(r" by [A-Z]")),
)

_GROUPS = """
string/str/text dictionary/dict/mapping integer/int boolean/bool length/len/size average/avg/mean
maximum/max/largest/highest minimum/min/smallest/lowest number/num character/char directory/dir/folder
array/arr/list argument/arg/parameter/param configuration/config/cfg/settings database/db error/err/exception
message/msg index/idx object/obj attribute/attr/property image/img temporary/temp/tmp environment/env
initialize/init authentication/auth/login request/req response/resp context/ctx connection/conn column/col
dataframe/df variable/var element/item calculate/calc/compute remove/delete/strip/drop create/make/build
get/fetch/retrieve check/validate/verify equal/same/compare duplicate/unique/repeat join/concat/merge
execute/run/exec read/load write/save/dump clear/reset find/search/lookup show/display/print
"""
_SYNONYMS = {
    key: words
    for group in _GROUPS.split()
    for words in [group.split("/")]
    for key in search_terms(" ".join(words))
}


def asks_about_failure(query: Query) -> bool:
    return _FAILURE.search(query.text) is not None


def names_nothing(query: Query, is_log: bool) -> bool:
    """As in "review my changes", or of a log, "why did the build fail"."""
    keys = {term.key for term in query.terms}
    is_request = bool(keys & _REQUESTS) or (is_log and asks_about_failure(query))
    return is_request and len(keys) > 1 and keys <= _TASK_FRAMING


def named_definition(query: Query) -> re.Pattern[str] | None:
    """Finds the name that the query gives, in a heading. A plain word is a name only in a short request."""
    is_short = sum(term.key not in _CODE_FRAMING for term in query.terms) == 1
    words = set(_NAME.findall(query.text, 0, _READ_CHARS))
    names = sorted(word for word in words if is_short or _IDENTIFIER.search(word))
    return re.compile(rf"\b(?:{'|'.join(names)})(?: ?[(<]|:$| \{{| = )") if names else None


def for_code(query: Query) -> Query:
    """The query with the usual abbreviations and synonyms of its terms, at a lower weight.

    The parts of an identifier count as words, since code names one thing in many ways.
    """
    synonyms = " ".join(word for term in query.terms for word in _SYNONYMS.get(term.key, ()))
    query = query.extended(synonyms, _SYNONYM_WEIGHT)
    query.terms = [
        term._replace(weight=1.0, loose=term.text.isalpha()) if term.form is Form.PART else term
        for term in query.terms
    ]
    return query.reweighted(_CODE_FRAMING, _FRAMING_WEIGHT)


def wishes(query: Query) -> set[str]:
    """Which rows of a table the question points to by their order."""
    return {name for name, words in WISHES.items() if words.search(query.text, 0, _READ_CHARS)}


def answer_shape(query: Query) -> re.Pattern[str] | None:
    """What the answer looks like, such as a year for "when"."""
    return next(
        (answer for question, answer in _ANSWER_SHAPES if question.search(query.text, 0, _READ_CHARS)), None
    )
