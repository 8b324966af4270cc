"""Values that hold one number for each of several examinees.

A *packed* array is tiles x rows x LANES, with the examinees of a tile side by side. :func:`load`
gives a row of a tile as one value, on which Python's operators act in the vector units, so a
kernel is written as if for one examinee. A *narrow* array is examinees x rows: there the same
kernel compiles to plain scalars, which suits a single examinee or a very long row.

Each function's body is its meaning, and runs when the JIT is off. No operation is reordered or
fused unless the source says so, so both widths give the same bits.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.extending import lower_builtin, lower_cast, models, register_model, type_callable

from .jit import helper, jit
from .pipeline import LanePipeline
from .shortcuts import Vector, field

LANES = 16

Value = Any  # a number, or LANES of them

lane_kernel = jit(fastmath=False, _nrt=False, pipeline_class=LanePipeline)
inline = helper(fastmath=False)


def allocate(shape: tuple[int, ...], dtype: Any = np.float64) -> np.ndarray:
    """Return an empty array; if packed, one whose rows do not straddle cache lines."""
    if len(shape) < 3:
        return np.empty(shape, dtype)
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)


def load(array: np.ndarray, tile: Any, row: Any) -> Value:
    """Return one row of one tile."""
    return array[tile, row].copy()


def store(array: np.ndarray, tile: Any, row: Any, value: Value) -> None:
    """Set one row of one tile."""
    array[tile, row] = value


def where(condition: Value, yes: Value, no: Value) -> Value:
    """Return `yes` in the lanes where `condition` holds and `no` in the others."""
    return np.asarray(np.where(condition, yes, no))[()]


def maximum(first: Value, second: Value) -> Value:
    """Return the larger value."""
    return where(first > second, first, second)


def minimum(first: Value, second: Value) -> Value:
    """Return the smaller value."""
    return where(first < second, first, second)


def fma(first: Value, second: Value, addend: Value) -> Value:
    """Return ``first * second + addend``, in one instruction where there is one."""
    return first * second + addend


def sqrt(value: Value) -> Value:
    """Return the square root."""
    return np.sqrt(value)


def to_bits(value: Value) -> Value:
    """Return the bits of a float as an unsigned integer."""
    return np.asarray(value, np.float64).view(np.uint64)[()]


def from_bits(bits: Value) -> Value:
    """Return the float that has these bits."""
    return np.asarray(bits, np.uint64).view(np.float64)[()]


def sum_of_lanes(value: Value) -> float:
    """Return the sum across the lanes of a packed value."""
    return np.sum(value)


def max_of_lanes(value: Value) -> float:
    """Return the largest lane of a packed value."""
    return np.max(value)


class Lanes(Vector):  # pragma: no cover - only the compiler uses it
    """Numba's type for LANES numbers. A plain number converts to it by repetition."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")

    def can_convert_from(self, context: Any, other: Any) -> Any:
        """Accept any scalar."""
        return Conversion.safe if isinstance(other, types.Number | types.Boolean) else None

    def unify(self, context: Any, other: Any) -> Any:
        """Let a variable start as a scalar and go on as lanes."""
        return self if self.can_convert_from(context, other) else None


def _teach_numba() -> None:  # pragma: no cover - only the compiler calls these
    """Register the type, its operators and the functions above."""
    real, bits, truth = types.float64, types.uint64, types.boolean

    @register_model(Lanes)
    class Model(models.PrimitiveModel):
        def __init__(self, manager: Any, kind: Lanes) -> None:
            element = manager.lookup(kind.dtype).get_value_type()
            super().__init__(manager, kind, ir.VectorType(element, LANES))

    @lower_cast(types.Number, Lanes)
    @lower_cast(types.Boolean, Lanes)
    def repeat(context: Any, builder: Any, source: Any, target: Lanes, value: Any) -> Any:
        empty = context.get_value_type(target)(ir.Undefined)
        scalar = context.cast(builder, value, source, target.dtype)
        first = builder.insert_element(empty, scalar, ir.IntType(32)(0))
        return builder.shuffle_vector(first, empty, ir.VectorType(ir.IntType(32), LANES)(None))

    def widest(dtype: Any, *kinds: Any) -> Any:
        return Lanes(dtype) if any(isinstance(kind, Lanes) for kind in kinds) else dtype

    def row_of(array: Any) -> Any:
        return Lanes(array.dtype) if array.ndim == 3 else array.dtype

    def define(function: Any, typer: Callable[..., Any], emit: Any, *accepted: Any) -> None:
        type_callable(function)(lambda context: typer)
        lower_builtin(function, *(accepted or [types.VarArg(types.Any)]))(emit)

    def define_operator(functions: list[Any], instruction: Any, result: Any = None) -> None:
        def typer(left: Any, right: Any) -> Any:
            kind = left if isinstance(left, Lanes) else right
            return (result or kind)(kind, kind) if isinstance(kind, Lanes) else None

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return instruction(builder, signature.args[0].dtype, *values)

        for function in functions:
            define(function, typer, emit, Lanes, Lanes)

    def arithmetic(name: str) -> Any:
        return lambda builder, dtype, x, y: getattr(builder, "f" * (dtype == real) + name)(x, y)

    def bitwise(name: str) -> Any:
        return lambda builder, dtype, x, y: getattr(builder, name)(x, y)

    def comparison(symbol: str) -> Any:
        return lambda builder, dtype, x, y: (
            builder.fcmp_ordered if dtype == real else builder.icmp_unsigned
        )(symbol, x, y)

    for name in ("add", "sub", "mul", "truediv"):
        both = [getattr(operator, name), getattr(operator, f"i{name}")]
        define_operator(both, arithmetic(name.removeprefix("true")))
    names = {"and_": "and_", "or_": "or_", "xor": "xor", "lshift": "shl", "rshift": "lshr"}
    for name, instruction in names.items():
        define_operator([getattr(operator, name)], bitwise(instruction))
    for name, symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
        define_operator([getattr(operator, name)], comparison(symbol), Lanes(truth))

    def call(builder: Any, name: str, result: Any, values: Any, **options: Any) -> Any:
        suffix = f"v{LANES}f64" if isinstance(values[-1].type, ir.VectorType) else "f64"
        kind = ir.FunctionType(result, [value.type for value in values])
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.{suffix}")
        return builder.call(function, values, **options)

    def address(context: Any, builder: Any, kind: Any, values: Any) -> Any:
        data, shape = (field(context, builder, kind, values[0], name) for name in ("data", "shape"))
        element = context.get_data_type(kind.dtype)
        unit = ir.VectorType(element, LANES) if kind.ndim == 3 else element
        offset = builder.add(builder.mul(values[1], builder.extract_value(shape, 1)), values[2])
        return builder.gep(builder.bitcast(data, unit.as_pointer()), [offset], inbounds=True)

    def emit_load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = signature.args[0]
        value = builder.load(address(context, builder, kind, values), align=1)
        return (
            builder.icmp_unsigned("!=", value, value.type(None)) if kind.dtype == truth else value
        )

    def emit_store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = address(context, builder, signature.args[0], values)
        builder.store(builder.zext(values[3], pointer.type.pointee), pointer, align=1)
        return context.get_dummy_value()

    def type_load(array: Any, tile: Any, row: Any) -> Any:
        return row_of(array)(array, types.intp, types.intp) if array.layout == "C" else None

    def type_store(array: Any, tile: Any, row: Any, value: Any) -> Any:
        if array.layout == "C" and array.mutable:
            return types.void(array, types.intp, types.intp, row_of(array))

    def type_where(condition: Any, yes: Any, no: Any) -> Any:
        kind = widest(real, condition, yes, no)
        return kind(condition, kind, kind)

    def type_fma(first: Any, second: Any, addend: Any) -> Any:
        kind = widest(real, first, second, addend)
        return kind(kind, kind, kind)

    def define_extreme(function: Any, symbol: str) -> None:
        def typer(first: Any, second: Any) -> Any:
            kind = widest(real, first, second)
            return kind(kind, kind)

        define(function, typer, lambda _, b, __, v: b.select(b.fcmp_ordered(symbol, *v), *v))

    def emit_cast(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(values[0], context.get_value_type(signature.return_type))

    def on_lanes(value: Any) -> Any:
        return value if isinstance(value, Lanes) else None

    double = ir.DoubleType()
    define(load, type_load, emit_load)
    define(store, type_store, emit_store)
    define(where, type_where, lambda _, builder, __, values: builder.select(*values))
    define_extreme(maximum, ">")
    define_extreme(minimum, "<")
    define(fma, type_fma, lambda _, b, __, values: call(b, "fmuladd", values[0].type, values))
    define(
        sqrt,
        lambda value: widest(real, value)(widest(real, value)),
        lambda _, b, __, v: call(b, "sqrt", v[0].type, v),
    )
    define(to_bits, lambda value: widest(bits, value)(widest(real, value)), emit_cast)
    define(from_bits, lambda value: widest(real, value)(widest(bits, value)), emit_cast)
    define(abs, on_lanes, lambda _, b, __, v: call(b, "fabs", v[0].type, v), Lanes)
    define(operator.neg, on_lanes, lambda _, builder, __, values: builder.fneg(*values), Lanes)
    define(
        sum_of_lanes,
        lambda value: real(Lanes(real)),
        lambda _, b, __, v: call(
            b, "vector.reduce.fadd", double, [double(0), *v], fastmath=["reassoc"]
        ),
    )
    define(
        max_of_lanes,
        lambda value: real(Lanes(real)),
        lambda _, b, __, v: call(b, "vector.reduce.fmax", double, v),
    )


_teach_numba()
