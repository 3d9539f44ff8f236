"""How programmers' words differ from those of a question about their code."""

from ..lexical.needles import Query
from ..lexical.terms import search_terms

_SYNONYM_WEIGHT = 0.35
# These say that the question is about code, and not which code.
_FRAMING = frozenset(
    search_terms(
        "python python2 python3 javascript typescript java golang rust ruby code function method use"
    )
)
_FRAMING_WEIGHT = 0.3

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


def for_code(query: Query) -> Query:
    """The query with the usual abbreviations and synonyms of its terms, at a lower weight."""
    synonyms = " ".join(word for term in query.terms for word in _SYNONYMS.get(term.key, ()))
    return query.reweighted(_FRAMING, _FRAMING_WEIGHT).extended(synonyms, _SYNONYM_WEIGHT)
