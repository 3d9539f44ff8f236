"""What went into the release's fixtures, and so what must come out of them."""

from pathlib import Path

from langgraph.store.memory import InMemoryStore

FIXTURES = Path(__file__).with_name("de45f41")
NOW = "2026-03-01T00:00:00+00:00"
THREAD = {"configurable": {"thread_id": "ann-1"}}
LOG = "".join(f"10:00:00 INFO worker-{n % 7} handled request {4000 + n}\n" for n in range(300))
QUESTION = "Which worker handled request 4171, and what am I allergic to?"
MEMORY = "Ann is allergic to sesame"
TURNS = [("user", "My locker code is 7731."), ("assistant", "Noted."), ("user", "I park on level three.")]
# id, text, metadata
NOTES = [
    ("refunds", "Refunds take five days. They go back to the card that paid.", {"team": "billing"}),
    ("invoices", "Invoices are sent monthly. Refunds appear on the next invoice.", {"team": "billing"}),
    ("hardware", "Refunds for hardware need the original box.", {"team": "shop"}),
    ("parking", "Visitors park on level three.", {"team": "billing"}),
]
REFUNDS = "How many days do refunds take?"


def read_log() -> str:
    """Read the service's log."""
    return LOG


class NoteStore(InMemoryStore):
    """LangGraph's own stores do not pickle. This one does as a database's client would: it connects anew."""

    def __init__(self):
        super().__init__()
        for id, text, metadata in NOTES:
            self.put(("notes",), id, {"text": text, **metadata})

    def __reduce__(self):
        return NoteStore, ()
