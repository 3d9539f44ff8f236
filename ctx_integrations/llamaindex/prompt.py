"""Synthesizer templates laid out for the provider's cache, each carrying the same system prompt."""

import logging
from typing import Any, Literal, Unpack

from llama_index.core.base.llms.base import BaseLLM
from llama_index.core.base.llms.types import CacheControl, CachePoint, ChatMessage, ContentBlock, TextBlock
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
from ..prompting.tags import join_blocks, tagged_block
from ..prompting.turn import render_turn
from .private_names import mapped_variables

logger = logging.getLogger(__name__)

_Step = Literal["text_qa_template", "refine_template", "summary_template", "simple_template"]
_STEPS: dict[_Step, tuple[PromptType, tuple[str, ...]]] = {
    "text_qa_template": (PromptType.QUESTION_ANSWER, ("context_str", "query_str")),
    "refine_template": (PromptType.REFINE, ("context_msg", "existing_answer", "query_str")),
    "summary_template": (PromptType.SUMMARY, ("context_str", "query_str")),
    "simple_template": (PromptType.SIMPLE_INPUT, ("query_str",)),
}
_REFINE_REQUEST = (
    "The draft answers the question below from earlier context. Improve it with the context above, "
    "or repeat it if that adds nothing. Reply with the answer alone."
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
    """The template for every step of a synthesizer, by argument name: `as_query_engine(**templates)`."""
    prompt = SystemPrompt.checked(instructions, cache_style, options)
    if cache_style == "bedrock" and prompt.cache_ttl == LONG_TTL:
        raise ValueError(f"cache_ttl={LONG_TTL!r} cannot be sent: LlamaIndex's Bedrock client drops the TTL")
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
        context, turn = self.prompt.compose(values), self._turn(values)
        if style == "anthropic" and context.static:
            return _anchored(context, turn)
        user = ChatMessage(role="user", content=turn)
        segments = all_segments(context)
        return [_system_message(segments, style), user] if segments else [user]

    def _turn(self, values: dict[str, Any]) -> str:
        if missing := [name for name in self.template_vars if name not in values]:
            raise KeyError(f"{self.step} needs {' and '.join(missing)}")
        question = str(values["query_str"])
        if self.step == "simple_template":
            return question
        if self.step == "refine_template":
            draft = tagged_block("draft", str(values["existing_answer"]))
            return render_turn(str(values["context_msg"]), join_blocks(draft, _REFINE_REQUEST, question))
        return render_turn(str(values["context_str"]), question)


def _system_message(segments: list[Segment], style: CacheStyle) -> ChatMessage:
    if style == "openai":
        from .openai_marker import marked_system_message

        return marked_system_message(segments)
    if style != "bedrock":
        return ChatMessage(role="system", content=write_blocks(segments, "plain"))
    blocks: list[ContentBlock] = []
    for segment in segments:
        blocks.append(TextBlock(text=segment.text))
        if segment.breakpoint:
            blocks.append(CachePoint(cache_control=CacheControl(type="default")))
    return ChatMessage(role="system", blocks=blocks)


def _anchored(context: CallContext, turn: str) -> list[ChatMessage]:
    """The static part alone as the system prompt, and all that changes behind the user turn's marker."""
    last = static_segments(context)[-1].breakpoint
    control = CacheControl(type="ephemeral", ttl=LONG_TTL if last and last.ttl == LONG_TTL else DEFAULT_TTL)
    blocks = [
        TextBlock(text=_CACHE_ANCHOR),
        CachePoint(cache_control=control),
        TextBlock(text="\n\n" + join_blocks(context.dynamic, turn)),
    ]
    return [ChatMessage(role="system", content=context.static), ChatMessage(role="user", blocks=blocks)]


def _descends_from(llm: BaseLLM, package: str) -> bool:
    """By name, since the clients are optional packages."""
    return any(cls.__module__.startswith(package) for cls in type(llm).__mro__)
