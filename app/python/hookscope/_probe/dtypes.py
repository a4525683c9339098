"""Dtypes by name, so that both frameworks combine them as the engine does."""

# In the order of promotion.
NAMES = (
    *("bool", "uint8", "int8", "int16", "int32", "int64"),
    *("float16", "bfloat16", "float32", "float64"),
)
LOW_PRECISION = ("float16", "bfloat16")
_SHORT_FORMS = {
    **dict.fromkeys(("fp16", "f16", "half"), "float16"),
    **dict.fromkeys(("fp32", "f32", "float"), "float32"),
    **dict.fromkeys(("fp64", "f64", "double"), "float64"),
    "bf16": "bfloat16",
    "short": "int16",
    "int": "int32",
    "long": "int64",
}


class DType(str):
    """A dtype as a value in an expression."""


def parse(name: str) -> DType | None:
    name = _SHORT_FORMS.get(name.lower(), name.lower())
    return DType(name) if name in NAMES else None


def is_float(dtype: str) -> bool:
    return "float" in dtype


def category(dtype: str) -> int:
    """Booleans, then integers, then floats."""
    return 2 if is_float(dtype) else int(dtype != "bool")


def promote(a: str, b: str) -> str:
    if {a, b} == set(LOW_PRECISION):
        return "float32"
    return "int16" if {a, b} == {"uint8", "int8"} else max(a, b, key=NAMES.index)


def working(dtype: str) -> str:
    """What a result of this dtype is computed in."""
    return "float32" if dtype in LOW_PRECISION else dtype
