"""Optional sentence embeddings: texts as vectors that are close where their meanings are."""

import json
import threading
from collections import OrderedDict
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from henshin_contracts.message import digest
from henshin_runtime.errors import Misconfigured
from henshin_runtime.settings import Environment, SettingsGroup

Vectors = NDArray[np.float32]

_MODEL, _TOKENIZER, _POOLING = "onnx/model.onnx", "tokenizer.json", "1_Pooling/config.json"
# Sentence models are trained on no more than this.
_MOST_TOKENS = 128
_MOST_CHARACTERS = 2000
_BATCH = 16
_REMEMBERED = 20_000


class EmbeddingSettings(SettingsGroup):
    embeddings: str = ""


class Embedder(Protocol):
    def encode(self, texts: Sequence[str]) -> Vectors:
        """One row of length 1 for each text, so a product of two rows is their cosine. Blocks."""


def embedder(environment: Environment) -> Embedder | None:
    """The model that HENSHIN_EMBEDDINGS names, loaded once a process, or None where it names none.

    Blocks, and may download. Raises `Misconfigured` where the extra or the model cannot be had.
    """
    name = EmbeddingSettings.read(environment).embeddings.strip()
    return _loaded(name) if name else None


@cache
def _loaded(name: str) -> Embedder:
    try:
        folder = Path(name).expanduser()
        return OnnxEmbedder(folder if folder.is_dir() else _downloaded(name))
    except ImportError:
        raise Misconfigured(
            "HENSHIN_EMBEDDINGS needs an extra. Install Henshin as `henshin[embeddings]`."
        ) from None


def _downloaded(name: str) -> Path:
    """Finds a model on this machine, or else downloads it, so that a later start needs no network."""
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    try:
        model, tokenizer = (try_to_load_from_cache(name, file) for file in (_MODEL, _TOKENIZER))
        if isinstance(model, str) and isinstance(tokenizer, str):
            return Path(tokenizer).parent
        return Path(snapshot_download(name, allow_patterns=[f"{_MODEL}*", _TOKENIZER, _POOLING]))
    # The hub's errors have no common class.
    except Exception as error:
        raise Misconfigured(
            f"HENSHIN_EMBEDDINGS={name} is no folder, and could not be fetched from Hugging Face "
            f"({type(error).__name__}). Check the name and the network."
        ) from None


class OnnxEmbedder:
    def __init__(self, folder: Path) -> None:
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        model = next((path for path in (folder / _MODEL, folder / "model.onnx") if path.is_file()), None)
        if model is None or not (folder / _TOKENIZER).is_file():
            raise Misconfigured(
                f"HENSHIN_EMBEDDINGS needs a model with {_MODEL} (or model.onnx) and {_TOKENIZER}, "
                f"and {folder} lacks one of them."
            )
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._remembered: OrderedDict[str, Vectors] = OrderedDict()
        self._lock = threading.Lock()
        try:
            pooling = json.loads((folder / _POOLING).read_text()) if (folder / _POOLING).is_file() else {}
            self._first_token = bool(pooling.get("pooling_mode_cls_token"))
            tokenizer = Tokenizer.from_file(folder / _TOKENIZER)
            tokenizer.padding, tokenizer.truncation = None, Truncation(_MOST_TOKENS)
            self._tokenizer = tokenizer.compile()
            self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
            self._width = self._run([self._tokens("Hello")]).shape[1]
        # Both libraries raise plain exceptions.
        except Exception as error:
            raise Misconfigured(
                f"HENSHIN_EMBEDDINGS: {folder} does not hold a sentence-embedding model that runs: {error}"
            ) from None

    def encode(self, texts: Sequence[str]) -> Vectors:
        # By digest, so that no erased mail's words stay in memory.
        keys = [digest(text) for text in texts]
        with self._lock:
            found = {key: self._remembered[key] for key in keys if key in self._remembered}
        new = {key: self._tokens(text) for key, text in zip(keys, texts, strict=True) if key not in found}
        by_length = sorted(new, key=lambda key: len(new[key]))
        for start in range(0, len(by_length), _BATCH):
            batch = by_length[start : start + _BATCH]
            found.update(zip(batch, self._run([new[key] for key in batch]), strict=True))
        with self._lock:
            for key, vector in found.items():
                self._remembered[key] = vector
                self._remembered.move_to_end(key)
            while len(self._remembered) > _REMEMBERED:
                self._remembered.popitem(last=False)
        return np.array([found[key] for key in keys], dtype=np.float32).reshape(len(keys), self._width)

    def _tokens(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text[:_MOST_CHARACTERS]).ids)

    def _run(self, batch: Sequence[list[int]]) -> Vectors:
        ids = np.zeros((len(batch), max(map(len, batch))), dtype=np.int64)
        mask = np.zeros_like(ids)
        for row, tokens in enumerate(batch):
            ids[row, : len(tokens)], mask[row, : len(tokens)] = tokens, 1
        offered = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        states = self._session.run(None, {one.name: offered[one.name] for one in self._session.get_inputs()})[
            0
        ]
        if states.ndim == 3:
            states = states[:, 0] if self._first_token else (states * mask[..., None]).sum(axis=1)
        return np.asarray(states / np.linalg.norm(states, axis=1, keepdims=True), dtype=np.float32)
