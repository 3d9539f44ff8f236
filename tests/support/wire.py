"""A scripted reply in each provider's wire format."""

import json
import re


def response(request, reply):
    build = {"chat": _chat, "responses": _responses, "anthropic": _anthropic, "bedrock": _bedrock}
    return build[request.api](request, reply)


def stream(request, reply):
    """The same reply as server-sent events, a word at a time."""
    whole = response(request, reply)
    if request.api == "chat":
        chunks = map(json.dumps, _chat_chunks(whole, request.body.get("stream_options") or {}))
        return "".join(f"data: {chunk}\n\n" for chunk in [*chunks, "[DONE]"])
    events = _responses_events(whole) if request.api == "responses" else _anthropic_events(whole)
    return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)


def bedrock_events(whole):
    yield {"messageStart": {"role": "assistant"}}
    for index, block in enumerate(whole["output"]["message"]["content"]):
        at = {"contentBlockIndex": index}
        if use := block.get("toolUse"):
            start = {"toolUse": {"toolUseId": use["toolUseId"], "name": use["name"]}}
            yield {"contentBlockStart": {"start": start, **at}}
            deltas = [{"toolUse": {"input": json.dumps(use["input"])}}]
        elif reasoning := block.get("reasoningContent"):
            deltas = [{"reasoningContent": {"text": reasoning["reasoningText"]["text"]}}]
        else:
            deltas = [{"text": word} for word in _words(block["text"])]
        yield from ({"contentBlockDelta": {"delta": delta, **at}} for delta in deltas)
        yield {"contentBlockStop": at}
    yield {"messageStop": {"stopReason": whole["stopReason"]}}
    yield {"metadata": {"usage": whole["usage"], "metrics": whole["metrics"]}}


def error(reply):
    kind = "rate_limit_error" if reply.status == 429 else "api_error"
    return {"type": "error", "error": {"type": kind, "message": reply.text or f"Scripted {reply.status}"}}


def _calls(request, reply):
    for position, call in enumerate(reply.tool_calls):
        yield call.id or f"call_{request.number}_{position}", call.name, call.args


def _words(text):
    return re.findall(r"\S+|\s+", text)


def _chat(request, reply):
    message = {"role": "assistant", "content": reply.text or None}
    if reply.reasoning:
        message["reasoning_content"] = reply.reasoning
    if reply.tool_calls:
        message["tool_calls"] = [
            {"id": id, "type": "function", "function": {"name": name, "arguments": json.dumps(args)}}
            for id, name, args in _calls(request, reply)
        ]
    finish = "tool_calls" if reply.tool_calls else "stop"
    return {
        "id": f"chatcmpl-{request.number}",
        "object": "chat.completion",
        "created": 0,
        "model": request.body["model"],
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": {
            "prompt_tokens": reply.prompt_tokens,
            "completion_tokens": reply.response_tokens,
            "total_tokens": reply.prompt_tokens + reply.response_tokens,
            "prompt_tokens_details": {"cached_tokens": reply.cached_tokens},
        },
    }


def _chat_chunks(whole, options):
    [choice] = whole["choices"]
    message = choice["message"]
    base = {**whole, "object": "chat.completion.chunk", "usage": None}
    deltas = [{"role": "assistant", "content": ""}]
    if "reasoning_content" in message:
        deltas.append({"reasoning_content": message["reasoning_content"]})
    deltas += [{"content": word} for word in _words(message["content"] or "")]
    deltas += [{"tool_calls": [{"index": i, **call}]} for i, call in enumerate(message.get("tool_calls", ()))]
    for delta in deltas:
        yield {**base, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    yield {**base, "choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
    if options.get("include_usage"):
        yield {**base, "choices": [], "usage": whole["usage"]}


def _responses(request, reply):
    output = []
    if reply.reasoning:
        summary = [{"type": "summary_text", "text": reply.reasoning}]
        output.append({"type": "reasoning", "id": f"rs_{request.number}", "summary": summary})
    if reply.text:
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        message = {"type": "message", "id": f"msg_{request.number}", "role": "assistant", "content": content}
        output.append({**message, "status": "completed"})
    for id, name, args in _calls(request, reply):
        call = {"type": "function_call", "id": f"fc_{id}", "call_id": id, "name": name}
        output.append({**call, "arguments": json.dumps(args), "status": "completed"})
    return {
        "id": f"resp_{request.number}",
        "object": "response",
        "created_at": 0,
        "model": request.body["model"],
        "status": "completed",
        "output": output,
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": reply.prompt_tokens,
            "output_tokens": reply.response_tokens,
            "total_tokens": reply.prompt_tokens + reply.response_tokens,
            "input_tokens_details": {"cached_tokens": reply.cached_tokens},
            "output_tokens_details": {"reasoning_tokens": 0},
        },
    }


def _responses_events(whole):
    yield {"type": "response.created", "response": {**whole, "status": "in_progress", "output": []}}
    for index, item in enumerate(whole["output"]):
        at = {"output_index": index, "item_id": item["id"]}
        empty = {key: type(item[key])() for key in ("content", "arguments", "summary") if key in item}
        yield {"type": "response.output_item.added", "item": item | empty, **at}
        if item["type"] == "message":
            for word in _words(item["content"][0]["text"]):
                yield {"type": "response.output_text.delta", "content_index": 0, "delta": word, **at}
        elif item["type"] == "function_call":
            yield {"type": "response.function_call_arguments.delta", "delta": item["arguments"], **at}
        yield {"type": "response.output_item.done", "item": item, **at}
    yield {"type": "response.completed", "response": whole}


def _anthropic(request, reply):
    content = [{"type": "thinking", "thinking": reply.reasoning, "signature": "s"}] if reply.reasoning else []
    content += [{"type": "text", "text": reply.text}] if reply.text else []
    content += [{"type": "tool_use", "id": id, "name": n, "input": a} for id, n, a in _calls(request, reply)]
    return {
        "id": f"msg_{request.number}",
        "type": "message",
        "role": "assistant",
        "model": request.body["model"],
        "content": content,
        "stop_reason": "tool_use" if reply.tool_calls else "end_turn",
        "stop_sequence": None,
        "usage": {
            "input_tokens": reply.prompt_tokens - reply.cached_tokens,
            "cache_read_input_tokens": reply.cached_tokens,
            "cache_creation_input_tokens": 0,
            "output_tokens": reply.response_tokens,
        },
    }


def _anthropic_events(whole):
    yield {"type": "message_start", "message": {**whole, "content": [], "stop_reason": None}}
    for index, block in enumerate(whole["content"]):
        if (kind := block["type"]) == "tool_use":
            start = {**block, "input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
        else:
            start = {**block, kind: ""}
            deltas = [{"type": f"{kind}_delta", kind: word} for word in _words(block[kind])]
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    delta = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": delta, "usage": whole["usage"]}
    yield {"type": "message_stop"}


def _bedrock(request, reply):
    reasoning = {"reasoningContent": {"reasoningText": {"text": reply.reasoning, "signature": "s"}}}
    content = [reasoning] if reply.reasoning else []
    content += [{"text": reply.text}] if reply.text else []
    content += [{"toolUse": {"toolUseId": id, "name": n, "input": a}} for id, n, a in _calls(request, reply)]
    return {
        "output": {"message": {"role": "assistant", "content": content}},
        "stopReason": "tool_use" if reply.tool_calls else "end_turn",
        "usage": {
            "inputTokens": reply.prompt_tokens - reply.cached_tokens,
            "cacheReadInputTokens": reply.cached_tokens,
            "outputTokens": reply.response_tokens,
            "totalTokens": reply.prompt_tokens + reply.response_tokens,
        },
        "metrics": {"latencyMs": 1},
    }
