"""Lays a prompt out for the provider's cache: what never changes first, this call's facts after it."""

from .context import CallContext, build_call_context
from .facts import build_project_context_block, build_project_instructions_block

__all__ = [
    "CallContext",
    "build_call_context",
    "build_project_context_block",
    "build_project_instructions_block",
]
