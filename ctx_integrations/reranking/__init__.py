"""Put passages in the order that a chat model gives them. A model's failure keeps the input order."""

from .api import arerank, rerank
from .outcome import Degradation, Reranked, RerankError, TokenAccount
from .parser import apply_order, parse_reply
from .prompt import render_prompt
from .reply import ChatReply

__all__ = [
    "ChatReply",
    "Degradation",
    "RerankError",
    "Reranked",
    "TokenAccount",
    "apply_order",
    "arerank",
    "parse_reply",
    "render_prompt",
    "rerank",
]
