"""Cuts the files that the command was given. Each page of a PDF is a passage, so the output can cite it."""

import os
from argparse import Namespace
from collections import defaultdict
from dataclasses import replace
from typing import Any, NamedTuple

from ..compression import Compressed, Packed, compress
from ..compression.api import SEPARATOR, pack_framed
from ..display.cuts import savings
from ..lexical import estimate_tokens
from ..passage import Passage
from ..reading import File, read_paths
from .options import COMMAND, settings_in
from .output import as_json, tell, write_page, write_result

_NAMED_SKIPS = 10
_NAMES_IN_A_NOTE = 3


class _Cut(NamedTuple):
    result: Compressed | Packed
    report: dict[str, Any]
    facts: list[str]


class _Part(NamedTuple):
    """A whole text file, or one page of a PDF."""

    file: File
    page: int | None
    text: str

    @property
    def label(self) -> str:
        return self.file.name if self.page is None else f"{self.file.name}, page {self.page}"


def cut_files(options: Namespace) -> None:
    files = _read(options)
    has_folder = any(map(os.path.isdir, options.files))
    is_one_text = len(files) == 1 and not (files[0].is_pdf or has_folder or options.keep_whole)
    result, report, facts = _cut_one(files[0], options) if is_one_text else _cut_several(files, options)
    if options.html:
        write_page(options.html, result._repr_html_(), options.question or COMMAND)
    before, after = result.tokens_before, result.tokens_after
    report |= {"budget": options.budget, "tokens_before": before, "tokens_after": after}
    write_result(output := as_json(report) if options.json else report["text"])
    # Plain ASCII, which every console can show.
    tell(f"{savings(before, after).replace('→', '->')} ({'; '.join(facts)})", after=output)


def _read(options: Namespace) -> list[File]:
    skipped: list[str] = []
    try:
        return read_paths(options.files, options.encoding, skipped.append)
    finally:
        for cause in skipped[:_NAMED_SKIPS]:
            tell(f"{COMMAND}: skipped {cause}")
        if len(skipped) > _NAMED_SKIPS:
            tell(f"{COMMAND}: skipped {len(skipped) - _NAMED_SKIPS:,} more")


def _cut_one(file: File, options: Namespace) -> _Cut:
    try:
        result = compress(file.text, options.question, budget=options.budget, **settings_in(options))
    except ValueError as error:
        raise ValueError(f"{file.name}: {error}") from error
    files = [{"name": file.name, "spans": result.spans}]
    report = {"text": result.text, "kind": result.kind, "spans": result.spans, "files": files}
    return _Cut(result, report, [f"read as {result.kind}", *filter(None, [file.note])])


def _cut_several(files: list[File], options: Namespace) -> _Cut:
    parts = [
        _Part(file, page if file.is_pdf else None, text)
        for file in files
        for page, text in enumerate(file.parts, 1)
        if not file.is_pdf or text.strip()
    ]

    def under_name(position: int, text: str) -> str:
        return f"==> {parts[position].label} <==\n{text}"

    result = pack_framed(
        [Passage(part.text, id=part.label) for part in parts],
        options.question,
        budget=options.budget,
        count_tokens=estimate_tokens,
        ranked=False,
        frame=under_name,
        **settings_in(options),
    )
    kept = zip(result.positions, result.passages, strict=True)
    named = [replace(passage, text=under_name(position, passage.text)) for position, passage in kept]
    entries = [
        {"name": part.file.name, "spans": spans} | ({"page": part.page} if part.page else {})
        for part, spans in zip(parts, result.spans, strict=True)
    ]
    report = {"text": SEPARATOR.join(passage.text for passage in named), "files": entries}
    share = _share_kept([parts[position] for position in result.positions], files)
    return _Cut(replace(result, passages=named), report, [share, *_notes(files)])


def _share_kept(kept: list[_Part], files: list[File]) -> str:
    if len(files) == 1 and files[0].is_pdf:
        return f"kept from {len(kept):,} of {len(files[0].parts):,} pages"
    return f"kept from {len({part.file.name for part in kept}):,} of {len(files):,} files"


def _notes(files: list[File]) -> list[str]:
    """Each note once, after the first few files that it is about."""
    names = defaultdict(list)
    for file in files:
        if file.note:
            names[file.note].append(file.name)
    return [f"{_some_of(about)}: {note}" for note, about in names.items()]


def _some_of(names: list[str]) -> str:
    more = len(names) - _NAMES_IN_A_NOTE
    return ", ".join(names[:_NAMES_IN_A_NOTE]) + (f" and {more:,} more" if more > 0 else "")
