"""What Paddle's own AMP pass makes of a layer: the casts in its program, and the dtypes."""

import paddle
from paddle.amp.auto_cast import amp_initialize
from paddle.jit.dy2static.convert_call_func import convert_call

from paddle_kernels import add_placeholder_kernels

_FLOATS = ("float32", "float16", "bfloat16")


def dtype_name(tensor):
    return tensor.dtype.name.lower().replace("fp", "float").replace("bf16", "bfloat16")


class _UnderAmp(paddle.nn.Layer):
    def __init__(self, layer, options):
        super().__init__()
        self.layer, self.options = layer, options

    @paddle.jit.not_to_static
    def run(self, inputs):
        # While a program is being built, auto_cast does not ask for a GPU.
        with paddle.amp.auto_cast(**self.options):
            return convert_call(self.layer)(**inputs)

    def forward(self, inputs):
        return self.run(inputs)


def _reader(cast):
    """The op that a cast was put in for, or `cast` where the source itself asks for one."""
    if "_C_ops.cast(" in cast.callstack[-1]:
        return "cast"
    (reader,) = cast.result(0).all_used_ops()
    if reader.name() == "builtin.combine":
        (reader,) = reader.result(0).all_used_ops()
    return reader.name().removeprefix("pd_op.")


def under_amp(layer, inputs, **options):
    """Each cast as (sublayer, op, from, to) in order, and each sublayer's output dtype.

    At O2 the layer itself is decorated.
    """
    add_placeholder_kernels()
    if options["level"] == "O2":
        amp_initialize([layer], options["dtype"], None)  # `decorate` without its check for a GPU.
    casts, dtypes, paths, seen = [], {}, [], set()

    def collect():
        for op in paddle.static.default_main_program().global_block().ops:
            if op.name() == "pd_op.cast" and op.id() not in seen:
                seen.add(op.id())
                change = dtype_name(op.operand_source(0)), dtype_name(op.result(0))
                if change[0] != change[1] and set(change) <= set(_FLOATS):
                    casts.append((paths[-1], _reader(op), *change))

    def leave(_, args, output):
        collect()
        path = paths.pop()
        dtypes[path] = dtype_name(output)

    for path, sublayer in layer.named_sublayers(include_self=True):
        sublayer.register_forward_pre_hook(lambda *_, p=path or ".": collect() or paths.append(p))
        sublayer.register_forward_post_hook(leave)
    specs = {n: paddle.static.InputSpec(t.shape, t.dtype, n) for n, t in inputs.items()}
    static = paddle.jit.to_static(_UnderAmp(layer, options), [specs], full_graph=True, backend=None)
    assert static.forward.concrete_program.outputs
    return casts, dtypes
