"""The Numba vector type, the vector width, and helpers that emit LLVM IR for vector operations."""

import os
from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.core.extending import intrinsic, models, register_model

from seqclust.errors import require_choice

# The features of Numba's compilation target, which its settings can restrict to a subset of the CPU's.
CPU_FEATURES = set((get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES).split(","))
NATIVE_BYTES = 64 if "+avx512bw" in CPU_FEATURES else 32 if "+avx2" in CPU_FEATURES else 16
_requested_vector_bytes = os.environ.get("SEQCLUST_VECTOR_BYTES", str(NATIVE_BYTES))
require_choice("SEQCLUST_VECTOR_BYTES", _requested_vector_bytes, ("16", "32", "64"))
VECTOR_BYTES = int(_requested_vector_bytes)
IS_ARM = llvm.get_process_triple().startswith(("aarch64", "arm64"))
REGISTER_COUNT = 32 if VECTOR_BYTES == 64 or IS_ARM else 16

INT32 = ir.IntType(32)


class VectorType(types.Type):
    """The Numba type of a vector of `VECTOR_BYTES` bytes, with `lane_count` lanes of `lane_type`."""

    def __init__(self, lane_type: Any) -> None:
        self.lane_type = lane_type
        self.lane_count = VECTOR_BYTES * 8 // lane_type.bitwidth
        self.is_float = isinstance(lane_type, types.Float)
        super().__init__(name=f"{lane_type}x{self.lane_count}")

    @property
    def llvm(self) -> Any:
        floats = {32: ir.FloatType(), 64: ir.DoubleType()}
        return ir.VectorType(
            floats[self.lane_type.bitwidth] if self.is_float else ir.IntType(self.lane_type.bitwidth), self.lane_count
        )


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: VectorType) -> None:
        super().__init__(manager, vector, vector.llvm)


def define_intrinsic(
    signature: Callable[..., Any], prefer_literal: bool = False
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Return a decorator that makes an intrinsic of ``emit(context, builder, argument_types, *values)``.

    `signature` maps the argument types to the return type.
    """

    def decorate(emit: Callable[..., Any]) -> Callable[..., Any]:
        def infer_signature(_: Any, *arguments: Any) -> Any:
            def generate_code(context: Any, builder: Any, __: Any, packed_arguments: Any) -> Any:
                return emit(context, builder, arguments, *cgutils.unpack_tuple(builder, packed_arguments[0]))

            return signature(*arguments)(types.StarArgTuple(arguments)), generate_code

        infer_signature.__name__, infer_signature.__doc__, infer_signature.__module__ = (
            emit.__name__,
            emit.__doc__,
            emit.__module__,
        )
        return intrinsic(prefer_literal=prefer_literal)(infer_signature)

    return decorate


def get_first_type(first: Any, *_: Any) -> Any:
    return first


def get_vector_type(array: Any, *_: Any) -> Any:
    return VectorType(array.dtype)


def emit_call(builder: Any, name: str, return_type: Any, *values: Any) -> Any:
    signature = ir.FunctionType(return_type, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


def format_type_suffix(vector: Any) -> str:
    return f"v{vector.count}{vector.element.intrinsic_name}"


def emit_lanewise(builder: Any, name: str, a: Any, b: Any) -> Any:
    return emit_call(builder, f"llvm.{name}.{format_type_suffix(a.type)}", a.type, a, b)


def emit_shuffle(builder: Any, a: Any, b: Any, lane_indices: Any) -> Any:
    return builder.shuffle_vector(a, b, ir.VectorType(INT32, len(lane_indices))(list(lane_indices)))


def emit_address(context: Any, builder: Any, argument_types: Any, array: Any, offset: Any, vector: Any) -> Any:
    """Emit a pointer of type `vector` to ``array[offset]``, with bounds checks if Numba enables them."""
    fields = context.make_array(argument_types[0])(context, builder, array)
    offset = context.cast(builder, offset, argument_types[1], types.intp)
    if context.enable_boundscheck:
        for index in (offset, builder.add(offset, offset.type(vector.count - 1))):
            cgutils.do_boundscheck(context, builder, index, fields.nitems)
    return builder.bitcast(builder.gep(fields.data, [offset]), vector.as_pointer())


def emit_load(context: Any, builder: Any, argument_types: Any, array: Any, offset: Any, vector: Any) -> Any:
    return builder.load(emit_address(context, builder, argument_types, array, offset, vector), align=1, typ=vector)
