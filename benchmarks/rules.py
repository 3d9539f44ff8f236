"""The evaluation sets' folder, and the scoring rules that lie beside it."""

import argparse
import importlib.util
from pathlib import Path
from types import ModuleType


def parser_with_data(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=_folder, required=True, help="the folder of evaluation sets")
    return parser


def load_rules(folder: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location("score", folder.parent / "score.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _folder(argument: str) -> Path:
    folder = Path(argument).resolve()
    if not (folder.parent / "score.py").is_file():
        raise argparse.ArgumentTypeError(f"there is no score.py beside {folder}")
    return folder
