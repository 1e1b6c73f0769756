"""Arrays in files."""

from collections.abc import Mapping
from compression.zstd import ZstdError
from pathlib import Path
from typing import BinaryIO
from zipfile import ZIP_ZSTANDARD, BadZipFile, ZipFile

import numpy as np
from numpy.lib.format import (
    header_data_from_array_1_0,
    read_array_header_1_0,
    read_magic,
    write_array_header_1_0,
)
from numpy.lib.npyio import NpzFile

DAMAGED = (FileNotFoundError, BadZipFile, EOFError, ValueError, ZstdError)
"""What reading arrays raises if their file is absent or not as it was written."""


def save_arrays(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    """An `.npz` in Zstandard, which is several times as quick as what `savez_compressed` uses."""
    with ZipFile(path, "w", ZIP_ZSTANDARD, compresslevel=1) as npz:
        for name, array in arrays.items():
            with npz.open(f"{name}.npy", "w") as file:
                np.save(file, array, allow_pickle=False)


def append_array(file: BinaryIO, array: np.ndarray) -> None:
    """As `np.save`, whose error for a full disk has no number and so would not be retried."""
    array = np.asarray(array, order="C")
    write_array_header_1_0(file, header_data_from_array_1_0(array))
    file.write(array.data)


def placeholder(npz: NpzFile, name: str) -> np.ndarray:
    """An array with the shape of a stored one, which is not read. It holds no values."""
    assert npz.zip
    with npz.zip.open(f"{name}.npy") as file:
        read_magic(file)
        shape, _, _ = read_array_header_1_0(file)
    return np.empty(shape, dtype=[])
