"""Inputs that the display and command tests share."""

QUESTION = "why did the payment for order 4471 fail"
FAILURE = [
    "09:17:00 INFO  worker-3 charging card for order 4471",
    "09:17:01 ERROR worker-3 payment declined: gateway timeout after 30 s",
    "Traceback (most recent call last):",
    '  File "shop/billing.py", line 88, in charge',
    "    reply = gateway.post(payment, timeout=30)",
    "TimeoutError: no reply from the gateway",
]
_ROUTINE = [
    "GET /catalog/{n} 200 in {ms} ms",
    "cache refreshed, {n} entries",
    "order {n} packed",
    "GET /health 200 in {ms} ms",
    "receipt {n} mailed",
]


def log_lines(count=2000):
    """A shop's log, with one failure a little past the middle."""
    lines = [
        f"09:{n // 60 % 60:02}:{n % 60:02} INFO  worker-{n % 4} "
        + _ROUTINE[n % len(_ROUTINE)].format(n=5000 + n, ms=3 + n * 7 % 40)
        for n in range(count - len(FAILURE))
    ]
    middle = count * 51 // 100
    return lines[:middle] + FAILURE + lines[middle:]


LOG = "\n".join(log_lines()) + "\n"
