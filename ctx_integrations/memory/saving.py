"""An index as one file: a ZIP archive of JSON and plain arrays, with no pickle in it.

The passages and their vectors are the content. The terms and postings beside them only save time: where
they were made by another analysis of text than this one, they are made again.
"""

import os
import shutil
import unicodedata
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import IO, Any, NamedTuple
from uuid import uuid4

import numpy as np
import Stemmer

from ..lexical.terms import ANALYSIS_VERSION
from ..passage import Passage
from .corpus import Corpus, Record, passage_of
from .json_values import from_json, to_json

FilePath = str | os.PathLike[str]
MetadataOf = Callable[[Passage], Mapping[str, Any]]

_FORMAT = "ctx_integrations.Index"
_VERSION = 1
_ANALYSIS = [ANALYSIS_VERSION, Stemmer.version(), unicodedata.unidata_version]
_DAMAGE = (
    zipfile.BadZipFile,
    EOFError,
    LookupError,
    ValueError,
    TypeError,
    ArithmeticError,
    RuntimeError,
    OSError,
)


class Saved(NamedTuple):
    corpus: Corpus
    settings: dict[str, Any]
    extra: Any


def contents_of(saved: Saved, stored: MetadataOf | None) -> dict[str, Any]:
    """The archive's members, which no later write changes. The corpus must have no dead rows."""
    corpus = saved.corpus
    records, metadata = corpus.records[1:], corpus.metadata[1:]
    if stored:
        metadata = [stored(passage_of(*row)) for row in zip(records, metadata, strict=True)]
    texts = [record[0].encode("utf-8", "surrogatepass") for record in records]
    names, arrays = corpus.derived()
    header = {"format": _FORMAT, "version": _VERSION, "analysis": _ANALYSIS, "settings": saved.settings}
    return {
        "index.json": to_json(header),
        "extra.json": to_json(saved.extra),
        "passages.json": _passages_json(records, metadata),
        "texts.utf8": b"".join(texts),
        "text_ends.npy": np.cumsum([0, *map(len, texts)]),
        "vectors.npy": corpus.vectors.of_rows(np.arange(1, len(corpus.records))),
        "derived/names.json": to_json(names),
        **{f"derived/{name}.npy": array for name, array in arrays.items()},
    }


def _passages_json(records: Sequence[Record], metadata: Sequence[Mapping[str, Any]]) -> bytes:
    """A list for each field but the text, which is far quicker to read than an object for each passage."""
    fields = [list(field) for field in zip(*records, strict=True)][1:]
    try:
        return to_json([*fields, list(metadata)])
    except TypeError:
        for passage in map(passage_of, records, metadata):
            for key, value in passage.metadata.items():
                try:
                    to_json(value)
                except TypeError as error:
                    name = passage.id or passage.text[:40]
                    raise TypeError(f"metadata {key!r} of the passage {name!r}: {error}") from None
        raise


def write(path: FilePath, contents: Mapping[str, Any]) -> None:
    with _replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, content in contents.items():
            with archive.open(name, "w", force_zip64=True) as member:
                if isinstance(content, bytes):
                    member.write(content)
                else:
                    np.lib.format.write_array(member, content, allow_pickle=False)


@contextmanager
def _replacing(path: FilePath) -> Iterator[IO[bytes]]:
    """A new file that takes the place of `path` only once it is whole and on the disk."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot save to {path}: there is no folder {target.parent}")
    if target.exists() and not target.is_file():
        raise OSError(f"cannot save to {path}: it is a folder or a device, not a file")
    draft = target.with_name(f".{uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def read(path: FilePath, restored: MetadataOf | None) -> Saved:
    with Path(path).open("rb") as file:
        started_as_archive = file.read(2) == b"PK"
        try:
            with zipfile.ZipFile(file) as archive:
                header = _header(archive)
                saved = _saved(archive, header) if header.get("version") == _VERSION else None
        except _DAMAGE as error:
            if started_as_archive:
                raise ValueError(f"{path} is cut off or damaged: {error}") from error
            header, saved = {}, None
    if not header:
        raise ValueError(f"{path} is not a saved Index")
    if saved is None:
        raise ValueError(
            f"{path} is in version {header.get('version')} of the format, and this release reads "
            f"version {_VERSION}: upgrade ctx_integrations"
        )
    if restored:
        records, metadata = saved.corpus.records, saved.corpus.metadata
        metadata[1:] = map(restored, map(passage_of, records[1:], metadata[1:]))
    return saved


def _header(archive: zipfile.ZipFile) -> dict[str, Any]:
    """Empty where the archive is another program's."""
    header = from_json(archive.read("index.json")) if "index.json" in archive.namelist() else None
    return header if isinstance(header, dict) and header.get("format") == _FORMAT else {}


def _saved(archive: zipfile.ZipFile, header: dict[str, Any]) -> Saved:
    def array(name: str) -> Any:
        with archive.open(f"{name}.npy") as member:
            return np.lib.format.read_array(member, allow_pickle=False)

    raw = archive.read("texts.utf8")
    spans = pairwise(array("text_ends").tolist())
    texts = [raw[start:end].decode("utf-8", "surrogatepass") for start, end in spans]
    *fields, metadata = from_json(archive.read("passages.json"))
    records: list[Any] = list(zip(texts, *fields, strict=True))
    if header["analysis"] == _ANALYSIS:
        names = from_json(archive.read("derived/names.json"))
        corpus = Corpus.from_derived(records, metadata, names, lambda name: array(f"derived/{name}"))
    else:
        corpus = Corpus()
        corpus.add(corpus.prepare(list(map(passage_of, records, metadata))))
    corpus.vectors.put(1, array("vectors"))
    return Saved(corpus, header["settings"], from_json(archive.read("extra.json")))
