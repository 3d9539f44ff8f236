import re

from ctx_integrations import Passage

ABC = [Passage("A"), Passage("B"), Passage("C")]


def texts(result):
    return "".join(passage.text for passage in result.passages)


def candidates_in(messages):
    """The text after each `[i]` of the last message, having checked that they are numbered from 0."""
    rows = [re.fullmatch(r"\[(\d+)\] (.*)", line) for line in messages[-1]["content"].splitlines()]
    rows = [row for row in rows if row]
    assert [int(row[1]) for row in rows] == list(range(len(rows)))
    return [row[2] for row in rows]
