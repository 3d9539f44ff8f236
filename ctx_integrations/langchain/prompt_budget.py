"""Fits history, labelled documents and the question into what the system message leaves of a budget."""

from dataclasses import dataclass, replace
from functools import cache

from langchain_core.messages import BaseMessage, HumanMessage, SystemMessage, get_buffer_string

from ..passage import Passage
from ..pipeline.fitting import Chosen, Fitting, within_limit
from ..pipeline.settings import Settings
from ..prompting.turn import document_frames, prompt_tokens, render_documents, render_turn
from .history import fit_messages
from .messages import query_from

# The history stays as it is, and so in the provider's cache, until it leaves the documents less than this
# share of the room that the two have together. It is a policy, and not a measured value.
_DOCUMENTS_LEAST_SHARE = 0.25


@dataclass(frozen=True)
class Conversation:
    """All of a prompt that follows the system message."""

    history: list[BaseMessage]
    context: str | list[Passage]
    question: HumanMessage

    def messages(self) -> list[BaseMessage]:
        """The history, and then one user turn with the context and the question."""
        context = self.context if isinstance(self.context, str) else render_documents(self.context)
        asked = self.question.content
        if isinstance(asked, str):
            content: object = render_turn(context, asked)
        else:
            content = [{"type": "text", "text": render_turn(context, "") + "\n\n"}, *asked]
        return [*self.history, self.question.model_copy(update={"content": content})]


def within_budget(whole: Conversation, system: str, settings: Settings) -> Conversation:
    """The conversation, cut so that it takes at most `settings.budget` tokens together with `system`."""
    budget, count = settings.budget, cache(settings.count_tokens)
    assert budget is not None

    def size(conversation: Conversation) -> int:
        messages = [*([SystemMessage(system)] if system else []), *conversation.messages()]
        return prompt_tokens(list(map(_as_counted, messages)), count)

    if size(whole) <= budget:
        return whole
    bare = size(Conversation([], "", whole.question))
    wanted = size(replace(whole, history=[])) - bare
    ceiling = budget - max(0, min(wanted, int((budget - bare) * _DOCUMENTS_LEAST_SHARE)))
    shorter, room = whole, ceiling - bare + count(whole.question.text)
    while shorter.history and (excess := size(replace(shorter, context="")) - ceiling) > 0:
        # `fit_messages` counts a message's framing in its own way, so its result is measured again.
        room -= 0 if shorter is whole else max(excess, room // 10)
        shorter = _with_history_within(whole, int(room), settings)

    given = whole.context
    passages = [within_limit(p, settings) for p in ([Passage(given)] if isinstance(given, str) else given)]
    frames = [("", "")] if isinstance(given, str) else document_frames(passages)

    def showing(kept: Chosen) -> Conversation:
        chosen = list(kept.values())
        return replace(shorter, context="".join(p.text for p in chosen) if isinstance(given, str) else chosen)

    query = query_from([*whole.history, whole.question])
    fitting = Fitting(passages, query, settings, True, lambda place, text: text.join(frames[place]))
    return showing(fitting.within_prompt(budget, lambda kept: size(showing(kept))).kept)


def _as_counted(message: BaseMessage) -> str:
    """With the speaker's name, which stands in for the few tokens that a chat format adds to a message."""
    text, calls = get_buffer_string([message]), str(getattr(message, "tool_calls", None) or "")
    # Older releases of langchain-core leave the tool calls out.
    return text if calls in text else text + calls


def _with_history_within(whole: Conversation, room: int, settings: Settings) -> Conversation:
    """With a history and a question that take about `room` tokens. The history goes first, if it must."""
    try:
        *history, question = fit_messages(
            [*whole.history, whole.question], budget=room, count_tokens=settings.count_tokens
        )
    except ValueError:  # There is no room for even the first turn.
        return replace(whole, history=[])
    if isinstance(question, HumanMessage) and whole.question.text in question.text:
        return replace(whole, history=history, question=question)
    return replace(whole, history=[])
