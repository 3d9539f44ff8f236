"""Words that frame a question and name nothing in its answer: "does the document say", "what do they think".

They are often rare in the text itself, so rarity alone would take them for the most telling terms.
"""

from ...lexical.needles import Query
from ...lexical.scanning import Hits, weights_of
from ...lexical.terms import search_terms

_FRAMING = """
according answer article ask author based chapter clause contain describe detail discuss discussion document
explain find give indicate list mention opinion paper passage question refer regarding related respond say
section show specify state suggest summarise summarize summary talk tell text think topic want whether write
able allow around available come different example following get go happen include involve kind know like look
make many mean much need one option people possible provide put really right see something take thing time
two type use way well
"""
_KEYS = frozenset(search_terms(_FRAMING))
_WEIGHT = 0.35


def without_framing(query: Query, hits: Hits) -> Hits:
    if not any(term.key in _KEYS for term in query.terms):
        return hits
    return Hits(hits.term, hits.offset, hits.grade, weights_of(query.reweighted(_KEYS, _WEIGHT)))
