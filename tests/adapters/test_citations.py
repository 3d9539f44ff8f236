"""`ctx_start` and `ctx_spans` lead from a result back to the characters of the file that it came from."""

import json
import re
import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.documents import Document
from llama_index.core import SimpleDirectoryReader, SummaryIndex
from llama_index.core.node_parser import TokenTextSplitter
from llama_index.core.query_engine import CitationQueryEngine
from llama_index.core.schema import NodeWithScore

from ctx_integrations import langchain, limits, llamaindex
from tests.support.fakes import FakeLLM

from .hosts import LangChain, filler

PAGE = Path(__file__).with_name("handbook.html")
QUESTION = "How hot is the gas kiln fired?"
FIRED = "The gas kiln is fired to 1240 degrees on Thursdays."
ANSWER = "The kiln is fired to 1240 degrees."
MARKER = re.compile(r"\[[^\]]*omitted[^\]]*\]|…")

pytestmark = pytest.mark.filterwarnings("ignore:.*langchain-community")


def quoted(source, metadata):
    start = metadata.get("ctx_start", 0)
    return [source[start + first : start + last] for first, last in metadata["ctx_spans"]]


def words(text):
    return re.findall(r"\w+", text)


def assert_cites(source, text, metadata):
    """The spans hold exactly the result's words, without its gap markers."""
    assert words(" ".join(quoted(source, metadata))) == words(MARKER.sub(" ", text))


@pytest.fixture(scope="module")
def pdf(tmp_path_factory):
    """The handbook, typeset on several small pages."""
    pymupdf = pytest.importorskip("pymupdf")
    path = tmp_path_factory.mktemp("pdfs") / "handbook.pdf"
    story, paper = pymupdf.Story(PAGE.read_text(encoding="utf-8")), pymupdf.paper_rect("a6")
    writer = pymupdf.DocumentWriter(path)
    story.write(writer, lambda number, filled: (paper, paper + (30, 30, -30, -30), None))  # noqa: RUF005
    writer.close()
    return path


def plain(text):
    return " ".join(text.replace("ﬁ", "fi").split())


class TestLangChainLoaders:
    @pytest.fixture(params=["PyPDFLoader", "PyMuPDFLoader", "BSHTMLLoader"])
    def pages(self, request, pdf):
        loader = getattr(pytest.importorskip("langchain_community.document_loaders"), request.param)
        if request.param == "BSHTMLLoader":
            return loader(PAGE, open_encoding="utf-8", bs_kwargs={"features": "html.parser"}).load()
        return loader(str(pdf)).load()

    @pytest.fixture
    def chunks(self, pages):
        splitters = pytest.importorskip("langchain_text_splitters")
        splitter = splitters.RecursiveCharacterTextSplitter(
            chunk_size=500, chunk_overlap=200, add_start_index=True
        )
        return splitter.split_documents(pages)

    @pytest.mark.parametrize("budgets", [[5000], [120], [300, 60], [400, 150, 5000, 50]], ids=str)
    def test_back_to_the_characters_after_any_number_of_cuts(self, pages, chunks, budgets):
        for budget in budgets:
            chunks = langchain.ContextCompressor(budget=budget, ranked=False).compress_documents(
                chunks, QUESTION
            )
        quotes = []
        for chunk in chunks:
            page = pages[chunk.metadata.get("page", 0)].page_content
            assert chunk.metadata["ctx_start"] == chunk.metadata["start_index"]
            assert_cites(page, chunk.page_content, chunk.metadata)
            quotes += quoted(page, chunk.metadata)
        assert any(FIRED in plain(quote) for quote in quotes)

    @pytest.mark.parametrize("pages", ["PyPDFLoader", "PyMuPDFLoader"], indirect=True)
    def test_the_label_shows_the_page_that_a_reader_would_open(self, pdf, chunks):
        (best,) = langchain.ContextRetriever.from_documents(chunks, k=1).invoke("1240 degrees")
        prompt = langchain.build_prompt_template("S").format(context=[best], question=QUESTION)
        number = int(re.search(r'page="(\d+)"', prompt)[1])
        with pytest.importorskip("pymupdf").open(pdf) as opened:
            assert number > 1 and opened[number - 1].search_for("1240 degrees")


class TestLlamaIndexReaders:
    @pytest.fixture(params=["pdf", "html"])
    def documents(self, request, pdf, tmp_path):
        readers = pytest.importorskip("llama_index.readers.file")
        shutil.copy(pdf if request.param == "pdf" else PAGE, tmp_path)
        extractors = {".html": readers.HTMLTagReader(tag="body")}
        loaded = SimpleDirectoryReader(tmp_path, file_extractor=extractors).load_data()
        for document in loaded:
            document.excluded_llm_metadata_keys = document.excluded_embed_metadata_keys = list(
                document.metadata
            )
        return {document.id_: document for document in loaded}

    @pytest.fixture
    def nodes(self, documents):
        splitter = TokenTextSplitter(chunk_size=120, chunk_overlap=40)
        return splitter.get_nodes_from_documents(list(documents.values()))

    @pytest.mark.parametrize("budgets", [[5000], [120], [300, 60], [400, 150, 5000, 50]], ids=str)
    def test_back_to_the_characters_after_any_number_of_cuts(self, documents, nodes, budgets):
        found = [NodeWithScore(node=node) for node in nodes]
        for budget in budgets:
            postprocessor = llamaindex.ContextPostprocessor(budget=budget, ranked=False)
            found = postprocessor.postprocess_nodes(found, query_str=QUESTION)
        quotes = []
        for node in found:
            source = documents[node.node.ref_doc_id].text
            assert_cites(source, node.text, node.metadata)
            quotes += quoted(source, node.metadata)
        assert any(FIRED in plain(quote) for quote in quotes)

    def test_through_the_citation_query_engine(self, documents, nodes):
        llm = FakeLLM(reply="It is fired to 1240 degrees [1].")
        postprocessor = llamaindex.ContextPostprocessor(budget=100, ranked=False)
        engine = CitationQueryEngine.from_args(
            SummaryIndex(nodes), llm=llm, node_postprocessors=[postprocessor]
        )
        sources = engine.query(QUESTION).source_nodes
        assert FIRED in plain(llm.prompts[0]) and "ctx_" not in llm.prompts[0] and sources
        for number, node in enumerate(sources, 1):
            text = node.text.removeprefix(f"Source {number}:")
            assert_cites(documents[node.node.ref_doc_id].text, text, node.metadata)


def chunk_at(host, text, start):
    item = host.item(text, "a", **({"start_index": start} if isinstance(host, LangChain) else {}))
    if not isinstance(host, LangChain):
        item.node.start_char_idx = start
    return item


def cut(host, item, query, *budgets):
    items = [item]
    for budget in budgets:
        items = host.raw(host.compressor(budget=budget), items, query)
    return list(map(host.see, items))


def test_every_result_has_spans_also_with_no_budget(host):
    for run in (host.compress, host.recall, host.wrap):
        (seen,) = run([chunk_at(host, ANSWER, 40)], "kiln", budget=None)
        assert (seen.metadata["ctx_start"], seen.metadata["ctx_spans"]) == (40, [[0, len(ANSWER)]])


@pytest.mark.parametrize("start", [None, -1])
def test_an_unknown_start_is_left_out(host, start):
    assert "ctx_start" not in host.compress([chunk_at(host, ANSWER, start)], "kiln")[0].metadata


def test_a_retrievers_cut_and_then_a_compressors(host):
    text = f"{filler('zoo')} {ANSWER} {filler('pier')}"
    first = host.raw(host.indexed([chunk_at(host, text, 7)], budget=200), "kiln near the harbour")
    (seen,) = host.compress(first, "kiln", budget=40)
    assert ANSWER in seen.text and seen.metadata["ctx_start"] == 7
    assert_cites("Before " + text, seen.text, seen.metadata)


TEXTS = {
    "prose": f"{filler('zoo')} {ANSWER} {filler('pier')}",
    "repeats": " ".join(f"{ANSWER} {filler(f'hall {number}', 3)}" for number in range(10)),
    "log": "\n".join(
        f"2026-01-01 10:{n:02d} {'ERROR kiln' if n % 13 == 5 else 'INFO fan'} step {n}" for n in range(60)
    ),
    "table": "part,stock\n" + "\n".join(f"{'kiln' if n % 17 == 9 else 'peg'}-{n},{n * 7}" for n in range(90)),
}


@pytest.mark.parametrize("kind", TEXTS)
@settings(max_examples=15)
@given(
    budgets=st.lists(st.integers(30, 400), min_size=2, max_size=3),
    query=st.sampled_from(["kiln", "harbour 12"]),
)
def test_the_spans_hold_the_results_words_after_several_cuts(framework, kind, budgets, query):
    for seen in cut(framework, chunk_at(framework, TEXTS[kind], 0), query, *sorted(budgets, reverse=True)):
        kept = words(" ".join(quoted(TEXTS[kind], seen.metadata)))
        assert kept == words(MARKER.sub(" ", seen.text))


@pytest.mark.parametrize("budgets", [[60], [300, 60]], ids=str)
def test_spans_point_into_the_markup_of_a_page_that_is_shown_as_text(framework, budgets):
    markup = PAGE.read_text(encoding="utf-8")
    (seen,) = cut(framework, chunk_at(framework, markup, 0), QUESTION, *budgets)
    quotes = " ".join(quoted(markup, seen.metadata))
    assert FIRED in seen.text and "fired to <b>1240 degrees</b> on Thursdays" in quotes
    assert set(words(re.sub(r"<[^>]*>|&\w+;", " ", quotes))) == set(words(MARKER.sub(" ", seen.text)))


def test_spans_point_into_json_that_is_written_again(framework):
    records = [
        {"id": f"peg-{n}", "note": "kiln shelf" if n == 70 else filler(f"bin {n}", 1)} for n in range(99)
    ]
    text = json.dumps(records, indent=2)
    (seen,) = cut(framework, chunk_at(framework, text, 0), "kiln shelf", 400, 60)
    cited = re.findall(r"peg-\d+", " ".join(quoted(text, seen.metadata)))
    assert "peg-70" in cited and cited == re.findall(r"peg-\d+", seen.text)


def test_a_text_that_was_edited_between_two_cuts_claims_no_place_in_the_source():
    compress = langchain.ContextCompressor(budget=200).compress_documents
    (first,) = compress([Document(TEXTS["prose"], metadata={"start_index": 7})], "kiln")
    edited = first.model_copy(update={"page_content": f"Summary of it all. {first.page_content}"})
    (second,) = langchain.ContextCompressor(budget=40).compress_documents([edited], "kiln")
    assert "ctx_start" not in second.metadata
    assert_cites(edited.page_content, second.page_content, second.metadata)


def test_a_document_past_the_size_limit_is_cited_by_its_head_and_tail(host, monkeypatch):
    monkeypatch.setattr(limits, "MAX_TEXT_CHARS", 20_000)
    huge = "\n".join(f"kiln reading {number}" for number in range(5000))
    for run in (host.compress, host.recall):
        (seen,) = run([chunk_at(host, huge, 0)], "kiln")
        assert seen.metadata["ctx_start"] == 0
        assert_cites(huge, seen.text, seen.metadata)
