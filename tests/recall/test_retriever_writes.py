"""A retriever's own index over time: filters, removal, LangChain's `index()`, and saving."""

import zipfile
from datetime import date, timedelta

import pytest
from langchain_core.documents import Document
from langchain_core.indexing import InMemoryRecordManager, aindex, index
from langchain_tests.integration_tests import indexer
from llama_index.core import Document as LlamaDocument
from llama_index.core.node_parser import TokenTextSplitter
from llama_index.core.schema import ImageNode, IndexNode, TextNode
from llama_index.core.vector_stores import ExactMatchFilter, FilterOperator, MetadataFilter, MetadataFilters
from llama_index.core.vector_stores.utils import build_metadata_filter_fn

from ctx_integrations import Index, langchain, llamaindex
from tests.recall.meaning import SECRET
from tests.recall.retrievers import FOLLOWING, OWN_INDEX, Documents, Nodes

ROWS = {
    "a": {"user": "ann", "year": 2021, "tags": ["red", "new"], "source": "one.md"},
    "b": {"user": "ann", "year": 2024, "tags": ["red"], "source": "two.md"},
    "c": {"user": "bob", "year": 2025, "tags": ["new"], "source": "one.md"},
    "d": {},
}
own_index = pytest.mark.parametrize("kind", OWN_INDEX)


def filled(kind, **arguments):
    host = kind(**arguments)
    for id, metadata in ROWS.items():
        host.put(id, f"kiln {id}", **metadata)
    return host


def ids(host):
    return "".join(sorted(text[-1] for text in host.texts("kiln")))


@pytest.mark.parametrize("kind", OWN_INDEX + FOLLOWING)
def test_a_filter_takes_operators(kind):
    assert (
        ids(filled(kind, filter={"year": {"$gt": 2021}, "$or": [{"user": "bob"}, {"tags": ["red"]}]})) == "bc"
    )
    with pytest.raises(ValueError, match=r"\$in a list"):
        kind(filter={"user": {"$in": "ann"}})


@pytest.mark.parametrize(
    ("own", "call", "found"),
    [
        ({"user": "ann"}, {"user": {"$in": ["ann", "bob"]}}, "ab"),
        ({"user": "ann"}, {"user": {"$ne": "ann"}}, ""),
        ({"user": "ann"}, {"$or": [{"user": "bob"}, {"year": 2024}]}, "b"),
        ({"$or": [{"user": "ann"}]}, {"$or": [{"user": "bob"}, {"year": 2021}]}, "a"),
        ({"year": {"$gte": 2024}}, {"year": {"$gte": 2000, "$lt": 2025}}, "b"),
    ],
)
def test_a_call_can_only_narrow(own, call, found):
    documents = filled(Documents, filter=own).retriever.invoke("kiln", filter=call)
    assert "".join(sorted(document.id for document in documents)) == found


def condition(key, operator, value):
    return MetadataFilter(key=key, operator=FilterOperator[operator], value=value)


ANN, NEW = condition("user", "EQ", "ann"), condition("tags", "CONTAINS", "new")


@pytest.mark.parametrize(
    "filters",
    [
        MetadataFilters(filters=[]),
        MetadataFilters(filters=[ExactMatchFilter(key="user", value="ann"), NEW]),
        MetadataFilters(filters=[ANN, NEW], condition="or"),
        MetadataFilters(filters=[ANN, condition("year", "IN", [2025])], condition="not"),
        *(
            MetadataFilters(filters=[condition("year", name, 2024)])
            for name in ("NE", "GT", "GTE", "LT", "LTE")
        ),
        *(MetadataFilters(filters=[condition("year", name, [2021, 2025])]) for name in ("IN", "NIN")),
        *(MetadataFilters(filters=[condition("tags", name, ["red", "new"])]) for name in ("ANY", "ALL")),
    ],
)
def test_metadata_filters_mean_what_they_do_in_llamaindex(filters):
    # Its releases differ on a key that is absent, so that row is left out.
    expected = "".join(filter(build_metadata_filter_fn(ROWS.get, filters), "abc"))
    for name in ("filter", "filters"):
        assert ids(filled(Nodes, **{name: filters})).rstrip("d") == expected


def test_metadata_filters_nest_and_one_with_no_counterpart_matches_nothing_and_warns(caplog):
    host = filled(Nodes)
    host.retriever.filter = MetadataFilters(filters=[NEW, MetadataFilters(filters=[ANN], condition="not")])
    assert ids(host) == "c" and not caplog.text
    for outer in ("and", "not"):
        host.retriever.filters = MetadataFilters(
            filters=[condition("user", "TEXT_MATCH", "an")], condition=outer
        )
        assert ids(host) == ""
    assert caplog.text.count("text_match") == 2


@own_index
def test_remove_by_filter(kind):
    host = filled(kind)
    host.delete([], filter={"user": "ann"})
    host.delete(["b", "d"], filter={"source": "one.md"})
    assert ids(host) == "abcd"
    host.delete(filter={"source": "one.md"})
    assert ids(host) == "bd"


@own_index
def test_a_removal_by_filter_stays_within_the_retrievers_own_and_is_never_of_everything(kind):
    host = filled(kind, filter={"user": "ann"})
    for nothing in (None, {}):
        with pytest.raises(ValueError, match="give ids"):
            host.delete(filter=nothing)
    with pytest.raises(TypeError, match="one str"):
        host.delete("ab")
    with pytest.raises(TypeError, match="where"):
        host.delete(["a"], where={"user": "bob"})
    host.delete(filter={"source": "one.md"})
    host.retriever.filter = None
    assert ids(host) == "bcd"


def test_get_gives_only_what_the_retrievers_filter_lets_through():
    retriever = filled(Documents, filter={"user": "ann"}).retriever
    assert [document.id for document in retriever.get(["a", "c", "z"])] == ["a"]


class TestLangChainsOwnSuite(indexer.DocumentIndexerTestSuite):
    @pytest.fixture
    def index(self):
        return Documents().retriever


class TestLangChainsOwnAsyncSuite(indexer.AsyncDocumentIndexTestSuite):
    @pytest.fixture
    def index(self):
        return Documents().retriever


@pytest.mark.parametrize("is_async", [False, True])
async def test_index_keeps_a_retriever_in_step_with_changing_files(is_async):
    model, records = Documents.model_class(), InMemoryRecordManager("files")
    host = Documents(embeddings=model)

    async def step(cleanup, **files):
        documents = [Document(t, metadata={"source": name}) for name, texts in files.items() for t in texts]
        options = {"cleanup": cleanup, "source_id_key": "source", "key_encoder": "sha256"}
        result = (aindex if is_async else index)(documents, records, host.retriever, **options)
        return await result if is_async else result

    await step("incremental", one=["kiln a", "kiln b"], two=["kiln c"])
    assert (await step("incremental", one=["kiln a", "kiln d"]))["num_skipped"] == 1 and ids(host) == "acd"
    await step("full", two=["kiln c"])
    assert ids(host) == "c" and len(model.seen.texts) == 4


def test_delete_by_ref_doc_id_also_after_loading(tmp_path):
    documents = [LlamaDocument(text=f"The kiln of {name} is hot. " * 40, id_=name) for name in ("ann", "bob")]
    nodes = TokenTextSplitter(chunk_size=100, chunk_overlap=0)(documents)
    retriever = llamaindex.ContextRetriever.from_nodes([*nodes, LlamaDocument(text="kiln", id_="cy")], k=99)
    retriever.save(tmp_path / "saved")
    for one in (retriever, llamaindex.ContextRetriever.load(tmp_path / "saved")):
        for id in ("ann", "cy", "unknown"):
            one.delete_ref_doc(id)
        assert [found.node.ref_doc_id for found in one.retrieve("kiln")] == ["bob"] * (len(nodes) // 2)


@own_index
def test_a_loaded_retriever_answers_the_same_embeds_nothing_and_takes_writes(kind, tmp_path):
    path, model = tmp_path / "saved", kind.model_class()
    arguments = {"k": 3, "budget": 500, "half_life": timedelta(days=3), "now": date(2026, 1, 9)}
    filter = {"user": {"$nin": {"bob"}}}
    host = filled(kind, embeddings=model, filter=filter, metadata_keys={"updated_at": "day"}, **arguments)
    host.put("e", "kiln e", day=date(2026, 1, 6), size=(1, 2))
    before = host.ask("oven")
    for _ in range(2):
        host.retriever.save(path)
        model = kind.model_class()
        host.retriever = kind.retriever_class.load(path, embeddings=model)
        assert host.ask("oven") == before and model.seen.texts == []
    host.retriever.k = 9
    host.put("f", "kiln f")
    host.delete(["a"])
    assert ids(host) == "bdef" and model.seen.texts == ["kiln f"]
    with zipfile.ZipFile(path) as archive:
        assert all(SECRET.encode() not in archive.read(name) for name in archive.namelist())


@own_index
def test_load_takes_other_arguments_but_not_those_that_the_index_was_built_with(kind, tmp_path, caplog):
    host = filled(kind, embeddings=kind.model_class())
    host.retriever.save(tmp_path / "saved")
    host.retriever = kind.retriever_class.load(tmp_path / "saved", filter={"user": "bob"})
    assert ids(host) == "c" and "saved with embeddings" in caplog.text
    with pytest.raises(ValueError, match="half_life cannot be changed"):
        kind.retriever_class.load(tmp_path / "saved", half_life=None)


def test_every_kind_of_node_comes_back_whole(tmp_path):
    nodes = [
        TextNode(text="kiln a", start_char_idx=4, metadata={"page": 1}, excluded_llm_metadata_keys=["page"]),
        ImageNode(text="kiln b", image_path="kiln.png"),
        IndexNode(text="kiln c", index_id="kilns"),
        LlamaDocument(text="kiln d", metadata={"day": date(2026, 1, 6)}),
    ]
    retriever = llamaindex.ContextRetriever.from_nodes(nodes)
    retriever.save(tmp_path / "saved")
    found = llamaindex.ContextRetriever.load(tmp_path / "saved").retrieve("kiln")
    assert found == retriever.retrieve("kiln") and {type(one.node) for one in found} == set(map(type, nodes))


def test_a_file_that_is_cut_off_or_foreign_gets_a_clear_error(tmp_path):
    path = tmp_path / "saved"
    filled(Documents).retriever.save(path)
    with pytest.raises(ValueError, match="retriever of LangChain"):
        llamaindex.ContextRetriever.load(path)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(ValueError, match="cut off"):
        langchain.ContextRetriever.load(path)
    Index().save(path)
    with pytest.raises(ValueError, match=r"Index\.load"):
        langchain.ContextRetriever.load(path)


@pytest.mark.parametrize("kind", FOLLOWING)
def test_a_retriever_over_a_store_has_nothing_to_save(kind, tmp_path):
    with pytest.raises(TypeError, match="save the store"):
        kind().retriever.save(tmp_path / "saved")
