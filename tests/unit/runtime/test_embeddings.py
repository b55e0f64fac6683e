import sys

import numpy as np
import pytest

from henshin_runtime.embeddings import embedder
from henshin_runtime.errors import Misconfigured
from tests.support.embeddings import small_embedder


def test_without_the_setting_there_is_no_model():
    assert embedder({}) is None


def test_texts_of_one_meaning_are_close_in_any_batch():
    model = small_embedder()
    texts = ["When do you open?", "What are your business hours?", "My parcel came broken. " * 500, ""]
    vectors = model.encode(texts)
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1, abs=1e-5)
    assert vectors[0] @ vectors[1] > vectors[0] @ vectors[2] + 0.2
    # The model ignores the space, and the cache does not.
    assert model.encode([texts[0] + " "])[0] == pytest.approx(vectors[0], abs=1e-4)
    assert model.encode([]).shape == (0, 384)


@pytest.mark.parametrize(
    ("files", "cause"), [((), "lacks one of them"), (("model.onnx", "tokenizer.json"), "does not hold")]
)
def test_a_folder_without_a_model_is_refused(tmp_path, files, cause):
    for name in files:
        (tmp_path / name).write_text("not a model")
    with pytest.raises(Misconfigured, match=cause):
        embedder({"HENSHIN_EMBEDDINGS": str(tmp_path)})


def test_a_missing_folder_and_a_missing_extra_are_named(tmp_path, monkeypatch):
    with pytest.raises(Misconfigured, match="is no folder"):
        embedder({"HENSHIN_EMBEDDINGS": str(tmp_path / "absent")})
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(Misconfigured, match=r"henshin\[embeddings\]"):
        embedder({"HENSHIN_EMBEDDINGS": str(tmp_path)})
