"""Train the miniature models on procedural data, in the real checkpoints' file layouts."""

import argparse
from pathlib import Path

import numpy as np
import torch

from training.denoiser import train_denoiser
from training.encoders import train_image_encoder, train_vae
from training.upscaler import train_upscaler

# The last two need the first two; within each pair, either may run beside the other.
PARTS = {
    "vae": train_vae,
    "image-encoder": train_image_encoder,
    "denoiser": train_denoiser,
    "upscaler": train_upscaler,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="customtex/miniature replaces the bundled set")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    for part in arguments.parts:
        torch.manual_seed(arguments.seed)
        PARTS[part](arguments.out, np.random.default_rng(arguments.seed))
