import json
import pickle
import zipfile
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from unittest.mock import patch
from uuid import UUID

import pytest
from hypothesis import given, settings

from ctx_integrations import Index, Passage, RecallWeights
from ctx_integrations.memory import postings, saving
from ctx_integrations.memory.index import load_index, save_index

from .test_embedding import FACTS, Model, found
from .test_index import answers, writes


@pytest.fixture
def path(tmp_path):
    return tmp_path / "notes.index"


def reloaded(index, path, **arguments):
    index.save(path)
    return Index.load(path, **arguments)


@settings(max_examples=30)
@given(writes)
def test_a_loaded_index_answers_and_takes_writes_as_the_saved_one(tmp_path_factory, writes):
    path = tmp_path_factory.mktemp("saved") / "index"
    arguments = {"weights": RecallWeights(1, 2, 3), "half_life": timedelta(days=2), "candidate_pool": 3}
    with patch.multiple(postings, _BLOCK_TERMS=8, _LOOSE_TERMS=4):
        index, loaded = Index(**arguments), Index(**arguments)
        for added, removed in writes:
            for each in (index, loaded):
                each.add(added)
                each.remove(removed)
            loaded = reloaded(loaded, path)
            assert answers(loaded) == answers(index)
            assert answers(loaded, filter={"user": "ann"}) == answers(index, filter={"user": "ann"})


def test_fields_and_metadata_keep_their_types(path):
    metadata = {
        "day": date(2024, 1, 2),
        "nested": {1: ("a", {2.5}), "$ctx": [b"\xff", None]},
        "others": [Decimal("1.10"), UUID(int=7), Path("a/b.pdf"), timedelta(hours=1), float("inf")],
    }
    moment = datetime(2024, 1, 2, 3, tzinfo=UTC)
    passage = Passage("kiln é\ud800\x00", title="T", updated_at=moment, confidence=0.5, metadata=metadata)
    index = Index([passage])
    assert answers(reloaded(index, path)) == answers(index)


def test_saved_vectors_are_not_embedded_again(path):
    model = Model()
    loaded = reloaded(Index(FACTS, embed=Model()), path, embed=model)
    loaded.add(FACTS)
    assert model.texts == []
    assert found(loaded) == ["job"]


def test_only_passages_saved_without_a_vector_are_embedded(path):
    assert found(reloaded(Index(FACTS), path, embed=Model())) == ["job"]
    without_model = reloaded(Index(FACTS, embed=Model()), path)
    without_model.add([Passage("A baker", id="baker")])
    model = Model()
    loaded = reloaded(without_model, path, embed=model)
    assert model.texts == ["A baker"]
    assert found(loaded) == ["job", "baker"]


def test_a_file_from_another_analysis_of_text_is_indexed_again(path):
    with (
        patch.object(saving, "_ANALYSIS", ["older"]),
        patch("ctx_integrations.memory.vocabulary.chunk_terms", lambda chunk: ["other"]),
    ):
        Index(FACTS, embed=Model()).save(path)
    assert found(Index.load(path), "nurse") == found(Index.load(path, embed=Model())) == ["job"]


def test_nothing_of_a_removed_passage_is_in_the_file(path):
    index = Index([*FACTS, Passage("zanzibar", id="gone", thread="zanzibar")])
    index.remove(["gone"])
    index.save(path)
    assert b"nurse" in path.read_bytes()
    assert b"zanzibar" not in path.read_bytes()


def test_a_failed_save_leaves_the_old_file_and_no_other(path):
    Index(FACTS).save(path)
    with pytest.raises(TypeError, match=r"'client' of the passage 'a'.*object"):
        Index([Passage("kiln", id="a", metadata={"client": object()})]).save(path)
    with patch("os.fsync", side_effect=OSError("disk full")), pytest.raises(OSError, match="disk full"):
        Index().save(path)
    assert len(Index.load(path)) == 3
    assert list(path.parent.iterdir()) == [path]


def test_a_save_keeps_the_files_permissions(path):
    path.touch(0o600)
    Index().save(path)
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_cut_off_file_is_refused(path):
    Index(FACTS).save(path)
    whole = path.read_bytes()
    for size in (2, 100, len(whole) // 2, len(whole) - 1):
        path.write_bytes(whole[:size])
        with pytest.raises(ValueError, match="cut off or damaged"):
            Index.load(path)


def test_a_changed_byte_is_refused_or_changes_nothing(path):
    index = Index(FACTS, embed=Model())
    index.save(path)
    whole = path.read_bytes()
    for at in range(0, len(whole), 37):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :])
        try:
            loaded = Index.load(path, embed=Model())
        except ValueError as error:
            assert str(path) in str(error)
        else:
            assert loaded.recall("job cat") == index.recall("job cat")


@pytest.mark.parametrize("content", [b"", b'{"passages": []}', pickle.dumps(FACTS)], ids=len)
def test_a_foreign_file_is_refused(path, content):
    path.write_bytes(content)
    with pytest.raises(ValueError, match="not a saved Index"):
        Index.load(path)


@pytest.mark.parametrize(
    ("header", "message"),
    [({"format": "ctx_integrations.Index", "version": 2}, "version 2.*upgrade"), ([], "not a saved Index")],
)
def test_a_newer_or_foreign_archive_is_refused(path, header, message):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("index.json", json.dumps(header))
    with pytest.raises(ValueError, match=message):
        Index.load(path)


def test_an_adapter_keeps_its_items_and_settings_in_the_same_file(path):
    index = Index([Passage("kiln", metadata={"item": range(3)})])
    save_index(index, path, extra={"k": 7}, stored=lambda p: {"stop": p.metadata["item"].stop})
    loaded, extra = load_index(path, restored=lambda p: {"item": range(p.metadata["stop"])})
    assert (answers(loaded), extra) == (answers(index), {"k": 7})
