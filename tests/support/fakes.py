"""Chat models of both frameworks, made from a function of the last message's text."""

from collections.abc import Callable

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from llama_index.core.llms import (
    ChatMessage,
    ChatResponse,
    CompletionResponse,
    CustomLLM,
    LLMMetadata,
)
from llama_index.core.llms.function_calling import FunctionCallingLLM
from pydantic import Field


def _answer(model, text):
    model.prompts.append(text)
    return model.reply(text) if callable(model.reply) else model.reply


class FakeChatModel(BaseChatModel):
    """`reply` is the answer, or a function that gives it. It accepts tools and never calls one."""

    reply: str | Callable[[str], str] = "[1, 0]"
    prompts: list[str] = Field(default_factory=list)

    @property
    def _llm_type(self):
        return "fake"

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        return ChatResult(generations=[ChatGeneration(message=AIMessage(_answer(self, messages[-1].text)))])

    def bind_tools(self, tools, **kwargs):
        return self


class FakeLLM(CustomLLM, FunctionCallingLLM):
    """The same for LlamaIndex."""

    reply: str | Callable[[str], str] = "[1, 0]"
    prompts: list[str] = Field(default_factory=list)

    @property
    def metadata(self):
        return LLMMetadata(context_window=128_000, is_chat_model=True, is_function_calling_model=True)

    def chat(self, messages, **kwargs):
        text = _answer(self, messages[-1].content or "")
        return ChatResponse(message=ChatMessage(role="assistant", content=text), delta=text)

    def stream_chat(self, messages, **kwargs):
        yield self.chat(messages)

    def complete(self, prompt, formatted=False, **kwargs):
        text = _answer(self, prompt)
        return CompletionResponse(text=text, delta=text)

    def stream_complete(self, prompt, formatted=False, **kwargs):
        yield self.complete(prompt)

    def _prepare_chat_with_tools(self, tools, user_msg=None, chat_history=None, **kwargs):
        asked = [ChatMessage(role="user", content=user_msg)] if isinstance(user_msg, str) else [user_msg]
        return {"messages": [*(chat_history or []), *filter(None, asked)]}

    def get_tool_calls_from_response(self, response, error_on_no_tool_call=True, **kwargs):
        return []
