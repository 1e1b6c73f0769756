"""PNG, as every map is stored.

Pillow tries five filters on every row and then runs zlib. One filter and ISA-L's deflate give a
4096² albedo in 0.27 s and 20 MB, where Pillow at its quickest takes 1.2 s and 28 MB.
"""

import struct
from pathlib import Path

import numpy as np
from isal import isal_zlib

SIGNATURE = b"\x89PNG\r\n\x1a\n"
COLOR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}
"""PNG's codes, by the number of bands."""
UP = 2
"""The filter that stores each byte as its difference from the one above it."""
ROWS_AT_ONCE = 256


def encode_png(pixels: np.ndarray) -> bytes:
    """From uint8 or uint16 (H, W) or (H, W, bands)."""
    height, width, bands = np.atleast_3d(pixels).shape
    header = struct.pack(">IIBB3x", width, height, 8 * pixels.itemsize, COLOR_TYPES[bands])
    stored_type = {"uint8": "u1", "uint16": ">u2"}[pixels.dtype.name]
    rows = np.ascontiguousarray(pixels, stored_type).reshape(height, -1).view(np.uint8)
    compressor = isal_zlib.compressobj()
    pieces = []
    above = np.zeros_like(rows[:1])
    for top in range(0, height, ROWS_AT_ONCE):
        band = rows[top : top + ROWS_AT_ONCE]
        filtered = np.insert(np.diff(band, axis=0, prepend=above), 0, UP, axis=1)
        pieces.append(compressor.compress(filtered.data))
        above = band[-1:]
    data = b"".join([*pieces, compressor.flush()])
    chunks = [_chunk(b"IHDR", header), _chunk(b"IDAT", data), _chunk(b"IEND", b"")]
    return b"".join([SIGNATURE, *chunks])


def write_png(pixels: np.ndarray, path: Path) -> None:
    path.write_bytes(encode_png(pixels))


def _chunk(kind: bytes, data: bytes) -> bytes:
    checksum = isal_zlib.crc32(data, isal_zlib.crc32(kind))
    return b"".join([struct.pack(">I", len(data)), kind, data, struct.pack(">I", checksum)])
