import shutil
import tempfile
from pathlib import Path

import pytest
from harness import World


@pytest.fixture
def world():
    # Not pytest's own folder, which only its owner can enter: some tests become another user.
    folder = Path(tempfile.mkdtemp(prefix="argwall-test-")).resolve()
    folder.chmod(0o755)
    made = World(folder)
    yield made
    made.close()
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture(params=["kernel", "hooks"])
def watch(request):
    return ["--watch", request.param]
