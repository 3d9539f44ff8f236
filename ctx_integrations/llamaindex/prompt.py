"""The prompts of query engines and chat engines, laid out for the provider's cache."""

import logging
from typing import Any, Literal, Unpack

from llama_index.core.base.llms.base import BaseLLM
from llama_index.core.base.llms.types import CacheControl, CachePoint, ChatMessage, ContentBlock, TextBlock
from llama_index.core.chat_engine.types import ChatMode
from llama_index.core.prompts import BasePromptTemplate, ChatPromptTemplate, PromptType

from ..prompting.cache import DEFAULT_TTL, LONG_TTL, CacheStyle, Segment, write_blocks
from ..prompting.context import (
    CallContext,
    ContextOptions,
    Instructions,
    SystemPrompt,
    all_segments,
    static_segments,
)
from ..prompting.facts import Facts, pick_facts
from ..prompting.tags import join_blocks
from ..prompting.turn import render_refining_turn, render_turn
from .chat_layout import LiteralMessage, context_template
from .private_names import mapped_variables

logger = logging.getLogger(__name__)

_Step = Literal["text_qa_template", "refine_template", "summary_template", "simple_template"]
_STEPS: dict[_Step, tuple[PromptType, tuple[str, ...]]] = {
    "text_qa_template": (PromptType.QUESTION_ANSWER, ("context_str", "query_str")),
    "refine_template": (PromptType.REFINE, ("context_msg", "existing_answer", "query_str")),
    "summary_template": (PromptType.SUMMARY, ("context_str", "query_str")),
    "simple_template": (PromptType.SIMPLE_INPUT, ("query_str",)),
}
_CHAT_MODES = ("best", "condense_plus_context", "context", "condense_question", "simple")
# The first two are the names in "context" mode, and the others those in the default mode.
_CONTEXT_ARGUMENTS = (
    "context_template",
    "context_refine_template",
    "context_prompt",
    "context_refine_prompt",
)
# LlamaIndex's Anthropic client sends markers on user blocks only. This fixed block carries the one that
# caches the system prompt before it.
_CACHE_ANCHOR = "The context for this call follows."
_OPENAI = "llama_index.llms.openai"
_OPENAI_CHAT = "llama_index.llms.openai.base"


def build_prompt_template(
    instructions: Instructions, *, cache_style: CacheStyle = "plain", **options: Unpack[ContextOptions]
) -> ChatPromptTemplate:
    """A `text_qa_template`, which takes `context_str` and `query_str`.

    `options` are those of `build_call_context`. Its facts, such as `project_id`, can also be given for each
    call. `cache_style` names the provider whose cache marker is written. All text is literal.

    With "anthropic" the system message is the static part alone. The facts and the instructions after the
    marker open the user's turn, since LlamaIndex's client can mark no place inside a system message.
    """
    return build_prompt_templates(instructions, cache_style=cache_style, **options)["text_qa_template"]


def build_prompt_templates(
    instructions: Instructions, *, cache_style: CacheStyle = "plain", **options: Unpack[ContextOptions]
) -> dict[str, ChatPromptTemplate]:
    """The template for every step of a synthesizer, by argument name: `as_query_engine(**templates)`.

    A chat engine ignores these in most modes. Give it `build_chat_templates` instead.
    """
    return _synthesis_templates(_checked(instructions, cache_style, options))


def build_chat_templates(
    instructions: Instructions,
    *,
    chat_mode: str | None = None,
    cache_style: CacheStyle = "plain",
    **options: Unpack[ContextOptions],
) -> dict[str, Any]:
    """The arguments that give a chat engine these instructions: `index.as_chat_engine(**templates)`.

    The instructions come first, then the history, and the retrieved text goes in the newest user turn. So
    all but that turn stays in the cache of a provider that caches by prefix.

    Args:
        instructions: The system prompt, as for `build_call_context`.
        chat_mode: The engine's mode, which is then among the arguments that are returned. Without it they
            suit every mode but "simple".
        cache_style: The provider whose cache marker is written. LlamaIndex can send one only in the modes
            "context", "condense_question" and "simple", so name one of those as `chat_mode`.
        options: Those of `build_call_context`.
    """
    prompt = _checked(instructions, cache_style, options)
    context = prompt.compose()
    if not (system := join_blocks(context.static, context.dynamic)):
        raise ValueError("instructions must not be blank: a chat engine always sends a system message")
    mode = None if chat_mode is None else _chat_mode(chat_mode)
    arguments: dict[str, Any] = {} if mode is None else {"chat_mode": mode}
    marked = cache_style != "plain" and bool(context.static)
    if mode is ChatMode.CONDENSE_QUESTION:
        return arguments | _synthesis_templates(prompt)
    if mode is ChatMode.SIMPLE:
        return arguments | {"prefix_messages": _opening_messages(context, cache_style)}
    if mode is ChatMode.CONTEXT and marked:
        # The engine makes a plain string of the system message, so the marker rides on a message after it.
        system = context.static
        arguments["prefix_messages"] = [LiteralMessage(**dict(_opening_turn(context, cache_style)))]
    elif marked:
        logger.warning(
            "cache_style=%r needs chat_mode='context', 'condense_question' or 'simple' here: the default "
            "mode cannot send a marker.",
            cache_style,
        )
    arguments |= dict.fromkeys(_CONTEXT_ARGUMENTS, context_template(system))
    return arguments if mode else arguments | _synthesis_templates(prompt)


def _chat_mode(name: str) -> ChatMode:
    if name not in _CHAT_MODES:
        raise ValueError(f"chat_mode must be one of {', '.join(_CHAT_MODES)}, not {name!r}")
    return ChatMode(name)


def _checked(instructions: Instructions, cache_style: CacheStyle, options: ContextOptions) -> SystemPrompt:
    if "budget" in options:
        raise ValueError("budget belongs to the postprocessor: ContextPostprocessor(budget=…, template=…)")
    prompt = SystemPrompt.checked(instructions, cache_style, options)
    if cache_style == "bedrock" and prompt.cache_ttl == LONG_TTL:
        raise ValueError(f"cache_ttl={LONG_TTL!r} cannot be sent: LlamaIndex's Bedrock client drops the TTL")
    return prompt


def _synthesis_templates(prompt: SystemPrompt) -> dict[str, ChatPromptTemplate]:
    return {step: SynthesisTemplate(prompt, step) for step in _STEPS}


class SynthesisTemplate(ChatPromptTemplate):
    """Builds its messages and never parses them, so that braces in any text stay braces."""

    prompt: SystemPrompt
    step: _Step

    def __init__(self, prompt: SystemPrompt, step: _Step, **fields: Any) -> None:
        prompt_type, variables = _STEPS[step]
        defaults = {
            "message_templates": [],
            "template_vars": list(variables),
            "metadata": {"prompt_type": prompt_type},
            "kwargs": {},
            "output_parser": None,
        }
        # The parent's constructor takes no further fields, and would read variables out of the instructions.
        BasePromptTemplate.__init__(self, **{**defaults, **fields, "prompt": prompt, "step": step})
        self.message_templates = self._messages({name: f"{{{name}}}" for name in variables}, "plain")

    def partial_format(self, **kwargs: Any) -> "SynthesisTemplate":
        # Read now: a query formats several times, and would find an iterator of skills used up.
        facts = pick_facts(kwargs)
        checked = {name: value for name, value in Facts.model_validate(facts) if name in facts}
        return self.model_copy(update={"kwargs": self.kwargs | kwargs | checked})

    def format_messages(self, llm: BaseLLM | None = None, **kwargs: Any) -> list[ChatMessage]:
        messages = self._messages(mapped_variables(self, {**self.kwargs, **kwargs}), self._style_for(llm))
        return self.output_parser.format_messages(messages) if self.output_parser else messages

    def _style_for(self, llm: BaseLLM | None) -> CacheStyle:
        """The style asked for, or plain where its marker would break this call."""
        style = self.prompt.cache_style
        if llm is None:
            # These messages may become one string, into which LlamaIndex would print OpenAI's blocks.
            return "plain" if style == "openai" else style
        if style == "openai":
            # An output parser adds to a message's text, in whose place the marked blocks would be sent.
            has_parser = self.output_parser or getattr(llm, "output_parser", None)
            fits = _descends_from(llm, _OPENAI_CHAT) and not has_parser
        else:
            # Such a client raises on a marker, and a synthesizer turns that error into "Empty Response".
            fits = style == "plain" or not _descends_from(llm, _OPENAI)
        if not fits:
            logger.warning(
                "cache_style=%r does not fit this call to %s, so no marker is sent.",
                style,
                type(llm).__name__,
            )
        return style if fits else "plain"

    def _messages(self, values: dict[str, Any], style: CacheStyle) -> list[ChatMessage]:
        return _opening_messages(self.prompt.compose(values), style, self._turn(values))

    def _turn(self, values: dict[str, Any]) -> str:
        if missing := [name for name in self.template_vars if name not in values]:
            raise KeyError(f"{self.step} needs {' and '.join(missing)}")
        question = str(values["query_str"])
        if self.step == "simple_template":
            return question
        if self.step == "refine_template":
            return render_refining_turn(str(values["context_msg"]), str(values["existing_answer"]), question)
        return render_turn(str(values["context_str"]), question)


def _opening_messages(context: CallContext, style: CacheStyle, turn: str | None = None) -> list[ChatMessage]:
    """The system prompt with its marker, and then the user's turn if there is one."""
    if style == "anthropic" and context.static:
        return [ChatMessage(role="system", content=context.static), _opening_turn(context, style, turn)]
    user = [] if turn is None else [ChatMessage(role="user", content=turn)]
    segments = all_segments(context)
    return [_message("system", segments, style), *user] if segments else user


def _message(role: str, segments: list[Segment], style: CacheStyle) -> ChatMessage:
    if style == "plain" or (style == "anthropic" and role == "system"):
        return ChatMessage(role=role, content=write_blocks(segments, "plain"))
    if style == "openai":
        from .openai_marker import marked_message

        return marked_message(role, segments)
    blocks: list[ContentBlock] = []
    for segment in segments:
        blocks.append(TextBlock(text=segment.text))
        if segment.breakpoint and style == "bedrock":
            blocks.append(CachePoint(cache_control=CacheControl(type="default")))
        elif segment.breakpoint:
            ttl = LONG_TTL if segment.breakpoint.ttl == LONG_TTL else DEFAULT_TTL
            blocks.append(CachePoint(cache_control=CacheControl(type="ephemeral", ttl=ttl)))
    return ChatMessage(role=role, blocks=blocks)


def _opening_turn(context: CallContext, style: CacheStyle, turn: str | None = None) -> ChatMessage:
    """A user message whose marker caches the static system prompt before it. All that changes follows."""
    segments = [Segment(_CACHE_ANCHOR, static_segments(context)[-1].breakpoint)]
    if rest := join_blocks(context.dynamic, turn or ""):
        segments.append(Segment("\n\n" + rest))
    return _message("user", segments, style)


def _descends_from(llm: BaseLLM, package: str) -> bool:
    """By name, since the clients are optional packages."""
    return any(cls.__module__.startswith(package) for cls in type(llm).__mro__)
