"""How far a query is a pasted text, such as an email or a ticket, rather than a typed question.

In a pasted text a repeated word is the subject, while in a question it is only grammar. And a long row
matches some of a text's many words by its length alone.
"""

from ..lexical.arrays import Floats, Ints
from ..lexical.query import Query

# The share rises from 0 to 1 between these numbers of terms, so that one more word changes little.
_TYPED_TERMS = 12
_PASTED_TERMS = 40
_DAMPING = 0.15
# A word's tenth mention says less than its second. Chosen with benchmarks/recall_long.py.
_REPEAT_POWER = 0.8


def pasted_share(query: Query) -> float:
    terms = sum(query.counts.values())
    return min(max((terms - _TYPED_TERMS) / (_PASTED_TERMS - _TYPED_TERMS), 0.0), 1.0)


def repeat_weight(count: int, pasted: float) -> float:
    """What a term counts for that the query holds `count` times."""
    return float(count ** (_REPEAT_POWER * pasted))


def damping(lengths: Ints, pasted: float) -> Floats:
    """What to multiply a score by, for rows of these lengths."""
    factors: Floats = (lengths + 1.0) ** (-_DAMPING * pasted)
    return factors
