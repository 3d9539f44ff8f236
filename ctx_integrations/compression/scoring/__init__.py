"""Each unit's chance of holding the answer. Scoring knows the query, and no format's syntax.

Invariant: the chances in a region add up to at most 1. Times the chance of the unit that holds the region,
they compare with those of any other region or passage.
"""

from .prose import rate_prose
from .structured import rate

__all__ = ["rate", "rate_prose"]
