"""Paths to text. A named file that cannot be read is an error. One in a folder is reported and skipped."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from .. import limits
from . import pdf
from .decoding import as_typed, decode

STANDARD_INPUT = "-"
_MAX_BYTES_A_CHARACTER = 4
_BLOCK_BYTES = 1 << 20
# With hidden folders, these hold what tools wrote or downloaded, and can outweigh the rest many times.
_GENERATED_FOLDERS = ("__pycache__", "node_modules")


@dataclass(frozen=True)
class File:
    """`name` can be printed on one line. `note` is what the user should know, such as a guessed encoding."""

    name: str
    parts: list[str]
    """The pages of a PDF, or else the whole text."""
    is_pdf: bool = False
    note: str | None = None

    @property
    def text(self) -> str:
        return "\f".join(self.parts)


def read_paths(paths: Iterable[str], encoding: str | None, skipped: Callable[[str], object]) -> list[File]:
    """Each file once, in the order given. `skipped` is told of each file in a folder that cannot be read."""
    files: dict[str, File] = {}
    for path in paths:
        if path != STANDARD_INPUT and os.path.isdir(path):
            files = files | {
                key: file for key, file in _read_folder(path, encoding, skipped) if key not in files
            }
        elif (key := os.path.abspath(path)) not in files:
            files[key] = read_file(path, encoding)
    return list(files.values())


def read_file(path: str, encoding: str | None = None) -> File:
    """A `ValueError` names the file and the cause. With no `encoding`, it is told from the bytes."""
    name = name_of(path)
    try:
        data = _bytes_of(path)
        if data.startswith(pdf.SIGNATURE):
            pages = pdf.read_pages(data)
            blank = sum(not page.strip() for page in pages)
            file = File(name, pages, True, f"no text on {blank:,} of {len(pages):,} pages" if blank else None)
        else:
            text, note = decode(data, encoding)
            file = File(name, [text], note=note)
        _check_size(sum(map(len, file.parts)))
    except OSError as error:
        raise ValueError(f"{name}: {error.strerror}") from error
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from error
    return file


def name_of(path: str) -> str:
    if path == STANDARD_INPUT:
        return "standard input"
    name = as_typed(path)
    return name if name.isprintable() and name else repr(name)


def _bytes_of(path: str) -> bytes:
    is_piped = path == STANDARD_INPUT
    blocks, size = [], 0
    with open(0 if is_piped else path, "rb", closefd=not is_piped) as stream:
        # In blocks, so that an endless stream is refused and does not fill the memory.
        while block := stream.read(_BLOCK_BYTES):
            blocks.append(block)
            size += len(block)
            _check_size(size // _MAX_BYTES_A_CHARACTER)
    return b"".join(blocks)


def _check_size(characters: int, prefix: str = "") -> None:
    if characters > limits.MAX_TEXT_CHARS:
        raise ValueError(f"{prefix}past the limit of {limits.MAX_TEXT_CHARS:,} characters")


def _read_folder(
    folder: str, encoding: str | None, skipped: Callable[[str], object]
) -> Iterator[tuple[str, File]]:
    size = 0
    for path in _files_in(folder, skipped):
        try:
            file = read_file(path, encoding)
        except ValueError as error:
            skipped(str(error))
            continue
        size += sum(map(len, file.parts))
        _check_size(size, f"{name_of(folder)}: its files together are ")
        yield os.path.abspath(path), file
    if not size:
        raise ValueError(f"{name_of(folder)}: the folder holds no text that can be read")


def _files_in(folder: str, skipped: Callable[[str], object]) -> Iterator[str]:
    def unreadable(error: OSError) -> None:
        skipped(f"{name_of(error.filename)}: {error.strerror}")

    for parent, folders, names in os.walk(folder, onerror=unreadable):
        folders[:] = sorted(name for name in folders if not name.startswith((".", *_GENERATED_FOLDERS)))
        paths = (os.path.join(parent, name) for name in sorted(names) if not name.startswith("."))
        # Reading a named pipe or a device could wait for ever.
        yield from (path for path in paths if os.path.isfile(path) and os.path.getsize(path))
