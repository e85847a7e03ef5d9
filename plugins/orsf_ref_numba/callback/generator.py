"""The stream of `numpy.random.PCG64(key)`, in compiled code.

NumPy guarantees that this stream never changes. A state is seeded at its first draw, so a solver
that draws nothing pays nothing.
"""

from typing import Any

from llvmlite import ir
from numba.core import types

from orsf_ref_numba.simd.compiler import c_function, inline_llvm, jit_function, primitive
from orsf_ref_numba.simd.memory import IntPtr, add_offset
from orsf_ref_numba.simd.vectors import I64, call_intrinsic

STATE, INCREMENT, POOL, KEY, IS_SEEDED, SPARE_WORD, STATE_SIZE = 0, 2, 4, 8, 9, 10, 11
"""Indices into a generator's memory. The first two are 128-bit numbers, with the low word first.
The spare word is the unused half of the last draw, or -1."""

_MULTIPLIER = 0x2360ED051FC65DA44385DF649FCCF645
_POOL_SIZE, _WORD_MASK = 4, 2**32 - 1
_I128, _STATE_TYPE = ir.IntType(128), types.CPointer(types.int64)


@inline_llvm
def reset_generator(state: IntPtr, key: int) -> None:
    """Start the stream of `key`."""
    state[KEY], state[IS_SEEDED], state[SPARE_WORD] = key, 0, -1


@c_function(_STATE_TYPE)
def next_uint64(state: IntPtr) -> int:
    """Return the next 64 bits."""
    return _draw_bits(state)


@c_function(_STATE_TYPE)
def next_uint32(state: IntPtr) -> Any:
    """Return the low half of the next 64 bits, and at the following call their high half."""
    word, state[SPARE_WORD] = state[SPARE_WORD], -1
    if word < 0:
        word = _draw_bits(state)
        state[SPARE_WORD] = word >> 32 & _WORD_MASK
    return types.uint32(word)


@c_function(_STATE_TYPE)
def next_double(state: IntPtr) -> float:
    """Return the top 53 of the next 64 bits, divided by 2^53."""
    return (_draw_bits(state) >> 11 & 2**53 - 1) * 2.0**-53


@jit_function
def _draw_bits(state: IntPtr) -> int:
    if not state[IS_SEEDED]:
        _hash_key(state)
        _start_stream(state)
        _advance_state(state)
        state[IS_SEEDED] = 1
    return _advance_state(state)


@inline_llvm
def _hash_key(state: IntPtr) -> None:
    """Set the state and the increment to `SeedSequence(key).generate_state(4, uint64)`."""
    pool, constant = add_offset(state, POOL), 0x43B0D7E5
    for i in range(_POOL_SIZE):
        word = state[KEY] >> 32 * i & _WORD_MASK if i < 2 else 0
        pool[i], constant = _hash_word(word, constant, 0x931E8875)
    for source in range(_POOL_SIZE):
        for target in range(_POOL_SIZE):
            if source != target:
                word, constant = _hash_word(pool[source], constant, 0x931E8875)
                word = (0xCA01F9DD * pool[target] & _WORD_MASK) - (0x4973F715 * word & _WORD_MASK)
                pool[target] = (word ^ (word & _WORD_MASK) >> 16) & _WORD_MASK
    constant = 0x8B51F9DD
    for i in range(4):
        low, constant = _hash_word(pool[2 * i & 3], constant, 0x58F38DED)
        high, constant = _hash_word(pool[2 * i + 1 & 3], constant, 0x58F38DED)
        state[i ^ 1] = high << 32 | low  # PCG64 reads the high word first.


@inline_llvm
def _hash_word(word: int, constant: int, multiplier: int) -> tuple[int, int]:
    """Return the hash of a 32-bit `word`, and the next `constant`."""
    next_constant = constant * multiplier & _WORD_MASK
    word = (word ^ constant) * next_constant & _WORD_MASK
    return word ^ word >> 16, next_constant


@primitive(types.none)
def _start_stream(builder: Any, state: IntPtr) -> None:
    """Set increment = 2 increment + 1, and add it to the state."""
    addresses, (value, increment) = _load_state(builder, state)
    increment = builder.or_(builder.shl(increment, _I128(1)), _I128(1))
    builder.store(builder.add(value, increment), addresses[0], align=8)
    builder.store(increment, addresses[1], align=8)


@primitive(types.int64)
def _advance_state(builder: Any, state: IntPtr) -> int:
    """Take one congruential step. Return high ^ low of the state, rotated by its top 6 bits."""
    addresses, (value, increment) = _load_state(builder, state)
    value = builder.add(builder.mul(value, _I128(_MULTIPLIER)), increment)
    builder.store(value, addresses[0], align=8)
    low, high, rotation = (builder.trunc(builder.lshr(value, _I128(n)), I64) for n in (0, 64, 122))
    bits = builder.xor(high, low)
    return call_intrinsic(builder, "llvm.fshr.i64", I64, bits, bits, rotation)


def _load_state(builder: Any, state: IntPtr) -> tuple[list[Any], list[Any]]:
    """Return the addresses and the values of the state and the increment."""
    pointers = (builder.gep(state, [I64(index)]) for index in (STATE, INCREMENT))
    addresses = [builder.bitcast(pointer, _I128.as_pointer()) for pointer in pointers]
    return addresses, [builder.load(address, align=8, typ=_I128) for address in addresses]
