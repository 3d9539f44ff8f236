"""A chat template laid out for the provider's cache: system message, history, then the retrieved text."""

from collections.abc import Iterable, Mapping
from typing import Any, Unpack

from langchain_core.documents import Document
from langchain_core.messages import AnyMessage, BaseMessage, HumanMessage, SystemMessage
from langchain_core.prompts import ChatPromptTemplate, MessagesPlaceholder
from langchain_core.prompts.message import BaseMessagePromptTemplate

from ..passage import Passage
from ..prompting.cache import CacheStyle
from ..prompting.context import ContextOptions, Instructions, SystemPrompt, all_segments, static_segments
from ..prompting.facts import Facts
from ..prompting.turn import render_passages, render_turn
from .prompt_cache import within_rules


def build_prompt_template(
    instructions: Instructions,
    *,
    cache_style: CacheStyle = "plain",
    context_key: str = "context",
    question_key: str = "question",
    history_key: str = "history",
    **options: Unpack[ContextOptions],
) -> ChatPromptTemplate:
    """A template that takes `context` (text or documents), `question` and an optional `history`.

    `options` are those of `build_call_context`. Its facts, such as `project_id`, can also be given in each
    call's input. `cache_style` names the provider whose cache marker is written. All text is literal.
    """
    taken = set(Facts.model_fields)
    keys = {"context_key": context_key, "question_key": question_key, "history_key": history_key}
    for name, key in keys.items():
        if not isinstance(key, str) or not key or key in taken:
            raise ValueError(f"{name} must be a name that no other input of the template has, not {key!r}")
        taken.add(key)
    prompt = SystemPrompt.checked(instructions, cache_style, options)
    return ChatPromptTemplate(
        [ConversationTemplate(prompt=prompt, **keys)],
        optional_variables=[history_key],
        partial_variables={history_key: []},
        input_types={context_key: str | list[Document], history_key: list[AnyMessage]},
    )


class ConversationTemplate(BaseMessagePromptTemplate):
    """All the messages in one template, since the providers' limits on breakpoints span a whole request.

    They are built and not parsed, so that braces in their text stay braces.
    """

    prompt: SystemPrompt
    context_key: str
    question_key: str
    history_key: str

    @classmethod
    def get_lc_namespace(cls) -> list[str]:
        return __name__.split(".")

    @property
    def lc_attributes(self) -> dict[str, Any]:
        return {"prompt": self.prompt.model_dump(exclude_defaults=True)}

    @property
    def input_variables(self) -> list[str]:
        return [self.context_key, self.question_key]

    def format_messages(self, **kwargs: Any) -> list[BaseMessage]:
        call = self.prompt.compose(kwargs)
        earlier = {self.history_key: kwargs.get(self.history_key) or []}
        history = MessagesPlaceholder(self.history_key).format_messages(**earlier)
        turn = self._turn(self._context_text(kwargs[self.context_key]), kwargs[self.question_key])
        _, system, messages = within_rules(
            self.prompt.cache_style,
            all_segments(call),
            [*history, turn],
            static_blocks=len(static_segments(call)),
        )
        return [system, *messages] if system else messages

    def pretty_repr(self, html: bool = False) -> str:
        *system, turn = self.format_messages(**{name: f"{{{name}}}" for name in self.input_variables})
        parts: list[BaseMessage | MessagesPlaceholder] = [
            *(SystemMessage(message.text) for message in system),
            MessagesPlaceholder(self.history_key),
            turn,
        ]
        return "\n\n".join(part.pretty_repr(html=html) for part in parts)

    def _turn(self, context: str, question: object) -> HumanMessage:
        if isinstance(question, str):
            return HumanMessage(render_turn(context, question))
        if not isinstance(question, HumanMessage):
            raise TypeError(
                f"{self.question_key} must be text or a HumanMessage, not {type(question).__name__}"
            )
        if isinstance(question.content, str):
            return question.model_copy(update={"content": render_turn(context, question.content)})
        lead = {"type": "text", "text": render_turn(context, "") + "\n\n"}
        return question.model_copy(update={"content": [lead, *question.content]})

    def _context_text(self, context: object) -> str:
        if context is None or isinstance(context, str):
            return context or ""
        many = isinstance(context, Iterable) and not isinstance(context, Document | Mapping)
        items: Any = context if many else [context]
        return render_passages(map(self._passage, items))

    def _passage(self, item: object) -> Passage:
        match item:
            case Passage():
                return item
            case str():
                return Passage(item)
            case Document(page_content=text, metadata=metadata):
                title, updated_at = metadata.get("title"), metadata.get("updated_at")
                return Passage(text, id=item.id, title=title, updated_at=updated_at, metadata=metadata)
        raise TypeError(f"{self.context_key} must be text or documents, not {type(item).__name__}")
