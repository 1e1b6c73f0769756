"""Compiles each Triton kernel for an H100. That needs no GPU, but Triton's interpreter is off."""

import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from customtex.methods.distill.fused import kernels

TYPES = {
    "eps": "fp32",
    **dict.fromkeys(["pixels", "channels", "activate", "parts", "offset_stride"], "i32"),
    **dict.fromkeys(["sums", "lines", "moments", "corrections"], "*fp32"),
}


def compile_for_h100(kernel, **constants):
    types = TYPES | dict.fromkeys(constants, "constexpr")
    signature = {name: types.get(name, "*bf16") for name in kernel.arg_names}
    triton.compile(ASTSource(kernel, signature, constants), GPUTarget("cuda", 90, 32))
    print(kernel.__name__)


if __name__ == "__main__":
    for name, value in vars(kernels).items():
        if isinstance(value, triton.JITFunction) and not name.startswith("_"):
            compile_for_h100(value)
    compile_for_h100(kernels.channel_sums, gradient=None, lines=None)
