"""Hashes of content, by which tasks, inputs and models are identified."""

import hashlib
import json
from typing import Any

import numpy as np

from customtex.errors import InputError
from customtex.files import AnyPath

KEY_LENGTH = 24


def content_key(**inputs: Any) -> str:
    """A short hash of plain data."""
    text = json.dumps(inputs, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:KEY_LENGTH]


def array_key(*arrays: np.ndarray) -> str:
    """The same for arrays."""
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(f"{array.dtype.str} {array.shape}".encode())
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:KEY_LENGTH]


def file_digest(path: AnyPath) -> str:
    """The SHA-256 of a file, in hexadecimal."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
    except FileNotFoundError:
        raise InputError(f"{path} does not exist") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error}") from error
