"""The model file: JSON with a format version and a checksum."""

from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from goalward.model.migrations import FORMAT_VERSION, migrate_content
from goalward.support.array_cache import compute_digest
from goalward.support.errors import GoalwardError
from goalward.support.files import read_text, validate_file_size, wrap_read_errors, write_atomically
from goalward.support.types import Array, PathLike

FORMAT_NAME = "goalward-model"
MAX_FILE_BYTES = 200_000_000


def write_model_file(model: object, path: PathLike) -> None:
    """Write the dataclass `model` to `path` atomically, in the current format version."""
    content = msgspec.to_builtins(model, enc_hook=_encode_array)
    checksum = compute_checksum(content)
    document = {"format": FORMAT_NAME, "version": FORMAT_VERSION, "checksum": checksum, "model": content}
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(msgspec.json.encode(document))


def read_model_file[ModelType](path: PathLike, model_type: type[ModelType]) -> ModelType:
    """Read a file of any format version, verify its checksum, migrate it, and convert it to `model_type`."""
    with wrap_read_errors(path) as file_path:
        document = _read_document(file_path)
        version = document.get("version")
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise GoalwardError(
                f"this model has format version {version}, which is newer than the supported version "
                f"{FORMAT_VERSION}. Upgrade Goalward."
            )
        try:
            return msgspec.convert(_extract_content(document), model_type, dec_hook=_decode_array)
        except (ValueError, msgspec.ValidationError) as error:
            reason = str(error).rstrip(".")
            raise GoalwardError(f"this model is damaged: {reason}. Run `goalward fit` again.") from None


def compute_checksum(content: Any) -> str:
    """Return a digest of the values in `content`. Indentation, line endings and key order do not affect it."""
    return compute_digest(msgspec.msgpack.encode(content, order="sorted"))


def _read_document(path: Path) -> dict[str, Any]:
    validate_file_size(path, MAX_FILE_BYTES, "It is not a model")
    try:
        document = msgspec.json.decode(read_text(path))
    except (msgspec.DecodeError, RecursionError) as error:
        raise GoalwardError(f"this model is damaged, or is not a model ({error}). Run `goalward fit`.") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT_NAME:
        raise GoalwardError(
            f"this is not a model: its format is not {FORMAT_NAME!r}. `goalward fit` and `Model.save` write one."
        )
    return document


def _extract_content(document: dict[str, Any]) -> Any:
    """Return the document's model in the current format. The checksum covers the content as it was written."""
    version = document.get("version")
    if not isinstance(version, int) or version < 1:
        raise GoalwardError(f"its format version is {version!r}; expected an integer from 1 to {FORMAT_VERSION}.")
    content = document.get("model")
    if document.get("checksum") != compute_checksum(content):
        raise GoalwardError("its checksum does not match, so it has changed since it was written.")
    return migrate_content(content, version)


def _encode_array(array: Array) -> Any:
    return array.tolist()


def _decode_array(array_type: type, values: Any) -> Array:
    return np.array(values, float)
