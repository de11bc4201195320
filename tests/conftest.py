import os
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"

os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(scope="session")
def shared():
    """The folder of real archives and published figures that may stand beside the checkout."""
    if not (SHARED / "data" / "archives").is_dir():
        pytest.skip("needs ../shared, which holds the real data sets and the paper's figures")
    return SHARED


@pytest.fixture(scope="session", autouse=True)
def private_caches(tmp_path_factory):
    """Tests never touch the user's caches, and never reach a publisher."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("SFGDA_DATA", str(tmp_path_factory.mktemp("data")))
        patch.setenv("SFGDA_MIRROR", str(SHARED / "data" / "archives"))
        patch.setenv("COLUMNS", "200")
        yield
