"""A chat template laid out for the provider's cache: system message, history, then the retrieved text."""

import asyncio
from collections.abc import Iterable, Mapping
from typing import Any, Literal, Unpack

from langchain_core.documents import Document
from langchain_core.messages import AnyMessage, BaseMessage, HumanMessage, SystemMessage
from langchain_core.prompts import ChatPromptTemplate, MessagesPlaceholder
from langchain_core.prompts.message import BaseMessagePromptTemplate

from ..lexical.tokens import TokenCounter, estimate_tokens
from ..passage import Passage
from ..pipeline.settings import Settings, with_defaults
from ..prompting.cache import CacheStyle, write_blocks
from ..prompting.context import ContextOptions, Instructions, SystemPrompt, all_segments, static_segments
from ..prompting.facts import Facts
from .prompt_budget import Conversation, within_budget
from .prompt_cache import within_rules


def build_prompt_template(
    instructions: Instructions,
    *,
    cache_style: CacheStyle = "plain",
    context_key: str = "context",
    question_key: str = "question",
    history_key: str = "history",
    budget: int | None = None,
    count_tokens: TokenCounter = estimate_tokens,
    keep_whole: int | Literal["all"] = 0,
    **options: Unpack[ContextOptions],
) -> ChatPromptTemplate:
    """A template that takes `context` (text or documents), `question` and an optional `history`.

    Documents are labelled with their source and page. With none, the model is told that nothing was found.
    All text is literal, braces too.

    Args:
        instructions: The system prompt, as for `build_call_context`.
        cache_style: The provider whose cache marker is written.
        context_key: Renames that input, as `question_key` and `history_key` do theirs.
        budget: The most tokens in the whole prompt. The documents are cut for the question, and a history
            that would crowd them out is shortened. The system message and the question never change.
        count_tokens: A function from a text to its tokens, where the estimate is not good enough.
        keep_whole: That many of the first documents are kept whole or not at all. "all" cuts inside none.
        options: Those of `build_call_context`. Its facts, such as `project_id`, can also be given in each
            call's input.
    """
    taken = set(Facts.model_fields)
    keys = {"context_key": context_key, "question_key": question_key, "history_key": history_key}
    for name, key in keys.items():
        if not isinstance(key, str) or not key or key in taken:
            raise ValueError(f"{name} must be a name that no other input of the template has, not {key!r}")
        taken.add(key)
    prompt = SystemPrompt.checked(instructions, cache_style, options)
    fitting = Settings(budget=budget, count_tokens=count_tokens, keep_whole=keep_whole)
    if fitting.budget is not None and (static := count_tokens(prompt.compose().static)) > fitting.budget:
        raise ValueError(f"budget is {budget}, but the instructions alone take {static:g} tokens")
    counter = None if count_tokens is estimate_tokens else count_tokens
    conversation = ConversationTemplate(
        prompt=prompt, budget=fitting.budget, count_tokens=counter, keep_whole=fitting.keep_whole, **keys
    )
    return ChatPromptTemplate(
        [conversation],
        optional_variables=[history_key],
        partial_variables={history_key: []},
        input_types={context_key: str | list[Document], history_key: list[AnyMessage]},
    )


class ConversationTemplate(BaseMessagePromptTemplate):
    """All the messages in one template, since the budget and the limits on breakpoints span a whole request.

    They are built and not parsed, so that braces in their text stay braces.
    """

    prompt: SystemPrompt
    context_key: str
    question_key: str
    history_key: str
    budget: int | None = None
    count_tokens: TokenCounter | None = None
    """`None` is the estimate. A function here keeps LangChain's `loads` from restoring the template."""
    keep_whole: int | Literal["all"] = 0

    @classmethod
    def get_lc_namespace(cls) -> list[str]:
        return __name__.split(".")

    @property
    def lc_attributes(self) -> dict[str, Any]:
        return {"prompt": self.prompt.model_dump(exclude_defaults=True)}

    @property
    def input_variables(self) -> list[str]:
        return [self.context_key, self.question_key]

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(with_defaults(type(self), state))

    def format_messages(self, **kwargs: Any) -> list[BaseMessage]:
        call = self.prompt.compose(kwargs)
        earlier = {self.history_key: kwargs.get(self.history_key) or []}
        conversation = Conversation(
            MessagesPlaceholder(self.history_key).format_messages(**earlier),
            self._context(kwargs[self.context_key]),
            self._question(kwargs[self.question_key]),
        )
        if self.budget is not None:
            settings = Settings(
                budget=self.budget,
                count_tokens=self.count_tokens or estimate_tokens,
                keep_whole=self.keep_whole,
            )
            conversation = within_budget(
                conversation, str(write_blocks(all_segments(call), "plain")), settings
            )
        _, system, messages = within_rules(
            self.prompt.cache_style,
            all_segments(call),
            conversation.messages(),
            static_blocks=len(static_segments(call)),
        )
        return [system, *messages] if system else messages

    async def aformat_messages(self, **kwargs: Any) -> list[BaseMessage]:
        # Cutting documents takes long enough to stall an event loop, and a counter may wait on a server.
        if self.budget is None:
            return self.format_messages(**kwargs)
        return await asyncio.to_thread(lambda: self.format_messages(**kwargs))

    def pretty_repr(self, html: bool = False) -> str:
        unlimited = self.model_copy(update={"budget": None})
        *system, turn = unlimited.format_messages(**{name: f"{{{name}}}" for name in self.input_variables})
        parts: list[BaseMessage | MessagesPlaceholder] = [
            *(SystemMessage(message.text) for message in system),
            MessagesPlaceholder(self.history_key),
            turn,
        ]
        return "\n\n".join(part.pretty_repr(html=html) for part in parts)

    def _question(self, question: object) -> HumanMessage:
        if not isinstance(question, str | HumanMessage):
            raise TypeError(
                f"{self.question_key} must be text or a HumanMessage, not {type(question).__name__}"
            )
        return HumanMessage(question) if isinstance(question, str) else question

    def _context(self, context: object) -> str | list[Passage]:
        if context is None or isinstance(context, str):
            return context or ""
        many = isinstance(context, Iterable) and not isinstance(context, Document | Mapping)
        items: Any = context if many else [context]
        return list(map(self._passage, items))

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
