"""LLVM's vector types, their Numba types, and the instructions that several primitives emit."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.registry import cpu_target
from numba.extending import lower_builtin, models, register_model, type_callable

WIDTH = 8

ROUNDING_OFFSET = 1.5 * 2.0**52
"""The sum of this and a small integer is a float whose lowest bits are that integer."""

_FEATURES = cpu_target.target_context.codegen().magic_tuple()[2].split(",")
HAS_AVX2, HAS_AVX512 = "+avx2" in _FEATURES, "+avx512f" in _FEATURES

I8, I32, I64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)
V8F64, V8I1 = ir.VectorType(ir.DoubleType(), WIDTH), ir.VectorType(ir.IntType(1), WIDTH)
V8I64, V8I32 = ir.VectorType(I64, WIDTH), ir.VectorType(I32, WIDTH)


class _VectorType(types.Type):  # type: ignore[misc]
    pass


_LLVM_TYPES = {
    "Float64x8": V8F64,
    "Int64x8": V8I64,
    "Int32x8": V8I32,
    "Mask": V8I1 if HAS_AVX512 else V8I64,
    "NarrowMask": V8I1,
}
FLOAT64X8, INT64X8, INT32X8, MASK, NARROW_MASK = map(_VectorType, _LLVM_TYPES)
register_model(_VectorType)(
    lambda manager, vector: models.PrimitiveModel(manager, vector, _LLVM_TYPES[vector.name])
)


def broadcast(builder: Any, value: Any, width: int = WIDTH) -> Any:
    """Copy a scalar `value` to `width` lanes. Return a vector `value` unchanged."""
    if isinstance(value.type, ir.VectorType):
        return value
    vector = builder.insert_element(ir.VectorType(value.type, width)(ir.Undefined), value, I32(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(I32, width)(None))


def allocate_vectors(builder: Any, llvm_type: Any) -> Any:
    """Return a pointer to eight zero vectors of `llvm_type` on the stack."""
    memory = cgutils.alloca_once(builder, ir.ArrayType(llvm_type, WIDTH), zfill=True)
    return builder.bitcast(memory, llvm_type.as_pointer())


def select_extreme(builder: Any, comparison: str, a: Any, b: Any) -> Any:
    """Select `a` in the lanes where `comparison` holds, and otherwise `b`."""
    is_integer = isinstance(a.type.element, ir.IntType)
    compare = builder.icmp_signed if is_integer else builder.fcmp_ordered
    return builder.select(compare(comparison, a, b), a, b)


def get_address(builder: Any, pointer: Any, index: Any, llvm_type: Any) -> Any:
    """Return the address of pointer[index], cast to a pointer to `llvm_type`."""
    return builder.bitcast(builder.gep(pointer, [index]), llvm_type.as_pointer())


def load_scalars(builder: Any, pointer: Any) -> list[Any]:
    """Load pointer[:8] one by one, as unsigned 64-bit integers."""
    values = (builder.load(builder.gep(pointer, [I64(i)])) for i in range(WIDTH))
    return [builder.zext(value, I64) for value in values]


def gather_indices(builder: Any, pointer: Any, indices: Iterable[Any], llvm_type: Any) -> Any:
    """Load pointer[indices[i]] into lane i of a vector of `llvm_type`."""
    return gather_addresses(builder, (builder.gep(pointer, [i]) for i in indices), llvm_type)


def gather_addresses(builder: Any, addresses: Iterable[Any], llvm_type: Any) -> Any:
    """Load each lane of a vector of `llvm_type` from its own address."""
    values = llvm_type(ir.Undefined)
    for i, address in enumerate(addresses):
        values = builder.insert_element(values, builder.load(address), I32(i))
    return values


def call_intrinsic(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    """Call one of LLVM's intrinsics."""
    llvm_type = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, llvm_type, name), arguments)


def emit_popcount(builder: Any, booleans: Any) -> Any:
    """Count the true lanes of `booleans`."""
    bits = builder.bitcast(booleans, ir.IntType(booleans.type.count))
    return builder.ctpop(builder.zext(bits, I64))


def convert_to_floats(builder: Any, integers: Any) -> Any:
    """Convert `integers` of magnitude below 2^51. Only AVX-512 has an instruction for that."""
    if HAS_AVX512:
        return builder.sitofp(integers, V8F64)
    offset = V8F64(ROUNDING_OFFSET)
    shifted = builder.add(integers, builder.bitcast(offset, V8I64))
    return builder.fsub(builder.bitcast(shifted, V8F64), offset)


def shuffle(builder: Any, a: Any, b: Any, order: Sequence[int]) -> Any:
    """Select the lanes `order` from the concatenation of `a` and `b`."""
    return builder.shuffle_vector(a, b, ir.VectorType(I32, len(order))(list(order)))


def unpack(builder: Any, value: Any) -> list[Any]:
    """Return the lanes of `value`."""
    return [builder.extract_element(value, I32(i)) for i in range(WIDTH)]


def transpose(builder: Any, rows: list[Any]) -> list[Any]:
    """Transpose eight vectors, by swapping the off-diagonal blocks of size 4, then 2, then 1."""
    for size in 4, 2, 1:
        upper = [WIDTH + j - size if j & size else j for j in range(WIDTH)]
        lower = [WIDTH + j if j & size else j + size for j in range(WIDTH)]
        rows = [
            shuffle(builder, rows[i & ~size], rows[i | size], lower if i & size else upper)
            for i in range(WIDTH)
        ]
    return rows


def concatenate(builder: Any, parts: Sequence[Any]) -> Any:
    """Concatenate two or four vectors."""
    if len(parts) == 4:
        parts = concatenate(builder, parts[:2]), concatenate(builder, parts[2:])
    return shuffle(builder, parts[0], parts[1], range(2 * parts[0].type.count))


def load_from_table(builder: Any, name: str, constants: Sequence[Any], index: Any) -> Any:
    """Return constants[index], for an unsigned `index`. The module stores them once, as `name`."""
    array = ir.ArrayType(constants[0].type, len(constants))(constants)
    table = builder.module.globals.get(name) or cgutils.global_constant(builder, name, array)
    return builder.load(builder.gep(table, [I64(0), builder.zext(index, I64)]))


def make_operator_definer(
    operand: Any,
    element: Any,
    mask: Any = NARROW_MASK,
    convert_booleans: Callable[[Any, Any], Any] = lambda _, booleans: booleans,
) -> Callable[..., None]:
    """Return a function that defines binary operators on the vector type `operand`.

    It takes the operators, a method of the instruction builder, and for a comparison its symbol. A
    scalar on either side is cast to `element`, and broadcast. A comparison returns the type `mask`.
    """

    def define(operations: list[Any], method: str, *comparison: str) -> None:
        def infer_type(a: Any, b: Any) -> Any:
            is_valid = all(t in (operand, element) or isinstance(t, types.Integer) for t in (a, b))
            return (mask if comparison else operand) if is_valid and operand in (a, b) else None

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            vectors = (
                a if t == operand else broadcast(builder, context.cast(builder, a, t, element))
                for a, t in zip(arguments, signature.args, strict=True)
            )
            result = getattr(builder, method)(*comparison, *vectors)
            return convert_booleans(builder, result) if comparison else result

        for operation in operations:
            type_callable(operation)(lambda _: infer_type)
            for pair in (operand, operand), (operand, types.Number), (types.Number, operand):
                lower_builtin(operation, *pair)(generate)

    return define
