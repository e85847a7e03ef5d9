"""Compile a solver's function, and the wrapper that gives it a C signature."""

from collections.abc import Sequence
from typing import Any

import numba
import numpy as np
from numba.core import cgutils, types
from numba.extending import intrinsic, overload
from numba.np.arrayobj import populate_array

from orsf_ref.core.jitted import DirectionsTuple
from orsf_ref_numba.callback.context import Context, load_context
from orsf_ref_numba.simd.memory import FloatPtr
from orsf_ref_numba.simd.vectors import I64

_VECTOR, _ABSENT, _INVALID = -1, -2, -3
"""What `_copy_values` returns instead of a number of rows, for a result that is no matrix."""

_MATRIX_TYPE, _VECTOR_TYPE, _MASK_TYPE = (
    types.Array(dtype, ndim, "C", readonly=True)
    for dtype, ndim in [(types.float64, 2), (types.float64, 1), (types.boolean, 1)]
)
_GENERATOR_TYPE = numba.typeof(np.random.default_rng(0))
_ARGUMENT_TYPES = {
    "x": _MATRIX_TYPE,
    "time": _VECTOR_TYPE,
    "event": _MASK_TYPE,
    "weight": _VECTOR_TYPE,
    "generator": _GENERATOR_TYPE,
    "entry": _VECTOR_TYPE,
}
"""The function's parameters, by their fields in `Context`."""


def compile_wrapper(
    function: Any, takes_entry: bool, options: Sequence[Any], gives_p_values: bool
) -> Any:
    """Return the `numba.cfunc` that calls `function` on a context's node, and stores its result.

    It takes the context's address and the shape of `x`. It returns the number of candidates, or 0
    for an exception or a wrong shape.
    """
    call = _define_call(function, [*_ARGUMENT_TYPES][: 5 + takes_entry], options)
    expected_wald_rows = _VECTOR if gives_p_values else _ABSENT

    def call_function(address: int, n_rows: int, k: int) -> int:
        context = load_context(address)
        has_failed, result = call(context, n_rows, k)
        if has_failed:
            return 0
        coefficients, multipliers, wald = _unpack_result(result)
        rows, columns = _copy_values(coefficients, context.coefficients, context.max_candidates * k)
        n_candidates = 1 if rows == _VECTOR else rows
        is_valid = n_candidates > 0 and columns == k

        rows, columns = _copy_values(multipliers, context.multipliers, context.max_candidates)
        is_valid &= rows == _ABSENT or (rows == _VECTOR and columns == n_candidates)
        for c in range(context.max_candidates if rows == _ABSENT else 0):
            context.multipliers[c] = 1.0

        rows, columns = _copy_values(wald, context.wald, k)
        is_valid &= rows == expected_wald_rows and (rows == _ABSENT or columns == k)
        return n_candidates if is_valid else 0

    return numba.cfunc(types.int64(types.int64, types.int64, types.int64))(call_function)


def _define_call(function: Any, names: Sequence[str], options: Sequence[Any]) -> Any:
    """Compile `function`. Return an intrinsic that calls it, and returns (has failed, result).

    The call goes to the function's address, so new `options` of the same types do not recompile it.
    """
    option_types = [*map(numba.typeof, options)]
    argument_types = (*(_ARGUMENT_TYPES[name] for name in names), *option_types)
    function.compile(argument_types)
    compiled = function.overloads[argument_types]
    address = compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)
    result_type = compiled.signature.return_type
    if isinstance(result_type, types.Optional):  # None is returned as a status, not as a value.
        result_type = result_type.type
    pair_type = types.Tuple([types.boolean, result_type])

    def emit(target: Any, builder: Any, _: Any, values: Any) -> Any:
        fields = dict(zip(Context._fields, cgutils.unpack_tuple(builder, values[0]), strict=True))
        arguments = [_emit_argument(target, builder, fields, name, values[1:]) for name in names]
        for option_type, option in zip(option_types, options, strict=True):
            arguments.append(target.get_constant_generic(builder, option_type, option))
        function_type = target.call_conv.get_function_type(result_type, argument_types)
        callee = builder.inttoptr(I64(address), function_type.as_pointer())
        status, result = target.call_conv.call_function(
            builder, callee, result_type, argument_types, arguments
        )
        has_failed = builder.or_(status.is_error, status.is_none)
        return target.make_tuple(builder, pair_type, [has_failed, result])

    return intrinsic(lambda _, context, n, k: (pair_type(context, n, k), emit))


def _emit_argument(target: Any, builder: Any, fields: Any, name: str, shape: Any) -> Any:
    """Emit the argument `name`, as a view of the context's `fields`. `shape` is that of `x`."""
    argument_type = _ARGUMENT_TYPES[name]
    argument = target.make_helper(builder, argument_type)
    if name == "generator":
        bits = target.make_helper(builder, target.data_model_manager[argument_type].get_type(0))
        bits.state = builder.ptrtoint(fields[name], I64)
        for method in "next_uint64", "next_uint32", "next_double":
            setattr(bits, f"fnptr_{method}", fields[method])
        # Numba's object mode reads these Python objects, and must not get null pointers.
        none = builder.inttoptr(I64(id(None)), argument.parent.type)
        argument.parent = bits.parent = none
        argument.bit_generator = bits._getvalue()
    else:
        item_size = I64(1 if name == "event" else 8)
        strides = [builder.mul(shape[1], item_size), item_size][-argument_type.ndim :]
        data = builder.bitcast(fields[name], argument.data.type)
        populate_array(argument, data, shape[: argument_type.ndim], strides, item_size, None)
    return argument._getvalue()


@intrinsic  # type: ignore[untyped-decorator]
def _remove_optional(_: Any, optional: Any) -> Any:
    """Convert an optional value that is not None to its underlying type."""

    def emit(target: Any, builder: Any, signature: Any, values: Any) -> Any:
        target.nrt.incref(builder, optional.type, values[0])
        return values[0]

    return optional.type(optional.type), emit


def _unpack_result(result: Any) -> tuple[Any, Any, Any]:
    """Return the coefficients, the multipliers and the Wald statistics, or None for each."""
    raise NotImplementedError


@overload(_unpack_result)
def _select_unpack_result(result):  # type: ignore[no-untyped-def]
    if getattr(result, "instance_class", None) is DirectionsTuple:
        return lambda result: (result.coefficients, result.multipliers, result.wald)
    if isinstance(result, types.BaseTuple):
        return lambda result: (None, None, None)
    return lambda result: (result, None, None)


def _copy_values(values: Any, out: FloatPtr, capacity: int) -> tuple[int, int]:
    """Copy `values` to `out` if they fit in `capacity`. Return their (rows, columns)."""
    raise NotImplementedError


@overload(_copy_values)
def _select_copy_values(values, out, capacity):  # type: ignore[no-untyped-def]
    if values == types.none:
        return lambda values, out, capacity: (_ABSENT, 0)
    if isinstance(values, types.Optional):
        return lambda values, out, capacity: (
            (_ABSENT, 0)
            if values is None
            else _copy_values(_remove_optional(values), out, capacity)
        )
    if isinstance(values, types.List | types.ListType | types.BaseTuple):
        return lambda values, out, capacity: _copy_values(np.asarray(values), out, capacity)
    is_real = isinstance(
        getattr(values, "dtype", None), types.Float | types.Integer | types.Boolean
    )
    if not (isinstance(values, types.Array) and is_real and values.ndim in (1, 2)):
        return lambda values, out, capacity: (_INVALID, 0)

    def copy(values, out, capacity):  # type: ignore[no-untyped-def]
        if values.size <= capacity:
            for i, value in enumerate(values.flat):
                out[i] = value
        return len(values) if values.ndim == 2 else _VECTOR, values.shape[-1]

    return copy
