"""Sixteen float32 numbers as one Numba value, so that one instruction clears a round on sixteen days.

A month can be as short as two such values, where an auto-vectorised loop spends longer setting up than working.
LLVM splits them to fit any processor, and sums keep one order, so results do not depend on the vector width.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeVar, cast

from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from waypost.cases.market.records import LANES

F = TypeVar("F", bound=Callable[..., Any])
Lanes = Any
Rows = Any
"""A float32 array seen as a sequence of `Lanes`."""

VECTOR = ir.VectorType(ir.FloatType(), LANES)
OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
"""The engine allocates nothing, so it goes without Numba's reference counts, which threads would contend for."""


class _LanesType(types.Type):
    pass


class _RowsType(types.Type):
    pass


lanes_type, rows_type = _LanesType("Lanes"), _RowsType("Rows")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, VECTOR))
register_model(_RowsType)(lambda manager, kind: models.PrimitiveModel(manager, kind, VECTOR.as_pointer()))


def inlined(function: F) -> F:
    """Compile a function that only other compiled functions call."""
    options: dict[str, Any] = {"forceinline": True, "no_cpython_wrapper": True}
    return cast(F, njit(**OPTIONS, **options)(function))


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(ir.IntType(32), len(order)), order))


def _vectors(context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    """The values as vectors, with a scalar repeated in every lane."""

    def vector(kind: Any, value: Any) -> Any:
        if kind == lanes_type:
            return value
        scalar = context.cast(builder, value, kind, types.float32)
        return _shuffle(builder, builder.insert_element(VECTOR(None), scalar, ir.IntType(32)(0)), [0] * LANES)

    return [vector(kind, value) for kind, value in zip(kinds, values, strict=True)]


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _smaller(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


def _define(function: Any, emit: Callable[..., Any]) -> None:
    """Let `function` take two Lanes, or Lanes and a number."""
    type_callable(function)(lambda _: lambda a, b: lanes_type if lanes_type in (a, b) else None)
    for kinds in (_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType):
        lower_builtin(function, *kinds)(
            lambda context, builder, signature, args: emit(builder, *_vectors(context, builder, signature.args, args))
        )


def _operation(emit: Callable[..., Any]) -> Any:
    """A function of two Lanes or numbers."""

    def typer(_: Any, a: Any, b: Any) -> Any:
        return lanes_type(a, b), lambda context, builder, _, args: emit(
            builder, *_vectors(context, builder, (a, b), args)
        )

    return intrinsic(typer)


def _reduction(emit: Callable[..., Any]) -> Any:
    """A function that folds the lanes into one number, half upon half."""

    def fold(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = args[0]
        while half := vector.type.count // 2:
            halves = (_shuffle(builder, vector, list(range(start, start + half))) for start in (0, half))
            vector = emit(builder, *halves)
        return builder.fpext(builder.extract_element(vector, ir.IntType(32)(0)), ir.DoubleType())

    return intrinsic(lambda _, lanes: (types.float64(lanes_type), fold))


for _function in operator.add, operator.iadd:
    _define(_function, ir.IRBuilder.fadd)
for _function in operator.sub, operator.isub:
    _define(_function, ir.IRBuilder.fsub)
_define(operator.mul, ir.IRBuilder.fmul)
_define(operator.truediv, ir.IRBuilder.fdiv)

larger, smaller = _operation(_larger), _operation(_smaller)
total, largest = _reduction(ir.IRBuilder.fadd), _reduction(_larger)


def _every(_: Any, number: Any) -> Any:
    return lanes_type(number), lambda context, builder, _, args: _vectors(context, builder, [number], args)[0]


def _if_above(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        a, b, then, otherwise = _vectors(context, builder, signature.args, args)
        return builder.select(builder.fcmp_ordered(">", a, b), then, otherwise)

    return lanes_type(a, b, then, otherwise), emit


def _pointer(result: Any, array: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(
            context.make_array(array)(context, builder, args[0]).data, context.get_value_type(result)
        )

    return emit if array.layout == "C" else None


def _rows(_: Any, array: Any) -> Any:
    return rows_type(array), _pointer(rows_type, array)


def _named(_: Any, array: Any, record: Any) -> Any:
    return record.dtype(array, record), _pointer(record.dtype, array)


every: Any = intrinsic(_every)
"""every(number): the number in every lane."""
if_above: Any = intrinsic(_if_above)
"""if_above(a, b, then, otherwise), lane by lane."""
rows: Any = intrinsic(_rows)
"""rows(array): a contiguous float32 array as `Rows`."""
named: Any = intrinsic(_named)
"""named(array, dtype): the start of a contiguous array as a record, whose fields name its numbers."""

type_callable(operator.getitem)(lambda _: lambda at, index: lanes_type if at == rows_type else None)
type_callable(operator.setitem)(lambda _: lambda at, index, value: types.none if at == rows_type else None)
lower_builtin(operator.getitem, _RowsType, types.Integer)(
    lambda context, builder, signature, args: builder.load(builder.gep(args[0], [args[1]]), align=4)
)


def _store(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    builder.store(args[2], builder.gep(args[0], [args[1]]), align=4)
    return context.get_dummy_value()


lower_builtin(operator.setitem, _RowsType, types.Integer, _LanesType)(_store)
