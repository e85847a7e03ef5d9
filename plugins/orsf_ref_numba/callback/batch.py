"""Call a solver's function on each node of a batch, and validate the values that it returns."""

from numba.core import types

from orsf_ref.core.solver_checks import MAX_MAGNITUDE
from orsf_ref_numba.batching.lanes import count_nodes
from orsf_ref_numba.callback.context import Context, call_address, load_context
from orsf_ref_numba.callback.generator import reset_generator
from orsf_ref_numba.simd import i64x8
from orsf_ref_numba.simd.compiler import c_function, inline_llvm
from orsf_ref_numba.simd.f64x8 import WIDTH
from orsf_ref_numba.simd.i64x8 import Int64x8
from orsf_ref_numba.simd.memory import BytePtr, FloatPtr, IntPtr, add_offset
from orsf_ref_numba.survival.batch import Batch
from orsf_ref_numba.survival.solvers import Directions

_INTS, _FLOATS, _BYTES = map(types.CPointer, (types.int64, types.float64, types.uint8))


@inline_llvm
def call_solver(
    address: int,
    batch: Batch,
    k: Int64x8,
    drawn: IntPtr,
    keys: tuple[Int64x8, Int64x8],
    out: Directions,
) -> int:
    """Fill in `out`, given the context's `address`, and the nodes' and the solver's `keys`.

    Return the number of candidates. This is the only part that is compiled into the grower.
    """
    context, rows = load_context(address), batch.rows
    i64x8.store(context.lane_size, 0, batch.size)
    i64x8.store(context.lane_columns, 0, k)
    i64x8.store(context.lane_node_key, 0, keys[0])
    i64x8.store(context.lane_solver_key, 0, keys[1])
    return call_address(
        context.solve_batch,
        address,
        count_nodes(batch.shared),
        i64x8.reduce_max(k),
        drawn,
        rows.row,
        rows.event,
        rows.weight,
        out.beta,
        out.multiplier,
        out.wald,
    )


@c_function(*[types.int64] * 3, _INTS, types.CPointer(types.int32), _BYTES, *[_FLOATS] * 4)
def solve_batch(
    address: int,
    n_nodes: int,
    max_columns: int,
    drawn: IntPtr,
    row: IntPtr,
    event: BytePtr,
    weight: FloatPtr,
    beta: FloatPtr,
    multiplier: FloatPtr,
    wald: FloatPtr,
) -> int:
    """Do the work of `call_solver`. Lane l of vector i is element 8 i + l, or bit l of byte i."""
    context, n_candidates = load_context(address), 0
    if context.failure[0]:
        return 0
    for node in range(n_nodes):
        k, node_key = context.lane_columns[node], context.lane_node_key[node]
        if k == 0 or (node > 0 and node_key == context.lane_node_key[0]):  # An unused lane.
            continue
        n_rows, lanes = 0, range(node, node + WIDTH // n_nodes)
        for lane in lanes:
            _copy_lane(context, lane, n_rows, add_offset(drawn, lane), row, event, weight)
            n_rows += context.lane_size[lane]
        reset_generator(context.generator, context.lane_solver_key[node])
        count = call_address(context.call_function, address, n_rows, k)
        if not (0 < count <= context.max_candidates and _are_values_valid(context, count, k)):
            failure = n_rows, k, node_key, context.lane_solver_key[node], count
            for i in range(len(failure)):
                context.failure[i] = failure[i]
            return 0

        # Surplus candidates and columns of a node are 0.
        for i in range(n_candidates * max_columns * WIDTH, count * max_columns * WIDTH):
            beta[i] = 0.0
        n_candidates = max(n_candidates, count)
        for lane in lanes:
            for c in range(count):
                multiplier[c * WIDTH + lane] = context.multipliers[c]
                for j in range(k):
                    beta[(c * max_columns + j) * WIDTH + lane] = context.coefficients[c * k + j]
            for j in range(k):
                wald[j * WIDTH + lane] = context.wald[j]
    return n_candidates


@inline_llvm
def _copy_lane(
    context: Context,
    lane: int,
    start: int,
    drawn: IntPtr,
    row: IntPtr,
    event: BytePtr,
    weight: FloatPtr,
) -> None:
    """Copy the rows of `lane` to the function's arguments, from their row `start` on."""
    k = context.lane_columns[lane]
    for i in range(context.lane_size[lane]):
        source, target = row[i * WIDTH + lane], start + i
        x = add_offset(context.cohort_x, source * context.cohort_columns)
        for j in range(k):
            context.x[target * k + j] = x[drawn[j * WIDTH]]
        context.time[target] = context.cohort_time[source]
        context.event[target] = event[i] >> lane & 1
        context.weight[target] = weight[i * WIDTH + lane]
        if context.has_entry:
            context.entry[target] = context.cohort_entry[source]


@inline_llvm
def _are_values_valid(context: Context, n_candidates: int, k: int) -> bool:
    return (
        _are_in_range(context.coefficients, n_candidates * k, -MAX_MAGNITUDE)
        and _are_in_range(context.multipliers, n_candidates, 0.0)
        and _are_in_range(context.wald, k, 0.0)
    )


@inline_llvm
def _are_in_range(values: FloatPtr, size: int, minimum: float) -> bool:
    is_valid = True
    for i in range(size):
        is_valid &= (minimum <= values[i]) & (values[i] <= MAX_MAGNITUDE)
    return is_valid
