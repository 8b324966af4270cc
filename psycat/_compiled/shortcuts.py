"""Short ways through Numba for what kernels consist of: cells of arrays, ranges and arithmetic.

Numba's general forms take several times the instructions, which LLVM then has to fold into these.
The meaning is Numba's own, negative indices included, and all else is left to it.
"""

import operator
from typing import Any, ClassVar

from numba import types
from numba.core import cgutils, ir
from numba.core.lowering import Lower

_NUMBER = types.Integer | types.Float | types.Boolean
_REPLACES = {min: operator.lt, max: operator.gt}  # when the second number replaces the first


class Vector(types.Type):
    """A type of several numbers, whose operators are one instruction each."""


def field(context: Any, builder: Any, kind: Any, value: Any, name: str) -> Any:
    """Return a field of `value`, whose Numba type `kind` is a structure such as an array's."""
    return context.data_model_manager[kind].get(builder, value, name)


def _python_function(kind: Any) -> Any:
    return getattr(kind, "typing_key", kind)


def _is_extreme(function: Any, kinds: Any) -> bool:
    return function in _REPLACES and [isinstance(k, _NUMBER) for k in kinds] == [True, True]


class DirectTyping:  # pragma: no cover - only the compiler uses it
    """Numba's typing context, which here looks each operation up once for each set of types."""

    _found: ClassVar[dict[Any, Any]] = {}

    def __init__(self, context: Any) -> None:
        self._context = context

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def resolve_function_type(self, kind: Any, arguments: Any, keywords: Any) -> Any:
        """Return the signature of a call to the function of type `kind`."""
        function, key = _python_function(kind), (kind, *arguments)
        if _is_extreme(function, arguments):  # Numba would compile a function for it
            common = self._context.unify_types(*map(types.unliteral, arguments))
            return common(common, common)
        # What a library's function means may depend on the caller's options.
        is_plain = getattr(function, "__module__", "").startswith(("_operator", "psycat."))
        if keywords or not (is_plain or function in (len, range)):
            return self._context.resolve_function_type(kind, arguments, keywords)
        if key not in self._found:
            self._found[key] = self._context.resolve_function_type(kind, arguments, keywords)
        return self._found[key]


class DirectLower(Lower):  # pragma: no cover - only the compiler uses it
    """Turns a function that counts no references into LLVM code."""

    def init(self) -> None:
        """Keep out of memory what is set once at the start, as the arguments are."""
        super().init()
        at_start = {
            each.target.name for each in self.blocks[min(self.blocks)].find_insts(ir.Assign)
        }
        if not self._disable_sroa_like_opt:
            definitions = self.func_ir._definitions
            self._singly_assigned_vars |= {name for name in at_start if len(definitions[name]) == 1}

    def lower_inst(self, inst: Any) -> None:
        """Emit a statement."""
        if isinstance(inst, ir.SetItem | ir.StaticSetItem):
            index = inst.index if isinstance(inst, ir.SetItem) else inst.index_var
            kind, given = self.typeof(inst.target.name), self.typeof(inst.value.name)
            if isinstance(given, _NUMBER) and (cell := self._cell(inst.target, index)):
                value = self._cast_var(inst.value, kind.dtype)
                return self.context.pack_value(self.builder, kind.dtype, value, cell)
        return super().lower_inst(inst)

    def lower_expr(self, resty: Any, expr: Any) -> Any:
        """Emit an expression, and return its value as the type `resty`."""
        direct = getattr(self, f"_{expr.op}", None)
        found = direct(expr) if direct else None
        if found is None:
            return super().lower_expr(resty, expr)
        return self.context.cast(self.builder, *found, resty)

    def lower_binop(self, resty: Any, expr: Any, op: Any) -> Any:
        """Emit an operator. Of numbers, only a power has a form for constants to look for."""
        kinds = self.typeof(expr.lhs.name), self.typeof(expr.rhs.name)
        if op is operator.pow or not all(isinstance(kind, _NUMBER | Vector) for kind in kinds):
            return super().lower_binop(resty, expr, op)
        signature = self.fndesc.calltypes[expr]
        operands = list(map(self._cast_var, (expr.lhs, expr.rhs), signature.args))
        value = self.context.get_function(op, signature)(self.builder, operands)
        return self.context.cast(self.builder, value, signature.return_type, resty)

    # Each of these returns a value and its type, or None for what it leaves to Numba.

    def _getitem(self, expr: Any) -> Any:
        if cell := self._cell(expr.value, expr.index if expr.op == "getitem" else expr.index_var):
            dtype = self.typeof(expr.value.name).dtype
            return self.context.unpack_value(self.builder, dtype, cell), dtype

    _static_getitem = _getitem

    def _getattr(self, expr: Any) -> Any:
        kind = self.typeof(expr.value.name)
        if expr.attr == "shape" and isinstance(kind, types.Array):
            return self._field(expr.value, "shape"), types.UniTuple(types.intp, kind.ndim)

    def _call(self, expr: Any) -> Any:
        function = _python_function(self.typeof(expr.func.name))
        signature = self.fndesc.calltypes[expr]
        if function is len and isinstance(signature.args[0], types.Array):
            return self.builder.extract_value(self._field(expr.args[0], "shape"), 0), types.intp
        if _is_extreme(function, signature.args):
            first, second = map(self._cast_var, expr.args, signature.args)
            compare = self.context.get_function(_REPLACES[function], types.boolean(*signature.args))
            replaced = compare(self.builder, (second, first))
            return self.builder.select(replaced, second, first), signature.return_type
        if function is range and not expr.vararg:
            bounds = list(map(self._cast_var, expr.args, signature.args))
            start, stop, *step = bounds if len(bounds) > 1 else (bounds[0].type(0), *bounds)
            return self._structure(signature.return_type, start, stop, *step or [stop.type(1)])

    def _getiter(self, expr: Any) -> Any:
        kind, made = self.typeof(expr.value.name), self.func_ir._definitions[expr.value.name]
        if isinstance(kind, types.RangeType) and len(made) == 1 and self._has_no_step(made[0]):
            start, stop = self._field(expr.value, "start"), self._field(expr.value, "stop")
            place = cgutils.alloca_once_value(self.builder, start)
            left = cgutils.alloca_once_value(self.builder, self.builder.sub(stop, start))
            return self._structure(kind.iterator_type, place, stop, stop.type(1), left)

    def _iternext(self, expr: Any) -> Any:
        kind, builder = self.typeof(expr.value.name), self.builder
        if isinstance(kind, types.RangeIteratorType):
            place, left, step = (self._field(expr.value, n) for n in ("iter", "count", "step"))
            value, count = builder.load(place), builder.load(left)
            goes_on = builder.icmp_signed(">", count, count.type(0))
            builder.store(builder.add(value, step), place)
            builder.store(builder.sub(count, count.type(1), flags=["nsw"]), left)
            return self._structure(types.Pair(kind.yield_type, types.boolean), value, goes_on)

    def _pair_first(self, expr: Any) -> Any:
        return self._field(expr.value, "first"), self.typeof(expr.value.name).first_type

    def _pair_second(self, expr: Any) -> Any:
        return self._field(expr.value, "second"), self.typeof(expr.value.name).second_type

    def _cell(self, array: Any, index: Any) -> Any:
        """Return the address of ``array[index]`` if that is one number of a contiguous array."""
        kind, builder = self.typeof(array.name), self.builder
        if not isinstance(kind, types.Array) or index is None or self.context.enable_boundscheck:
            return None
        given = self.typeof(index.name)
        kinds = given.types if isinstance(given, types.Tuple | types.UniTuple) else [given]
        whole = len(kinds) == kind.ndim and all(isinstance(k, types.Integer) for k in kinds)
        numeric = isinstance(kind.dtype, types.Number | types.Boolean)
        if not (whole and numeric and kind.layout == "C" and kind.aligned):
            return None
        places, shape, offset = self.loadvar(index.name), self._field(array, "shape"), None
        for axis, own in enumerate(kinds):
            place = places if own is given else builder.extract_value(places, axis)
            place = self.context.cast(builder, place, own, types.intp)
            size = builder.extract_value(shape, axis)
            if own.signed:
                from_end = builder.icmp_signed("<", place, place.type(0))
                place = builder.select(from_end, builder.add(place, size), place)
            offset = builder.add(builder.mul(offset, size), place) if offset else place
        return builder.gep(self._field(array, "data"), [offset])

    def _has_no_step(self, made: Any) -> bool:
        is_call = getattr(made, "op", None) == "call" and not made.vararg and len(made.args) < 3
        return is_call and _python_function(self.typeof(made.func.name)) is range

    def _field(self, variable: Any, name: str) -> Any:
        kind, value = self.typeof(variable.name), self.loadvar(variable.name)
        return field(self.context, self.builder, kind, value, name)

    def _structure(self, kind: Any, *fields: Any) -> Any:
        return cgutils.make_anonymous_struct(self.builder, fields), kind
