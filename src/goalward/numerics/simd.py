"""A SIMD vector of eight float32 values, for use inside kernels.

Numba does not reliably vectorise loops of this length. LLVM lowers these operations to the instructions that the
processor supports. `+`, `-`, `*`, `/`, `min` and `max` apply to each lane, and broadcast a scalar operand. If either
operand of `min` or `max` is NaN, the result is the second operand.

Each `@intrinsic` receives the Numba types of its arguments, and returns a signature and an LLVM code generator.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from goalward.numerics.jit import inline_kernel
from goalward.support.types import Array

SIMD_WIDTH = 8
Float32x8 = Any
"""The annotation of a vector. The type exists only in compiled code."""

_LLVM_INT32 = ir.IntType(32)
_LLVM_FLOAT_VECTOR = ir.VectorType(ir.FloatType(), SIMD_WIDTH)
_LLVM_INT_VECTOR = ir.VectorType(_LLVM_INT32, SIMD_WIDTH)

_FLOAT32_BYTES = 4
_CACHE_LINE_BYTES = 64
_EXPONENT_BIAS = 127
_MANTISSA_BITS = 23

_SQRT_2 = 1.4142135
_LN_2 = 0.6931472
_LOG2_COEFFICIENTS = (2.8853901, 0.9617967, 0.5770780)  # 2 / (k ln 2) for k = 1, 3, 5
_ROUNDING_OFFSET = 1.5 * 2**_MANTISSA_BITS  # adding and subtracting it rounds a float32 to an integer


def allocate_aligned_zeros(shape: tuple[int, ...]) -> Array:
    """Return float32 zeros that start on a cache line, so that no SIMD vector spans two lines."""
    size = np.prod(shape)
    buffer = np.zeros(size + _CACHE_LINE_BYTES // _FLOAT32_BYTES, np.float32)
    start = -buffer.ctypes.data % _CACHE_LINE_BYTES // _FLOAT32_BYTES
    return buffer[start : start + size].reshape(shape)


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Float32x8")


_VECTOR_TYPE = _VectorType()


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _LLVM_FLOAT_VECTOR)


def _emit_broadcast(context: Any, builder: Any, numba_type: Any, value: Any) -> Any:
    """Return `value` as an LLVM vector. A scalar is cast to float32 and copied to every lane."""
    if numba_type == _VECTOR_TYPE:
        return value
    scalar = context.cast(builder, value, numba_type, types.float32)
    vector = builder.insert_element(_LLVM_FLOAT_VECTOR(ir.Undefined), scalar, _LLVM_INT32(0))
    return builder.shuffle_vector(vector, vector, _LLVM_INT_VECTOR(0))


def _create_code_generator(emit_operation: Callable[..., Any]) -> Callable[..., Any]:
    """Return a code generator that broadcasts its arguments and calls `emit_operation(builder, *vectors)`."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors = [
            _emit_broadcast(context, builder, numba_type, argument)
            for numba_type, argument in zip(signature.args, arguments, strict=True)
        ]
        return emit_operation(builder, *vectors)

    return generate_code


def _emit_vector_pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Return the address of `array[index]`, where these are the first two arguments, as a pointer to a vector."""
    array_type, index_types = signature.args[:2]
    array = context.make_array(array_type)(context, builder, arguments[0])
    index_values = cgutils.unpack_tuple(builder, arguments[1])
    indices = [
        context.cast(builder, value, index_type, types.intp)
        for value, index_type in zip(index_values, index_types, strict=True)
    ]
    pointer = cgutils.get_item_pointer(context, builder, array_type, array, indices)
    return builder.bitcast(pointer, _LLVM_FLOAT_VECTOR.as_pointer())


def _is_vector_addressable(array_type: Any, index_types: Any) -> bool:
    return array_type.dtype == types.float32 and array_type.layout == "C" and array_type.ndim == len(index_types)


@intrinsic
def load_vector(_typing_context: Any, array: Any, index: Any) -> Any:
    """Return the eight values from the tuple `index` onward in a C-contiguous float32 array. Bounds are unchecked."""
    if not _is_vector_addressable(array, index):
        return None

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = _emit_vector_pointer(context, builder, signature, arguments)
        return builder.load(pointer, align=_FLOAT32_BYTES)

    return _VECTOR_TYPE(array, index), generate_code


@intrinsic
def store_vector(_typing_context: Any, array: Any, index: Any, value: Any) -> Any:
    """Write a vector, or a broadcast scalar, to the eight elements that `load_vector(array, index)` reads."""
    if not _is_vector_addressable(array, index):
        return None

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = _emit_broadcast(context, builder, signature.args[2], arguments[2])
        pointer = _emit_vector_pointer(context, builder, signature, arguments)
        builder.store(vector, pointer, align=_FLOAT32_BYTES)
        return context.get_dummy_value()

    return types.none(array, index, value), generate_code


@intrinsic
def broadcast_scalar(_typing_context: Any, value: Any) -> Any:
    """Return a vector with `value` in every lane."""
    return _VECTOR_TYPE(value), _create_code_generator(lambda builder, vector: vector)


@intrinsic
def select_if_positive(_typing_context: Any, condition: Any, if_positive: Any, otherwise: Any) -> Any:
    """Return `if_positive` in the lanes where `condition` is greater than 0, and `otherwise` in the rest."""

    def emit_select(builder: Any, condition: Any, if_positive: Any, otherwise: Any) -> Any:
        is_positive = builder.fcmp_ordered(">", condition, _LLVM_FLOAT_VECTOR(0.0))
        return builder.select(is_positive, if_positive, otherwise)

    return _VECTOR_TYPE(condition, if_positive, otherwise), _create_code_generator(emit_select)


@intrinsic
def compute_exp2(_typing_context: Any, exponent: Any) -> Any:
    """Return `2 ** exponent`, for integer-valued exponents from -126 to 127."""

    def emit_exp2(builder: Any, exponent: Any) -> Any:
        biased_exponent = builder.add(builder.fptosi(exponent, _LLVM_INT_VECTOR), _LLVM_INT_VECTOR(_EXPONENT_BIAS))
        bits = builder.shl(biased_exponent, _LLVM_INT_VECTOR(_MANTISSA_BITS))
        return builder.bitcast(bits, _LLVM_FLOAT_VECTOR)

    return _VECTOR_TYPE(exponent), _create_code_generator(emit_exp2)


@intrinsic
def extract_exponent(_typing_context: Any, value: Any) -> Any:
    """Return `floor(log2(value))` for positive normal values, and -127 for 0."""

    def emit_exponent(builder: Any, value: Any) -> Any:
        bits = builder.bitcast(value, _LLVM_INT_VECTOR)
        biased_exponent = builder.lshr(bits, _LLVM_INT_VECTOR(_MANTISSA_BITS))
        exponent = builder.sub(biased_exponent, _LLVM_INT_VECTOR(_EXPONENT_BIAS))
        return builder.sitofp(exponent, _LLVM_FLOAT_VECTOR)

    return _VECTOR_TYPE(value), _create_code_generator(emit_exponent)


@intrinsic
def compute_sqrt(_typing_context: Any, value: Any) -> Any:
    """Return the square root of each lane."""

    def emit_sqrt(builder: Any, value: Any) -> Any:
        function_type = ir.FunctionType(_LLVM_FLOAT_VECTOR, [_LLVM_FLOAT_VECTOR])
        function = cgutils.get_or_insert_function(builder.module, function_type, f"llvm.sqrt.v{SIMD_WIDTH}f32")
        return builder.call(function, [value])

    return _VECTOR_TYPE(value), _create_code_generator(emit_sqrt)


def _emit_max(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", first, second), first, second)


def _emit_min(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", first, second), first, second)


def _define_reduction(emit_operation: Callable[..., Any]) -> Any:
    """Return an intrinsic that reduces a vector to a float32, in three butterfly stages of `emit_operation`."""

    def emit_reduction(builder: Any, vector: Any) -> Any:
        for stride in (4, 2, 1):
            partner_lanes = _LLVM_INT_VECTOR([lane ^ stride for lane in range(SIMD_WIDTH)])
            vector = emit_operation(builder, vector, builder.shuffle_vector(vector, vector, partner_lanes))
        return builder.extract_element(vector, _LLVM_INT32(0))

    @intrinsic
    def reduce_vector(_typing_context: Any, vector: Any) -> Any:
        return types.float32(vector), _create_code_generator(emit_reduction)

    return reduce_vector


reduce_sum = _define_reduction(ir.IRBuilder.fadd)
reduce_max = _define_reduction(_emit_max)


def _overload_binary_function(function: Callable[..., Any], emit_operation: Callable[..., Any]) -> None:
    """Make `function` apply `emit_operation` in kernels when either of its two arguments is a vector."""

    @intrinsic
    def apply_operation(_typing_context: Any, first: Any, second: Any) -> Any:
        return _VECTOR_TYPE(first, second), _create_code_generator(emit_operation)

    # Numba requires the same signature, annotations included, as that of the returned implementation.
    @overload(function, jit_options={"forceinline": True})
    def select_implementation(first, second):  # type: ignore[no-untyped-def]
        if _VECTOR_TYPE not in (first, second):
            return None
        return lambda first, second: apply_operation(first, second)


_overload_binary_function(operator.add, ir.IRBuilder.fadd)
_overload_binary_function(operator.iadd, ir.IRBuilder.fadd)
_overload_binary_function(operator.sub, ir.IRBuilder.fsub)
_overload_binary_function(operator.mul, ir.IRBuilder.fmul)
_overload_binary_function(operator.truediv, ir.IRBuilder.fdiv)
_overload_binary_function(max, _emit_max)
_overload_binary_function(min, _emit_min)


@inline_kernel
def compute_power(base: Float32x8, exponent: float) -> Float32x8:
    """Return `2 ** (exponent * log2(base))` to about five digits. The base and the result must be positive and normal.

    With base = m * 2**k and m in [1/sqrt(2), sqrt(2)), log2(base) = k + 2 * artanh((m - 1) / (m + 1)) / ln(2).
    Both artanh and the exponential are evaluated as Taylor series of degree 5.
    """
    base_exponent = extract_exponent(base * _SQRT_2)
    mantissa = base * compute_exp2(0 - base_exponent)
    ratio = (mantissa - 1) / (mantissa + 1)
    squared_ratio = ratio * ratio
    linear, cubic, quintic = _LOG2_COEFFICIENTS
    log2_mantissa = ratio * (linear + squared_ratio * (cubic + squared_ratio * quintic))
    log2_result = (base_exponent + log2_mantissa) * exponent

    result_exponent = (log2_result + _ROUNDING_OFFSET) - _ROUNDING_OFFSET
    x = (log2_result - result_exponent) * _LN_2
    exp_x = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120)))))
    return compute_exp2(result_exponent) * exp_x
