import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """No test reads the user's cache or reaches the network."""
    os.environ["RETUNE_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["RETUNE_PUBLISHED_URL"] = "unreachable://published"
    if folder := os.environ.get("RETUNE_PUBLISHED_DIR"):
        os.environ["RETUNE_PUBLISHED_DIR"] = str(Path(folder).expanduser().resolve())  # tests change folder


@pytest.fixture(scope="session")
def need():
    """Skip a test for want of something, by name. In CI nothing may be wanting."""

    def check(present, what):
        if not present:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")

    return check


@pytest.fixture(scope="session")
def published_dir(need):
    folder = os.environ.get("RETUNE_PUBLISHED_DIR")
    need(folder and Path(folder, "data").is_dir(), "the authors' runs in RETUNE_PUBLISHED_DIR")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def published(published_dir):
    from retune.results import load

    return load("published")


@pytest.fixture
def toy(monkeypatch):
    """Replace the emulator by a class from helpers.toys."""

    def use(kind):
        monkeypatch.setattr("retune.environments.atari.open_emulator", lambda game, seed: kind(seed))
        monkeypatch.setattr("retune.environments.atari.minimal_actions", lambda game: kind(0).getMinimalActionSet())

    return use
