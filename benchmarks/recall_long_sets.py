"""Sets whose queries are whole paragraphs, made by rule from cranfield and from the document sets.

A query that is taken from the pool stays in it, as a pasted ticket is often in the archive that it
searches. A case's `hidden` positions are struck from every system's ranking before it is scored.
"""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from langchain_text_splitters import RecursiveCharacterTextSplitter

CHUNK_CHARS = 800
MIN_QUERY_CHARS = 300
NEIGHBOURS = 2
QUESTIONS = 4

DataSet = dict[str, Any]
Case = dict[str, Any]


def long_sets(rules: ModuleType, folder: Path) -> Iterator[tuple[str, DataSet]]:
    yield "cranfield, related abstracts", related_abstracts(rules.load("cranfield", folder))
    yield "contractnli, like clauses", like_clauses(rules.load("contractnli", folder))
    for name in ("qasper", "emanual"):
        yield f"{name}, nearby chunks", nearby_chunks(rules.load(name, folder))
    yield "covidqa, several questions", several_questions(rules.load("covidqa", folder))


def related_abstracts(data: DataSet) -> DataSet:
    """An abstract finds the others that were judged relevant to the same question."""
    texts = [document["text"] for document in data["pools"][0]]
    groups = (case["relevant"] for case in data["cases"])
    return _set(texts, [_case(texts[first], others, [first]) for first, *others in groups if others])


def like_clauses(data: DataSet) -> DataSet:
    """A clause finds the clauses of other contracts that answer the same question."""
    texts, of_document = _chunks(data)
    answers = defaultdict(list)
    for case in data["cases"]:
        answers[case["query"]] += _holding(case, texts, of_document)
    cases = []
    for case in data["cases"]:
        own = of_document[case["pool"]]
        others = [place for place in answers[case["query"]] if place not in own]
        if others and (holding := _holding(case, texts, of_document)):
            cases.append(_case(texts[holding[0]], others, list(own)))
    return _set(texts, cases)


def nearby_chunks(data: DataSet) -> DataSet:
    """A chunk finds the two before it and the two after it, with which it shares no text."""
    texts, of_document = _chunks(data)
    cases = [
        _case(texts[place], [near for near in own if 0 < abs(near - place) <= NEIGHBOURS], [place])
        for own in of_document
        for place in own
        if len(texts[place]) >= MIN_QUERY_CHARS
    ]
    return _set(texts, cases)


def several_questions(data: DataSet) -> DataSet:
    """A message of four questions about one paper finds the chunks that answer them."""
    texts, of_document = _chunks(data)
    cases = []
    for pool in range(len(of_document)):
        asked = [case for case in data["cases"] if case["pool"] == pool]
        for first in range(len(asked) - QUESTIONS + 1):
            together = asked[first : first + QUESTIONS]
            if relevant := [place for case in together for place in _holding(case, texts, of_document)[:1]]:
                cases.append(_case(" ".join(case["query"] for case in together), relevant, []))
    return _set(texts, cases)


def _chunks(data: DataSet) -> tuple[list[str], list[range]]:
    """The chunks of all the set's documents, and each document's positions among them."""
    splitter = RecursiveCharacterTextSplitter(chunk_size=CHUNK_CHARS, chunk_overlap=0)
    texts, of_document = [], []
    for pool in data["pools"]:
        chunks = splitter.split_text("\n\n".join(document["text"] for document in pool))
        of_document.append(range(len(texts), len(texts) + len(chunks)))
        texts += chunks
    return texts, of_document


def _holding(case: Case, texts: list[str], of_document: list[range]) -> list[int]:
    evidence = [" ".join(form.split()) for forms in case["evidence"] for form in forms]
    return [
        place
        for place in of_document[case["pool"]]
        if any(piece in " ".join(texts[place].split()) for piece in evidence)
    ]


def _case(query: str, relevant: list[int], hidden: list[int]) -> Case:
    return {"pool": 0, "query": query, "relevant": sorted(set(relevant)), "hidden": hidden}


def _set(texts: list[str], cases: list[Case]) -> DataSet:
    return {"pools": [[{"text": text} for text in texts]], "cases": [c for c in cases if c["query"].strip()]}
