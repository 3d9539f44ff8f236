"""Builds an agent's system message for each run, with cache markers that fit the model that is called."""

import logging
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, Unpack

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.messages import SystemMessage

from ...prompting.cache import (
    DEFAULT_TTL,
    LONG_TTL,
    TTLS,
    Breakpoint,
    CacheStyle,
    Segment,
    foreign_blocks,
    read_blocks,
    read_breakpoint,
    with_prefix,
)
from ...prompting.context import ContextOptions, Instructions, SystemPrompt, all_segments, static_segments
from ...prompting.facts import Facts
from ..prompt_cache import breakpoints, cache_support, within_rules
from .watched import WatchedRequest

logger = logging.getLogger(__name__)

_Request = ModelRequest[Any]


class CallContextMiddleware(AgentMiddleware[Any, Any]):
    """Sends the cached instructions and then this run's project facts, from any place in the list.

    Args:
        instructions: As for `build_call_context`. By default the agent's `system_prompt`; where there are
            both, that one follows uncached.
        facts: Gives a run's facts, such as `project_id`, from the request. By default they are read from
            the fields of the run's context that have those names.
        cache_style: The provider whose marker is written. By default it is chosen for the model of each call.
        options: Those of `build_call_context`. A run's facts replace the ones given here.
    """

    def __init__(
        self,
        instructions: Instructions | None = None,
        *,
        facts: Callable[[_Request], Mapping[str, Any]] | None = None,
        cache_style: CacheStyle | None = None,
        **options: Unpack[ContextOptions],
    ) -> None:
        super().__init__()
        if facts is not None and not callable(facts):
            raise TypeError(f"facts must be a function of the request, not {type(facts).__name__}")
        # With the model still unknown, a TTL is good if some provider has it.
        likely = "openai" if options.get("cache_ttl") in TTLS["openai"] else "anthropic"
        style = likely if cache_style is None else cache_style
        self._prompt = SystemPrompt.checked("" if instructions is None else instructions, style, options)
        self._facts = facts
        self._cache_style = cache_style
        self._warned_styles: set[CacheStyle] = set()

    def wrap_model_call(
        self, request: _Request, handler: Callable[[_Request], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        return handler(self._composed(request))

    async def awrap_model_call(
        self, request: _Request, handler: Callable[[_Request], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        return await handler(self._composed(request))

    def _composed(self, request: _Request) -> _Request:
        prompt = self._prompt_with(request.system_message)
        context = prompt.compose(self._facts_of(request), foreign=True)
        static = static_segments(context)
        after_marker = foreign_blocks(read_blocks(prompt.instructions, foreign=True), beyond=static)
        return self._fitted(request, static, all_segments(context) + after_marker)

    def _prompt_with(self, agents_own: SystemMessage | None) -> SystemPrompt:
        if agents_own is None:
            return self._prompt
        ours = _as_blocks(self._prompt.instructions)
        first = [*ours, self._prompt.marker] if any(ours) else []
        return self._prompt.model_copy(update={"instructions": (*first, *_as_blocks(agents_own.content))})

    def _facts_of(self, request: _Request) -> object:
        if self._facts is None:
            return getattr(request.runtime, "context", None)
        facts = self._facts(request)
        if unknown := sorted(set(facts) - set(Facts.model_fields)):
            raise ValueError(f"facts gave {unknown}; the facts are {', '.join(Facts.model_fields)}")
        return facts

    def _fitted(self, request: _Request, static: list[Segment], system: list[Segment]) -> _Request:
        """The request with this system text, within its provider's rules, now and after any change."""
        style, ttls = self._support(request.model)

        def refit(changed: _Request) -> _Request:
            if style == "plain" == self._support(changed.model)[0]:
                return WatchedRequest.of(changed, refit)
            segments = read_blocks(
                changed.system_message.content if changed.system_message else "", foreign=True
            )
            return self._fitted(changed, static, with_prefix(static, segments))

        changes = _within_rules(request, style, ttls, system, len(static))
        return WatchedRequest.of(request.override(**changes), refit)

    def _support(self, model: object) -> tuple[CacheStyle, tuple[str, ...]]:
        style, ttls = cache_support(model)
        if self._cache_style and self._cache_style != style:
            return self._cache_style, TTLS[self._cache_style]
        ttl = self._prompt.cache_ttl
        if ttl and ttl not in ttls and style not in self._warned_styles:
            # An error here would break a fallback to another provider just when it is needed.
            self._warned_styles.add(style)
            logger.warning("%s has no cache_ttl=%r; it is called without one.", type(model).__name__, ttl)
        return style, ttls


def _within_rules(
    request: _Request, style: CacheStyle, ttls: tuple[str, ...], system: list[Segment], static: int
) -> dict[str, Any]:
    """The fields to change in the request."""
    # This setting has the client mark the end of the request, and on Bedrock the tools at its start too.
    settings = request.model_settings
    asked = settings.get("cache_control")
    if asked and ttls and LONG_TTL not in ttls and asked.get("ttl") == LONG_TTL:
        # Our marker cannot be 1h for this model, so a later one must not be.
        settings = settings | {"cache_control": asked | {"ttl": DEFAULT_TTL}}
    elif (
        asked
        and style == "bedrock"
        and LONG_TTL in ttls
        and (request.tools or request.response_format)
        and Breakpoint(LONG_TTL) in breakpoints(style, system, request.messages, tools=request.tools)
    ):
        settings = settings | {"cache_control": asked | {"ttl": LONG_TTL}}
    sent = (getattr(request.model, "model_kwargs", None) or {}) | settings
    openai_options = sent.get("prompt_cache_options") or getattr(request.model, "prompt_cache_options", None)
    tools, system_message, messages = within_rules(
        style,
        system,
        request.messages,
        static_blocks=static,
        tools=request.tools,
        last=read_breakpoint(sent),
        ttls=ttls,
        explicit_only=(openai_options or {}).get("mode") == "explicit",
    )
    if system_message and request.system_message:
        # The agent's own message may have a name, or OpenAI's `developer` role.
        system_message = request.system_message.model_copy(update={"content": system_message.content})
    return {
        "tools": tools,
        "system_message": system_message,
        "messages": messages,
        "model_settings": settings,
    }


def _as_blocks(content: Instructions) -> list[Any]:
    return [content] if isinstance(content, str) else list(content)
