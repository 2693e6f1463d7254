"""Compile the kernel to machine code with numba-cuda. No device or driver is needed."""

import re
from types import SimpleNamespace
from typing import Any

from cuda.bindings import nvjitlink
from llvmlite import ir
from numba import cuda, types
from numba.cuda.extending import intrinsic

from seqclust.align.cuda.arithmetic import Arithmetic
from seqclust.align.cuda.kernel import ENTRY_NAME, PARAMETER_TYPES, Geometry, build_kernel

_INT32 = ir.IntType(32)


def _define_operation(ptx: str) -> Any:
    """Return a device function of the uint32 operands $1, $2... whose result is $0."""
    operand_count = max(map(int, re.findall(r"\$(\d)", ptx)))
    signature = types.uint32(*[types.uint32] * operand_count)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        function_type = ir.FunctionType(_INT32, [_INT32] * operand_count)
        return builder.call(ir.InlineAsm(function_type, ptx, "=r" + ",r" * operand_count), arguments)

    if operand_count == 2:
        return intrinsic(lambda typing_context, a, b: (signature, generate))
    return intrinsic(lambda typing_context, a, b, c: (signature, generate))


def _define_atomic(operation: str) -> Any:
    """Return a device function that updates ``pointer[index]`` with a value and returns the previous value."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer, index, value = arguments
        return builder.atomic_rmw(operation, builder.gep(pointer, [index]), value, "monotonic")

    return intrinsic(
        lambda typing_context, pointer, index, value: (types.int32(pointer, types.int64, types.int32), generate)
    )


@intrinsic
def _advance(typing_context: Any, pointer: Any, offset: Any) -> Any:
    """Return `pointer` advanced by `offset` items."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.gep(arguments[0], [arguments[1]], inbounds=True)

    return pointer(pointer, types.int64), generate


@intrinsic
def _load_vector(typing_context: Any, array: Any, base: Any, offset: Any) -> Any:
    """Load 4 items from ``array[base + offset]`` in one instruction. The address must be a multiple of 16."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        pointer = builder.gep(builder.gep(data, [arguments[1]], inbounds=True), [arguments[2]], inbounds=True)
        vector = builder.load(builder.bitcast(pointer, ir.VectorType(_INT32, 4).as_pointer()), align=16)
        items = [builder.extract_element(vector, _INT32(index)) for index in range(4)]
        return context.make_tuple(builder, signature.return_type, items)

    return types.UniTuple(types.uint32, 4)(array, types.int32, types.int32), generate


@intrinsic
def _shuffle_up(typing_context: Any, value: Any) -> Any:
    """Return the `value` of the previous thread of the warp. The first thread receives its own `value`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        ptx = "shfl.sync.up.b32 $0, $1, 1, 0, 0xffffffff;"
        instruction = ir.InlineAsm(ir.FunctionType(_INT32, [_INT32]), ptx, "=r,r", side_effect=True)
        return builder.call(instruction, arguments, attrs=("convergent",))

    return types.uint32(types.uint32), generate


_PRIMITIVES = SimpleNamespace(
    cuda=cuda,
    int32=types.int32,
    uint32=types.uint32,
    uint64=types.uint64,
    advance=_advance,
    load_vector=_load_vector,
    shuffle_up=_shuffle_up,
    atomic_add=_define_atomic("add"),
    atomic_max=_define_atomic("max"),
    define_operation=_define_operation,
)


def compile_kernel(arithmetic: Arithmetic, geometry: Geometry, capability: tuple[int, int]) -> bytes:
    """Return a cubin with the kernel as `ENTRY_NAME`. Unlike PTX, it loads on drivers older than the compiler."""
    signature = tuple(
        types.CPointer(getattr(types, name[:-1])) if name.endswith("*") else getattr(types, name)
        for name in PARAMETER_TYPES
    )
    ptx, _ = cuda.compile_ptx(
        build_kernel(_PRIMITIVES, arithmetic, geometry),
        types.void(*signature),
        cc=capability,
        launch_bounds=(geometry.block_size, geometry.blocks_per_processor),
    )
    (mangled_name,) = re.findall(r"\.entry (\w+)", ptx)
    source = ptx.replace(mangled_name, ENTRY_NAME).encode()
    linker = nvjitlink.create(1, ["-arch=sm_{}{}".format(*capability)])
    try:
        nvjitlink.add_data(linker, nvjitlink.InputType.PTX, source, len(source), "kernel.ptx")
        nvjitlink.complete(linker)
        cubin = bytearray(nvjitlink.get_linked_cubin_size(linker))
        nvjitlink.get_linked_cubin(linker, cubin)
    finally:
        nvjitlink.destroy(linker)
    return bytes(cubin)
