"""Lets a CPU build of Paddle write programs that it cannot run.

Paddle refuses to put an op in a program unless some kernel is registered for its dtype, and a CPU
build has few for float16 and none for the fused ops. The placeholders added here are filed under
the GPU, so they never run. Paddle's own AMP pass and shape rules do all the rest.
"""

import ctypes
import functools
import subprocess
import tempfile
from pathlib import Path

import paddle

_SOURCE = """
#include "paddle/phi/core/kernel_factory.h"

extern "C" void addPlaceholders(const char* op) {
  auto& kernels = phi::KernelFactory::Instance().kernels()[op];
  for (auto dtype : {phi::DataType::FLOAT32, phi::DataType::FLOAT16, phi::DataType::BFLOAT16}) {
    kernels[phi::KernelKey(phi::Backend::GPU, phi::DataLayout::ALL_LAYOUT, dtype)];
  }
}
"""


@functools.cache
def add_placeholder_kernels():
    # Paddle lists the ops without a low-precision GPU kernel once, on first use. Asking now keeps
    # that list as a CPU build has it.
    paddle.base.core._get_amp_op_list()
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "placeholders.so")
        command = ["g++", "-std=c++17", "-shared", "-fPIC", "-w", "-xc++", "-", "-o", library]
        command += [f"-I{paddle.sysconfig.get_include()}", f"-L{paddle.sysconfig.get_lib()}"]
        subprocess.run([*command, "-lphi_core", "-lcommon"], input=_SOURCE, text=True, check=True)
        add = ctypes.CDLL(str(library)).addPlaceholders
    for op in [
        *paddle.base.core._get_registered_phi_kernels(),
        "flash_attn",
        "fused_attention",
        "fused_feedforward",
    ]:
        add(op.encode())
