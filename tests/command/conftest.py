from pathlib import Path

import pytest

from ctx_integrations import cli
from tests.display.samples import LOG


@pytest.fixture
def run(tmp_path, monkeypatch, capfdbinary):
    """Run the command in this process, in a folder that holds shop.log."""
    monkeypatch.chdir(tmp_path)
    Path("shop.log").write_bytes(LOG.encode())

    def run(*arguments):
        try:
            status = cli.main(arguments)
        except SystemExit as stop:
            status = stop.code
        return status, *(stream.decode() for stream in capfdbinary.readouterr())

    return run
