"""Numba's compiler pipeline, with two changes.

Loops of unknown length stay rolled. LLVM would unroll them eightfold, with a second loop for the
remainder. This backend's loops are short, so unrolling adds branches that the processor cannot
predict. It also doubles compile time.

A function that only compiled code calls is optimized and translated to machine code once, as part
of its entry point. Numba would also do both for that function, and for each of its callers.
"""

from functools import cached_property
from typing import Any

from llvmlite import ir
from numba.core import analysis, codegen, compiler, compiler_machinery, lowering, typed_passes


class _LoopHintLowering(lowering.Lower):  # type: ignore[misc]
    @cached_property
    def _latches(self) -> list[Any]:
        """The blocks that jump back to a loop's start."""
        graph = analysis.compute_cfg_from_blocks(self.blocks)
        return [
            self.blocks[label]
            for loop in graph.loops().values()
            for label, _ in graph.predecessors(loop.header)
            if label in loop.body
        ]

    def lower_block(self, block: Any) -> None:
        super().lower_block(block)
        if any(block is latch for latch in self._latches):
            hints = [
                self.module.add_metadata(["llvm.loop.unroll.runtime.disable"]),
                self.module.add_metadata(["llvm.loop.interleave.count", ir.IntType(32)(1)]),
            ]
            loop = self.module.add_metadata([self.builder.block.name, *hints])
            loop.operands = loop, *hints  # LLVM requires a loop's metadata to refer to itself.
            self.builder.block.terminator.set_metadata("llvm.loop", loop)


class _EntryLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    """The code of an entry point."""

    def _optimize_final_module(self) -> None:
        """Skip Numba's preliminary passes, which serve only to remove reference counts."""
        manager, builder = self._codegen._module_pass_manager()
        manager.run(self._final_module, builder)


class _LinkedLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    """The code of a function that is only linked into others."""

    def _optimize_functions(self, module: Any) -> None:
        """Leave optimization to the entry point."""
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        """Leave optimization to the entry point."""

    def _finalize_final_module(self) -> None:
        """Keep a copy of the functions for linking, and emit no machine code for them."""
        self._finalized = True
        self._get_module_for_linking()
        for function in self.get_defined_functions():
            function.linkage = "available_externally"
        super()._finalize_final_module()


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _LoweringPass(typed_passes.NativeLowering):  # type: ignore[misc]
    _name = "orsf_ref_lowering"
    lowering_class = _LoopHintLowering

    def run_pass(self, state: Any) -> Any:
        library = _LinkedLibrary if state.flags.no_cpython_wrapper else _EntryLibrary
        state.library = library(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        return super().run_pass(state)


class KernelCompiler(compiler.Compiler):  # type: ignore[misc]
    """Numba's own pipeline, with `_LoweringPass`."""

    def define_pipelines(self) -> list[Any]:
        """Replace the pass that emits LLVM IR."""
        (manager,) = super().define_pipelines()
        manager.passes = [
            (_LoweringPass if step is typed_passes.NativeLowering else step, description)
            for step, description in manager.passes
        ]
        return [manager]
