"""The providers' real clients, pointed at a `ModelServer` with a dummy key and no retries.

Keyword arguments go to the client's constructor. Each client is imported on first use, as that takes seconds.
"""

import copy
import io
import json
from types import SimpleNamespace

from . import wire

KEY = "dummy-key"
CLAUDE = "claude-sonnet-4-5"
GPT = "gpt-5.6"
BEDROCK_CLAUDE = "us.anthropic.claude-sonnet-4-5-20250929-v1:0"


def chat_anthropic(server, **options):
    from langchain_anthropic import ChatAnthropic

    return ChatAnthropic(base_url=server.url, **_with_defaults(options, model=CLAUDE, max_tokens=256))


def chat_openai(server, **options):
    from langchain_openai import ChatOpenAI

    options = _with_defaults(options, model=GPT, use_responses_api=False)
    return ChatOpenAI(base_url=server.openai_url, **options)


def chat_openai_responses(server, **options):
    return chat_openai(server, use_responses_api=True, **options)


def chat_bedrock(server, **options):
    from langchain_aws import ChatBedrockConverse

    stub = BedrockStub(server)
    options = {"model": BEDROCK_CLAUDE, "region_name": stub.meta.region_name, **options}
    # With both clients given, boto3 builds none and looks for no credentials.
    return ChatBedrockConverse(client=stub, bedrock_client=stub, **options)


def chat_bedrock_invoke(server, **options):
    """`ChatBedrock`, which uses InvokeModel for Claude and the Converse API for Nova."""
    from langchain_aws import ChatBedrock

    stub = BedrockStub(server)
    options = {"model": BEDROCK_CLAUDE, "region_name": stub.meta.region_name, **options}
    return ChatBedrock(client=stub, bedrock_client=stub, **options)


def llama_anthropic(server, **options):
    from llama_index.llms.anthropic import Anthropic

    return Anthropic(base_url=server.url, **_with_defaults(options, model=CLAUDE))


def llama_openai_like(server, **options):
    from llama_index.llms.openai_like import OpenAILike

    options = _with_defaults(
        options, model="scripted", is_chat_model=True, is_function_calling_model=True, context_window=128_000
    )
    return OpenAILike(api_base=server.openai_url, **options)


LANGCHAIN_CLIENTS = [chat_anthropic, chat_openai, chat_openai_responses, chat_bedrock]
LLAMAINDEX_CLIENTS = [llama_anthropic, llama_openai_like]


def _with_defaults(options, **defaults):
    return {"api_key": KEY, "max_retries": 0, **defaults, **options}


class BedrockStub:
    """Stands in for boto3's bedrock-runtime client. It uses the server's script and record, and no socket."""

    meta = SimpleNamespace(region_name="us-east-1")

    def __init__(self, server):
        self._server = server

    def converse(self, **body):
        from botocore.exceptions import ClientError, ConnectionClosedError

        request, reply = self._server.answer("bedrock", copy.deepcopy(body))
        if reply is None:
            raise ConnectionClosedError(endpoint_url="stub")
        if reply.status != 200:
            code = "ThrottlingException" if reply.status == 429 else "InternalServerException"
            error = {"Code": code, "Message": wire.error(reply)["error"]["message"]}
            metadata = {"HTTPStatusCode": reply.status}
            raise ClientError({"Error": error, "ResponseMetadata": metadata}, "Converse")
        return wire.response(request, reply)

    def invoke_model(self, body, modelId, **_):
        request, reply = self._server.answer("anthropic", json.loads(body) | {"model": modelId})
        return {"body": io.BytesIO(json.dumps(wire.response(request, reply)).encode())}

    def converse_stream(self, **body):
        return {"stream": wire.bedrock_events(self.converse(**body))}
