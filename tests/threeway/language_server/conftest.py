import shutil

import pytest

from tests.threeway.language_server.editor import Editor


@pytest.fixture(scope="module")
def _server(tmp_path_factory):
    with Editor(tmp_path_factory.mktemp("editor")) as started:
        yield started


@pytest.fixture
def editor(_server):
    """One server for a module's tests, each of which starts with the same two files."""
    (_server.folder / "items.csv").write_text("id,score,amount,loan amount\na,0.9,1,2\n")
    (_server.folder / "bureau.csv").write_text("id,rating\na,700\n")
    yield _server
    _server.close()
    _server.messages.clear()
    for path in _server.folder.iterdir():
        shutil.rmtree(path) if path.is_dir() else path.unlink()
