"""Reads a recorded request the way a provider's cache does."""

import json

from tests.support.server import text_of

MARKER_KEYS = ("cache_control", "cachePoint", "prompt_cache_breakpoint")


def system_content(request):
    if "system" in request.body:
        return request.body["system"]
    (message,) = [m for m in request.messages if m.get("role") in ("system", "developer")]
    assert message is request.messages[0]
    return message["content"]


def blocks(request):
    """Every tool and content block, in the order in which they are cached."""
    body = request.body
    found = [*body.get("tools", ()), *body.get("toolConfig", {}).get("tools", ())]
    for content in [body.get("system", []), *(m.get("content") or [] for m in request.messages)]:
        found += [{"text": content}] if isinstance(content, str) else content
    return found


def markers(request):
    """Each marker as (key, TTL), with Anthropic's request-level one last."""
    holders = [*blocks(request), request.body]
    found = [(key, block[key].get("ttl")) for block in holders for key in MARKER_KEYS if key in block]
    wire = json.dumps(request.body, default=str)
    assert len(found) == sum(wire.count(f'"{key}"') for key in MARKER_KEYS), "a marker is out of place"
    return found


def cached_texts(request):
    """The text in front of each marker."""
    found = blocks(request)
    return [text_of(found[: i + 1]) for i, block in enumerate(found) if any(k in block for k in MARKER_KEYS)]


def assert_within_rules(request):
    lives = [ttl == "1h" for _, ttl in markers(request)]
    assert len(lives) <= 4
    assert lives == sorted(lives, reverse=True), "the TTL rises along the request"
    # The Bedrock client sends an empty block as a full stop.
    assert all(block["text"].strip() not in ("", ".") for block in blocks(request) if "text" in block)
