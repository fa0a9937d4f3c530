"""Runs a sentence-embedding model on this machine, from its ONNX file. No code that comes with a model is run."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from sqlpolicy.errors import SqlPolicyError
from sqlpolicy.extras import import_extra

_WEIGHTS = ("onnx/model.onnx", "model.onnx")
_TOKENIZER = "tokenizer.json"
_POOLING = "1_Pooling/config.json"
_MOST_TOKENS = 256


class LocalModel:
    """Turns texts into vectors. It is safe to share between threads."""

    def __init__(self, name: str) -> None:
        """`name` is a folder, or the name of a model on the Hugging Face Hub, which is downloaded once."""
        runtime, tokenizers = _imported("onnxruntime"), _imported("tokenizers")
        self._folder = folder = Path(name).absolute() if Path(name).is_dir() else _downloaded(name)
        weights = _weights_in(folder)
        if weights is None:
            raise SqlPolicyError(f"{name}: a model for embeddings needs {_TOKENIZER}, and {' or '.join(_WEIGHTS)}")
        options = runtime.SessionOptions()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        try:
            self._session = runtime.InferenceSession(str(weights), options, providers=["CPUExecutionProvider"])
            tokenizer = tokenizers.Tokenizer.from_file(folder / _TOKENIZER)
            tokenizer.truncation = tokenizers.Truncation(_MOST_TOKENS)
            tokenizer.padding = tokenizers.Padding(pad_id=tokenizer.padding.pad_id if tokenizer.padding else 0)
            self._tokenizer = tokenizer.compile()
            pooling = json.loads((folder / _POOLING).read_bytes()) if (folder / _POOLING).is_file() else {}
            self._takes_first_token = bool(pooling.get("pooling_mode_cls_token"))
        except Exception as error:  # Neither library has a class for its errors.
            raise SqlPolicyError(f"{name}: the model cannot be loaded: {' '.join(str(error).split())}") from None

    def __reduce__(self) -> tuple[object, ...]:
        return LocalModel, (str(self._folder),)

    def __call__(self, texts: Sequence[str]) -> Any:
        """Return an array with a row for each text."""
        numpy = _imported("numpy")
        encodings = self._tokenizer.encode_batch(list(texts))
        mask = numpy.array([encoding.attention_mask for encoding in encodings], dtype=numpy.int64)
        inputs = {
            "input_ids": numpy.array([encoding.ids for encoding in encodings], dtype=numpy.int64),
            "attention_mask": mask,
            "token_type_ids": numpy.zeros_like(mask),
        }
        try:
            output = self._session.run(None, {slot.name: inputs[slot.name] for slot in self._session.get_inputs()})[0]
        except Exception as error:
            raise SqlPolicyError(f"{self._folder}: the model failed: {' '.join(str(error).split())}") from None
        if output.ndim == 2:  # The model pools its tokens itself.
            return output
        if self._takes_first_token:
            return output[:, 0]
        return (output * mask[:, :, None]).sum(axis=1) / mask.sum(axis=1, keepdims=True)


def _imported(module: str) -> Any:
    return import_extra(module, "embeddings", "a local model")


def _weights_in(folder: Path) -> Path | None:
    """The file of a model's weights, or None unless the folder has both that and the tokenizer."""
    files = (folder / file for file in _WEIGHTS if (folder / file).is_file())
    return next(files, None) if (folder / _TOKENIZER).is_file() else None


def _downloaded(name: str) -> Path:
    """Once the model is on this machine, the Hub is not asked again."""
    hub = _imported("huggingface_hub")
    files = [*_WEIGHTS, _TOKENIZER, _POOLING]
    with suppress(OSError, ValueError):
        folder = Path(hub.snapshot_download(name, allow_patterns=files, local_files_only=True))
        if _weights_in(folder):
            return folder
    try:
        return Path(hub.snapshot_download(name, allow_patterns=files))
    except Exception as error:  # It passes on the errors of its HTTP client, which differs between its versions.
        cause = type(error).__name__
        raise SqlPolicyError(f"{name}: no such folder, and no model of that name can be downloaded ({cause})") from None
