"""Cut text to a token budget, keeping what answers the question."""

from .api import compress, pack
from .results import Compressed, Packed

__all__ = ["Compressed", "Packed", "compress", "pack"]
