"""`compress` and `pack`. One text is a pack of one, so both run the same way."""

from collections.abc import Iterable
from dataclasses import replace
from numbers import Integral, Real

from ..lexical.query import Query
from ..lexical.tokens import TokenCounter, estimate_tokens
from ..limits import LimitError, check_text
from ..passage import Passage
from .ends import both_ends
from .formats import parse
from .job import SEPARATOR as SEPARATOR
from .job import Frame, Job, KeepWhole, Options, all_of
from .order import Place
from .region import Kind
from .render import pieces, text_of
from .results import Compressed, Packed
from .scoring.scorer import Scorer
from .select import Budget
from .shortlist import parse_passages
from .view import View


def compress(
    text: str,
    query: str = "",
    *,
    budget: int,
    count_tokens: TokenCounter = estimate_tokens,
    kind: Kind | None = None,
    scorer: Scorer | None = None,
    min_score: float | None = None,
    enough: float | None = None,
) -> Compressed:
    """Cut `text` to at most `budget` tokens, markers included, keeping what answers `query`.

    Text that fits comes back unchanged, unless `enough` or `min_score` is set.

    - `kind` names the format, which is otherwise told from the text.
    - `scorer(query, texts)` gives a score for each text, from a model of yours. It is blended with the words.
    - `min_score` drops what the scorer rates lower, so the result can be empty.
    - `enough`, a share in 0..1, stops early: once the kept text is that likely to hold the answer.
    """
    check_text(text)
    options = Options(query, _budget(budget, count_tokens), kind, scorer, min_score, enough)
    before = count_tokens(text)
    if text.isspace() and before > budget:
        return Compressed("", kind or "prose", (), before, count_tokens(""), text, query)
    if not text.strip() or (before <= budget and not options.cuts_what_fits):
        return Compressed(text, kind or kind_of(text), all_of(text), before, before, text, query)
    region = parse(View.of(text), kind)
    job = Job([Passage(text)], {0: region}, Query(query), options, lambda _, text: text, before)
    output, after = job.texts.get(0, ""), job.tokens
    if not output:
        # Where no unit fits, a marker still tells the reader that there was a text.
        marker = "" if job.found_nothing else text_of(pieces(Place(region, 0), {}))
        output = marker if count_tokens(marker) <= budget else ""
        after = count_tokens(output)
    return Compressed(output, region.kind, job.spans(0), before, after, text, query)


def pack(
    passages: Iterable[Passage],
    query: str,
    *,
    budget: int,
    count_tokens: TokenCounter = estimate_tokens,
    ranked: bool = False,
    kind: Kind | None = None,
    scorer: Scorer | None = None,
    min_score: float | None = None,
    enough: float | None = None,
    keep_whole: KeepWhole = 0,
) -> Packed:
    """Cut passages so that their texts, joined by blank lines, take at most `budget` tokens.

    - `ranked=True` says that they come best first. Their order and scores then count as evidence.
    - `keep_whole` is how many of the best passages are kept whole or not at all. `"all"` never cuts inside
      one.

    The other arguments are those of `compress`.
    """
    return pack_framed(
        passages,
        query,
        budget=budget,
        count_tokens=count_tokens,
        ranked=ranked,
        frame=lambda _, text: text,
        kind=kind,
        scorer=scorer,
        min_score=min_score,
        enough=enough,
        keep_whole=keep_whole,
    )


def pack_framed(
    passages: Iterable[Passage],
    query: str,
    *,
    budget: int,
    count_tokens: TokenCounter,
    ranked: bool,
    frame: Frame,
    kind: Kind | None = None,
    scorer: Scorer | None = None,
    min_score: float | None = None,
    enough: float | None = None,
    keep_whole: KeepWhole = 0,
) -> Packed:
    """`pack`, where the budget covers `frame(position, text)`: all that the model reads of a passage."""
    given = _passages(passages)
    options = Options(
        query, _budget(budget, count_tokens), kind, scorer, min_score, enough, keep_whole, ranked
    )
    before = count_tokens(
        SEPARATOR.join(frame(position, passage.text) for position, passage in enumerate(given))
    )
    if before <= budget and not options.cuts_what_fits:
        whole = tuple(all_of(passage.text) for passage in given)
        return Packed(given, [], tuple(range(len(given))), before, before, list(given), whole, query)
    terms = Query(query)
    job = Job(given, parse_passages(given, terms, kind, ranked), terms, options, frame, before)
    return Packed(
        [replace(given[position], text=text) for position, text in job.texts.items()],
        [passage for position, passage in enumerate(given) if position not in job.texts],
        tuple(job.texts),
        before,
        job.tokens if job.texts else count_tokens(""),
        given,
        tuple(map(job.spans, range(len(given)))),
        query,
    )


def head_and_tail(text: str, *, budget: int, count_tokens: TokenCounter = estimate_tokens) -> str:
    """Both ends of a text of any size, with the gap marked. It stands in where `compress` refuses."""
    return both_ends(text, _budget(budget, count_tokens))


def kind_of(text: str) -> Kind:
    try:
        return parse(View.of(text)).kind if text.strip() else "prose"
    except LimitError:
        return "json"


def _budget(budget: int, count_tokens: TokenCounter) -> Budget:
    if isinstance(budget, bool) or not isinstance(budget, Integral):
        raise TypeError(f"budget must be a whole number of tokens, not {budget!r}")
    if budget < 0:
        raise ValueError(f"budget must not be negative, not {budget}")
    if not callable(count_tokens):
        raise TypeError(f"count_tokens must be a function from text to a number, not {count_tokens!r}")
    if count_tokens is not estimate_tokens and not isinstance(sample := count_tokens("a"), Real):
        raise TypeError(
            f"count_tokens must return a number, not {type(sample).__name__}: wrap an encoder in len()"
        )
    return Budget(int(budget), count_tokens)


def _passages(passages: Iterable[Passage]) -> list[Passage]:
    given = list(passages)
    for passage in given:
        if not isinstance(passage, Passage):
            raise TypeError(f"passages must be Passage objects, not {type(passage).__name__}")
        check_text(passage.text)
    return given
