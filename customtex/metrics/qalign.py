"""Q-Align's quality and aesthetics scores, through pyiqa.

It runs in a process of its own, because importing it replaces transformers' Llama classes.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir, contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

TASKS = {"qalign_iqa": "quality", "qalign_iaa": "aesthetic"}
HUB_ID = "q-future/one-align"


@contextmanager
def qalign(model: Path) -> Iterator[Callable[[str, Sequence[Path]], float]]:
    """Gives a function from a metric's name and picture files to their mean score."""
    command = [sys.executable, "-m", __name__, str(model.absolute())]
    # The child ends when its input closes, so it cannot outlive this process and hold a GPU.
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1
    ) as child:

        def score(metric: str, pictures: Sequence[Path]) -> float:
            assert child.stdin
            assert child.stdout
            if child.poll() is None:
                print(
                    json.dumps([TASKS[metric], [str(path) for path in pictures]]), file=child.stdin
                )
            if not (answer := child.stdout.readline()):
                raise RuntimeError(
                    f"Q-Align's process ended with status {child.wait()}; its error is in the log"
                )
            return float(answer)

        yield score


def import_qalign() -> Any:
    """pyiqa's module, mended for current transformers and for a machine without a display."""
    sys.modules.setdefault("cv2", ModuleType("cv2"))  # unused here, and its usual build needs libGL
    import torch
    from pyiqa.archs import qalign_arch
    from pyiqa.archs.q_align.visual_encoder import MplugOwlVisualAbstractorModel

    def invert_attention_mask(self: Any, keep: torch.Tensor) -> torch.Tensor:
        """transformers dropped this method in 5.17."""
        keep = keep[:, None, None] if keep.ndim == 2 else keep[:, None]
        return (1 - keep.to(self.dtype)) * torch.finfo(self.dtype).min

    MplugOwlVisualAbstractorModel.invert_attention_mask = invert_attention_mask
    return qalign_arch


def _serve(model: Path) -> None:
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # whatever the libraries print is not an answer
    import torch
    from PIL import Image
    from torchvision.transforms.functional import pil_to_tensor

    module, device = import_qalign(), "cuda" if torch.cuda.is_available() else "cpu"
    # pyiqa has the hub id written in. A folder of that name in the working directory wins over it.
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        Path(HUB_ID).parent.mkdir()
        Path(HUB_ID).symlink_to(model)
        network = module.QAlign().to(device).eval()
    # The model was trained with a start token, which newer tokenizers leave out.
    network.model.tokenizer.add_bos_token = True
    for request in sys.stdin:
        task, paths = json.loads(request)
        scores = [
            float(network(pil_to_tensor(Image.open(path))[None].to(device), task_=task))
            for path in paths
        ]
        print(sum(scores) / len(scores), file=answers)


if __name__ == "__main__":
    _serve(Path(sys.argv[1]))
