"""The small English model that tests use. Where it cannot be fetched they skip, except in CI."""

import os

import pytest

from henshin_runtime.embeddings import embedder
from henshin_runtime.errors import Misconfigured

MODEL = "Xenova/all-MiniLM-L6-v2"


def small_embedder():
    try:
        return embedder({"HENSHIN_EMBEDDINGS": MODEL})
    except Misconfigured as error:
        if os.environ.get("CI") or "could not be fetched" not in error.reason:
            raise
        pytest.skip(error.reason)
