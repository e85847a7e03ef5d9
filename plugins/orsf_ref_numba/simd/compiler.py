"""The decorators that compile functions with Numba."""

import hashlib
import pickle
from collections.abc import Callable
from typing import Any, Concatenate

import numba
from numba.core import caching, cgutils, compiler, serialize, types
from numba.extending import intrinsic, overload, register_jitable

from orsf_ref_numba import cache
from orsf_ref_numba.simd.pipeline import KernelCompiler

if numba.config.DISABLE_JIT:
    raise ImportError("NUMBA_DISABLE_JIT is set, and vector instructions cannot be interpreted")

_OPTIONS = {
    "error_model": "numpy",
    "fastmath": {"contract"},
    "_nrt": False,
    "pipeline_class": KernelCompiler,
}
"""No checks for division by zero; fused multiply-adds; no reference counts; and `pipeline`."""

_inlined: set[Callable[..., Any]] = set()
"""The functions that `inline_llvm` has decorated."""


def inline_llvm[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Make a function callable from compiled code, where it is inlined."""
    _inlined.add(function)
    return register_jitable(forceinline=True, no_cfunc_wrapper=True, **_OPTIONS)(function)


def jit_function[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Make a function callable from compiled code."""
    return register_jitable(no_cfunc_wrapper=True, **_OPTIONS)(function)


@inline_llvm
def _do_nothing(*arguments: Any) -> None:
    pass


def specialize[**P, R](
    field: str, default: Callable[..., Any] = _do_nothing
) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Make a `jit_function` that `default` replaces if its first argument's `field` is None.

    The first argument is a named tuple. Its type selects the function, and only that is compiled.
    """

    def register(function: Callable[P, R]) -> Callable[P, R]:
        def register_case(implementation: Callable[..., Any], is_none: bool) -> None:
            def select(first: Any, *_: Any) -> Any:
                field_type = first[first.fields.index(field)]
                return implementation if (field_type == types.none) == is_none else None

            options = {"forceinline": implementation in _inlined, "no_cfunc_wrapper": True}
            overload(function, jit_options=options | _OPTIONS, strict=False)(select)

        register_case(default, is_none=True)
        register_case(function, is_none=False)
        return function

    return register


def entry_point[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Make a function callable from Python: compiled on first use, cached, and without the GIL.

    `orsf_ref_numba.operations` must call it, so that it is compiled before a job starts.
    """
    dispatcher = numba.njit(nogil=True, no_cfunc_wrapper=True, **_OPTIONS)(function)
    dispatcher._cache = _FunctionCache(function.__name__.strip("_"))
    return dispatcher


def c_function[**P, R](*argument_types: Any) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Make an `entry_point` with a C signature, which is called at `get_c_address`."""

    def define(function: Callable[P, R]) -> Callable[P, R]:
        dispatcher: Any = entry_point(function)
        dispatcher.targetoptions["no_cfunc_wrapper"] = False
        dispatcher.argument_types = argument_types
        return dispatcher

    return define


def get_c_address(function: Any) -> int:
    """Load or compile a `c_function`, and return its address."""
    function.compile(function.argument_types)
    result = function.overloads[function.argument_types]
    return result.library.get_pointer_to_function(result.fndesc.llvm_cfunc_wrapper_name)


def primitive[**P, R](
    result: Any,
) -> Callable[[Callable[Concatenate[Any, P], R]], Callable[P, R]]:
    """Define an operation by the LLVM instructions that it emits.

    The decorated function takes an instruction builder, then its arguments as LLVM values, with
    integers widened to 64 bits. `result` is the Numba type that it returns, or a function from the
    arguments' types to that type.
    """

    def define_intrinsic(emit: Callable[Concatenate[Any, P], R]) -> Callable[P, R]:
        def infer_signature(_: Any, *argument_types: Any) -> Any:
            widened = [types.int64 if isinstance(t, types.Integer) else t for t in argument_types]
            return_type = result if isinstance(result, types.Type) else result(*argument_types)

            def generate_code(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
                values = cgutils.unpack_tuple(builder, arguments[0])
                casts = zip(values, argument_types, widened, strict=True)
                value = emit(builder, *(context.cast(builder, *cast) for cast in casts))  # type: ignore[call-arg]
                return context.get_dummy_value() if value is None else value

            return return_type(types.StarArgTuple.from_types(argument_types)), generate_code

        infer_signature.__name__, infer_signature.__doc__ = emit.__name__, emit.__doc__
        return intrinsic(infer_signature)

    return define_intrinsic


class _FunctionCache(caching.NullCache):  # type: ignore[misc]
    """Connects one entry point to `orsf_ref_numba.cache`."""

    def __init__(self, name: str) -> None:
        self._name = name

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Return the cached result of compiling `signature`, or None to compile it."""
        if data := cache.read_entry(self._compute_key(signature, context.codegen())):
            context.refresh()
            return compiler.CompileResult._rebuild(context, *pickle.loads(data))
        if cache.MODE.get() == "load":
            raise cache.CacheMissError(self._name)
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        """Store the result of compiling `signature`."""
        if result.library.has_dynamic_globals:
            raise TypeError(f"{self._name} refers to an address that is valid in one process only")
        key = self._compute_key(signature, result.codegen)
        cache.write_entry(key, serialize.dumps(result._reduce()))

    def _compute_key(self, signature: Any, codegen: Any) -> str:
        """Return a name for the argument types, Numba's version and the processor's features."""
        target = repr([*map(str, signature), numba.__version__, codegen.magic_tuple()])
        return f"{self._name}-{hashlib.sha256(target.encode()).hexdigest()[:16]}"
