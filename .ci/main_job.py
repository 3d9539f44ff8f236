"""Run the main job in an environment that holds the package and one extra: `python main_job.py [EXTRA]`."""

import json
import subprocess
import sys
from importlib import import_module
from importlib.resources import files
from pathlib import Path
from typing import Any

import ctx_integrations

COMMAND = Path(sys.executable).with_name("ctx-integrations")
EXAMPLE = Path(__file__).parents[1] / "examples" / "ask.py"
QUESTION = "why was the payment declined"
ANSWER = "09:17:01 ERROR payment declined: gateway timeout"
ROUTINE = "".join(f"09:00:00 INFO parcel {number} packed\n" for number in range(1000))
LOG = f"{ROUTINE}{ANSWER}\n{ROUTINE}"
MODULES = {"langchain": "langchain", "agents": "langchain.middleware", "llamaindex": "llamaindex"}
# By the extra that is installed, those that an import must ask for.
MISSING = {
    "": ["langchain", "llamaindex"],
    "langchain": ["agents", "llamaindex"],
    "agents": ["llamaindex"],
    "llamaindex": ["langchain"],
    "pdf": [],
}


def expect_answer(output: str) -> None:
    assert ANSWER in output and len(output) < len(LOG) / 10, output


def run(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def core() -> None:
    assert Path(ctx_integrations.__file__).is_relative_to(sys.prefix), "the checkout is being imported"
    assert files(ctx_integrations).joinpath("py.typed").is_file()
    expect_answer(run(COMMAND, QUESTION, "shop.log", "--budget", "200", "--html", "cut.html"))
    assert "<mark>payment</mark>" in Path("cut.html").read_text(encoding="utf-8")
    Path("logs").mkdir(exist_ok=True)
    Path("logs/windows.log").write_text(LOG, encoding="utf-16")
    expect_answer(run(COMMAND, QUESTION, "logs", "--budget", "200"))
    # The sample is package data, as are the style sheet and the scoring weights.
    [row] = json.loads(run(COMMAND, "--evaluate", "--budget", "128", "--json", "--html", "report.html"))[
        "rows"
    ]
    assert row["evidence"] > row["top_k_evidence"] > 0, row

    index = ctx_integrations.Index(map(ctx_integrations.Passage, [LOG, "A payment takes a day."]))
    reranked = ctx_integrations.rerank(index.recall(QUESTION), QUESTION, chat=lambda _: "[1, 0]")
    assert reranked.positions == [1, 0]
    packed = ctx_integrations.pack(reranked.passages, QUESTION, budget=200)
    expect_answer("\n".join(passage.text for passage in packed.passages))


def agent() -> None:
    from langchain.agents import create_agent
    from langchain_core.language_models import GenericFakeChatModel
    from langchain_core.messages import AIMessage

    from ctx_integrations.langchain.middleware import ToolOutputMiddleware

    class Scripted(GenericFakeChatModel):
        def bind_tools(self, *_: Any, **__: Any) -> "Scripted":
            return self

    def read_log() -> str:
        """Read the shop's log."""
        return LOG

    call = AIMessage("", tool_calls=[{"name": "read_log", "args": {}, "id": "1"}])
    model = Scripted(messages=iter([call, "done"]))
    graph = create_agent(model, [read_log], middleware=[ToolOutputMiddleware(budget=300)])
    expect_answer(graph.invoke({"messages": [QUESTION]})["messages"][2].text)


def pdf() -> None:
    from pypdf import PdfWriter
    from pypdf.generic import DictionaryObject, NameObject, StreamObject

    writer, content = PdfWriter(), StreamObject()
    content.set_data(f"BT /F 12 Tf 20 400 Td ({ANSWER}) Tj ET".encode())
    font = DictionaryObject({NameObject("/Subtype"): NameObject("/Type1")})
    page = writer.add_blank_page(600, 800)
    page[NameObject("/Resources")] = DictionaryObject(
        {NameObject("/Font"): DictionaryObject({NameObject("/F"): font})}
    )
    page.replace_contents(content)
    writer.encrypt("", "owner", algorithm="AES-256")
    writer.write("shop.pdf")
    expect_answer(run(COMMAND, QUESTION, "shop.pdf"))


def expect_missing(extra: str) -> None:
    try:
        import_module(f"ctx_integrations.{MODULES[extra]}")
    except ImportError as error:
        assert f"ctx-integrations[{extra}]" in str(error), error
    else:
        raise AssertionError(f"the {extra} extra was not asked for, but is there")


def main(extra: str = "") -> None:
    Path("shop.log").write_text(LOG, encoding="utf-8")
    core()
    if extra == "agents":
        agent()
    elif extra == "pdf":
        pdf()
    elif extra:
        expect_answer(run(sys.executable, EXAMPLE, QUESTION, "shop.log", "--framework", extra))
    for other in MISSING[extra]:
        expect_missing(other)
    print("ok")


if __name__ == "__main__":
    main(*sys.argv[1:])
