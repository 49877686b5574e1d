"""Kernel calls without per-call overhead.

Converting a kernel's arrays from Python objects takes longer than a belief update. `fuse_calls` converts them once,
and returns one call that runs a sequence of kernels on the converted arguments.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from goalward.numerics.jit import kernel
from goalward.support.types import Array

# A call frame is a row of 64-bit words: the trampoline's address, the kernel's address, and the arguments.
_FRAME_WORDS = 256
_WORD_BYTES = 8
_TRAMPOLINE_TYPE = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t])


class TypedKernel:
    """A kernel that is compiled for the arguments of its first call, and skips type dispatch from then on.

    Types are not checked again, so later arguments must have the same dtypes, dimensions and memory layout.
    """

    def __init__(self, function: Any) -> None:
        self._function = function
        self._argument_types: tuple[Any, ...] = ()
        self._entry_point: Callable[..., Any] | None = function if numba.config.DISABLE_JIT else None

    def __call__(self, *arguments: Any) -> Any:
        return self._get_entry_point(arguments)(*arguments)

    def bind(self, *arguments: Any) -> KernelCall:
        """Return a call of the kernel with these arguments. Their contents may change between calls."""
        call = KernelCall(self._get_entry_point(arguments), *arguments)
        call.typed_kernel = self
        return call

    def write_frame(self, frame: Array, arguments: tuple[Any, ...]) -> None:
        """Store a call with `arguments` in `frame`. The caller must keep the arguments alive."""
        compiled = self._function.overloads[self._argument_types]
        address = compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)
        signature = (numba.typeof(frame), types.intp, types.BaseTuple.from_types(self._argument_types))
        dispatcher: Any = _write_frame
        dispatcher.compile(signature)(frame, address, arguments)

    def _get_entry_point(self, arguments: tuple[Any, ...]) -> Callable[..., Any]:
        if self._entry_point is None:
            self._argument_types = tuple(map(numba.typeof, arguments))
            self._entry_point = self._function.compile(self._argument_types)
        return self._entry_point


class KernelCall(partial[None]):
    """A kernel that returns nothing, with its arguments."""

    typed_kernel: TypedKernel


def fuse_calls(calls: Sequence[Callable[[], None]]) -> Callable[[], None]:
    """Return one call that makes `calls` in order. It stays in native code if all of them are `KernelCall`s."""
    kernel_calls = [call for call in calls if isinstance(call, KernelCall)]
    # A native call cannot report an exception, which kernels raise only when bounds checks are on.
    if len(kernel_calls) < len(calls) or numba.config.DISABLE_JIT or numba.config.BOUNDSCHECK:
        return partial(run_calls, calls)
    frames = np.zeros((len(calls), _FRAME_WORDS), np.int64)
    for frame, call in zip(frames, kernel_calls, strict=True):
        call.typed_kernel.write_frame(frame, call.args)
    fused_call = _run_frames.bind(frames)
    vars(fused_call)["calls"] = kernel_calls  # keeps the arguments alive
    return fused_call


def run_calls(calls: Sequence[Callable[[], None]]) -> None:
    """Make `calls` in order."""
    for call in calls:
        call()


def _build_trampoline(context: Any, module: Any, frame_type: Any, tuple_type: Any) -> Any:
    """Emit a function of a frame's address, which loads the arguments and calls the kernel."""
    trampoline = ir.Function(module, _TRAMPOLINE_TYPE, module.get_unique_name("goalward_trampoline"))
    trampoline.linkage = "internal"
    builder = ir.IRBuilder(trampoline.append_basic_block())
    frame = builder.load(builder.bitcast(trampoline.args[0], frame_type.as_pointer()))
    kernel_type = context.call_conv.get_function_type(types.none, tuple_type.types)
    kernel_pointer = builder.inttoptr(builder.extract_value(frame, 1), kernel_type.as_pointer())
    arguments = cgutils.unpack_tuple(builder, builder.extract_value(frame, 2), len(tuple_type))
    context.call_conv.call_function(builder, kernel_pointer, types.none, tuple_type.types, arguments)
    builder.ret_void()
    return trampoline


@intrinsic
def _store_frame(_: Any, frame_array: Any, address: Any, tuple_type: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        trampoline_pointer_type = _TRAMPOLINE_TYPE.as_pointer()
        frame_type = ir.LiteralStructType([trampoline_pointer_type, cgutils.intp_t, context.get_value_type(tuple_type)])
        assert context.get_abi_sizeof(frame_type) <= _FRAME_WORDS * _WORD_BYTES
        trampoline = _build_trampoline(context, builder.module, frame_type, tuple_type)
        data = context.make_array(frame_array)(context, builder, values[0]).data
        frame = cgutils.make_anonymous_struct(builder, [trampoline, values[1], values[2]], frame_type)
        builder.store(frame, builder.bitcast(data, frame_type.as_pointer()))
        return context.get_dummy_value()

    return types.none(frame_array, address, tuple_type), generate


@intrinsic
def _call_frame(_: Any, frame_array: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(frame_array)(context, builder, values[0]).data
        trampoline = builder.inttoptr(builder.load(data), _TRAMPOLINE_TYPE.as_pointer())
        builder.call(trampoline, [builder.bitcast(data, cgutils.voidptr_t)])
        return context.get_dummy_value()

    return types.none(frame_array), generate


@kernel
def _write_frame(frame: Array, address: int, arguments: tuple[Any, ...]) -> None:
    _store_frame(frame, address, arguments)


@TypedKernel
@kernel
def _run_frames(frames: Array) -> None:
    for index in range(len(frames)):
        _call_frame(frames[index])
