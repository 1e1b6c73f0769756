"""Arrays in files."""

import math
from collections.abc import Mapping
from compression.zstd import ZstdError, compress
from mmap import ACCESS_COPY, mmap
from pathlib import Path
from typing import BinaryIO
from zipfile import ZIP_STORED, ZIP_ZSTANDARD, BadZipFile, ZipFile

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
SAMPLE = 2**15
"""The number of an array's values by which its compression is foreseen."""
WORTHWHILE = 0.75
"""The share of its size below which an array must shrink to be compressed."""


def save_arrays(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    """An `.npz` in Zstandard, which is several times as quick as what `savez_compressed` uses."""
    with ZipFile(path, "w", ZIP_ZSTANDARD, compresslevel=1) as npz:
        for name, array in arrays.items():
            npz.compression = ZIP_ZSTANDARD if _is_worth_packing(array) else ZIP_STORED
            with npz.open(f"{name}.npy", "w") as file:
                np.save(file, array, allow_pickle=False)


def _is_worth_packing(array: np.ndarray) -> bool:
    """Judged by its middle. A photograph shrinks little, and takes longest to pack and unpack."""
    middle = np.size(array) // 2
    sample = np.asarray(array).flat[middle : middle + SAMPLE].tobytes()
    return len(compress(sample, level=1)) < WORTHWHILE * len(sample)


def append_array(file: BinaryIO, array: np.ndarray) -> None:
    """As `np.save`, whose error for a full disk has no number and so would not be retried."""
    array = np.asarray(array, order="C")
    write_array_header_1_0(file, header_data_from_array_1_0(array))
    file.write(array.data)


def map_array(file: BinaryIO) -> np.ndarray:
    """The next that `append_array` wrote. Changing it does not change the file.

    It is mapped, since copying a large array into fresh memory takes longer than most uses of it.
    """
    read_magic(file)
    shape, _, dtype = read_array_header_1_0(file)
    start = file.tell()
    whole_file = mmap(file.fileno(), 0, access=ACCESS_COPY, trackfd=False)
    array = np.frombuffer(whole_file, dtype, math.prod(shape), start)
    file.seek(start + array.nbytes)
    return array.reshape(shape)


def placeholder(npz: NpzFile, name: str) -> np.ndarray:
    """An array with the shape of a stored one, which is not read. It holds no values."""
    assert npz.zip
    with npz.zip.open(f"{name}.npy") as file:
        read_magic(file)
        shape, _, _ = read_array_header_1_0(file)
    return np.empty(shape, dtype=[])
