"""A fake ``cuda.bindings.driver`` that runs the kernel's Python source, with one Python thread per CUDA thread.

Device memory is host memory, filled with a nonzero pattern. Every access is checked against its arena.
"""

import ctypes
import enum
import functools
import pickle
import queue
import re
import struct
import threading
from types import SimpleNamespace

import numpy as np

from seqclust.align.cuda.kernel import PARAMETER_TYPES, WARP_SIZE, build_kernel

Status = enum.IntEnum("Status", {"CUDA_SUCCESS": 0, "CUDA_ERROR_OUT_OF_MEMORY": 2, "CUDA_ERROR_NO_DEVICE": 100})
SUCCESS = Status.CUDA_SUCCESS
_FORMATS = {"uint8": "B", "int32": "i", "uint32": "I", "uint64": "Q"}
_LANE_FORMATS = {"s16x2": struct.Struct("<2h"), "f16x2": struct.Struct("<2e"), "s32": struct.Struct("<i")}
_UNINITIALIZED = 0x5A


def convert_to_int32(value):
    return (int(value) + 2**31) % 2**32 - 2**31


def execute_instruction(opcode, operands):
    name, *_, lane_type = opcode.removesuffix(".relu").split(".")
    if name == "mov":
        return operands[0]
    layout = _LANE_FORMATS[lane_type]
    lanes = zip(*(layout.unpack(operand.to_bytes(4, "little")) for operand in operands), strict=True)
    results = [{"add": sum, "max": max, "fma": lambda v: v[0] * v[1] + v[2]}[name](lane) for lane in lanes]
    if lane_type != "f16x2":
        half_range = 1 << 32 // len(results) - 1
        results = [(result + half_range) % (2 * half_range) - half_range for result in results]
    elif not all(abs(result) <= 65504 for result in results):
        results = [result if abs(result) <= 65504 else result * float("inf") for result in results]
    return int.from_bytes(layout.pack(*(max(0, r) if ".relu" in opcode else r for r in results)), "little")


@functools.cache
def interpret_ptx(ptx):
    """Return a function that executes the PTX text of an arithmetic operation."""
    statements = [re.split(r"[ ,]+", text.strip()) for text in ptx.strip("{}").split(";")[:-1] if ".reg" not in text]

    @functools.lru_cache(1 << 18)
    def execute(*arguments):
        registers = {f"${index}": value for index, value in enumerate(arguments, 1)}
        for opcode, destination, *sources in statements:
            operands = [registers[name] if name in registers else int(name, 0) for name in sources]
            registers[destination] = execute_instruction(opcode, operands)
        return registers["$0"]

    return execute


class Pointer:
    def __init__(self, memory, offset):
        self.memory, self.offset = memory, offset

    def __getitem__(self, index):
        assert self.offset + index >= 0
        return self.memory[self.offset + index]

    def __setitem__(self, index, value):
        assert self.offset + index >= 0
        self.memory[self.offset + index] = value


def run_block(arithmetic, geometry, block_index, arguments, atomic_lock):
    barrier, shared_arrays, errors = threading.Barrier(geometry.block_size), {}, []
    channels = [queue.SimpleQueue() for _ in range(geometry.block_size + 1)]

    def update_atomically(combine, pointer, index, value):
        with atomic_lock:
            previous = pointer[index]
            pointer[index] = combine(previous, value)
        return previous

    def load_vector(array, base, offset):
        assert (base + offset) % 4 == 0
        return [array[base + offset + index] for index in range(4)]

    def run_thread(thread_index):
        def shuffle_up(value):
            if (thread_index + 1) % WARP_SIZE:
                channels[thread_index + 1].put(value)
            if (received := channels[thread_index].get() if thread_index % WARP_SIZE else value) is None:
                raise threading.BrokenBarrierError
            return received

        def allocate_array(size, dtype, alignment=None):
            return [_UNINITIALIZED] * size

        cuda = SimpleNamespace(
            threadIdx=SimpleNamespace(x=thread_index),
            blockIdx=SimpleNamespace(x=block_index),
            syncthreads=barrier.wait,
            local=SimpleNamespace(array=allocate_array),
            shared=SimpleNamespace(
                array=lambda size, dtype, **_: shared_arrays.setdefault((size, dtype), allocate_array(size, dtype))
            ),
        )
        primitives = SimpleNamespace(
            cuda=cuda,
            int32=convert_to_int32,
            uint32=lambda value: int(value) % 2**32,
            uint64=int,
            advance=lambda pointer, offset: Pointer(pointer.memory, pointer.offset + offset),
            load_vector=load_vector,
            shuffle_up=shuffle_up,
            atomic_add=functools.partial(update_atomically, int.__add__),
            atomic_max=functools.partial(update_atomically, max),
            define_operation=interpret_ptx,
        )
        try:
            build_kernel(primitives, arithmetic, geometry)(*arguments)
        except Exception as error:
            errors.append(error)
            barrier.abort()
            channels[thread_index + 1].put(None)

    threads = [threading.Thread(target=run_thread, args=(index,)) for index in range(geometry.block_size)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    if errors:
        raise errors[0]


def compile_kernel(arithmetic, geometry, capability):
    return pickle.dumps((arithmetic, geometry))


class EmulatedDriver:
    """`launches` records the device, arithmetic and argument values of each launch."""

    CUdevice_attribute = SimpleNamespace(
        CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR=0,
        CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR=1,
        CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT=2,
    )
    CUstream_flags = SimpleNamespace(CU_STREAM_NON_BLOCKING=1)
    CUevent_flags = SimpleNamespace(CU_EVENT_BLOCKING_SYNC=1)

    def __init__(self, capabilities=((9, 0),), memory_bytes=1 << 22, version=13000):
        self.capabilities, self.memory_bytes, self.version = capabilities, memory_bytes, version
        self.launches, self.downloaded_bytes, self._arenas = [], 0, []
        self._thread_state = threading.local()
        self._launch_lock = threading.Lock()  # hundreds of Python threads would only contend

    def _get_current_device(self):
        return self._thread_state.contexts[-1]

    def _resolve_address(self, address, item_format):
        for device, arena in self._arenas:
            if 0 <= (offset := address - arena.ctypes.data) < arena.size:
                assert device == self._get_current_device()
                return Pointer(arena[offset:].data.cast(item_format), 0)
        raise AssertionError(f"{address:#x} is not device memory")

    def cuInit(self, flags):
        return (SUCCESS if self.capabilities else Status.CUDA_ERROR_NO_DEVICE,)

    def cuDriverGetVersion(self):
        return SUCCESS, self.version

    def cuDeviceGetCount(self):
        return SUCCESS, len(self.capabilities)

    def cuDeviceGet(self, ordinal):
        return SUCCESS, ordinal

    def cuDeviceGetName(self, size, device):
        return SUCCESS, b"Emulated GPU".ljust(size, b"\0")

    def cuDeviceGetAttribute(self, attribute, device):
        return SUCCESS, (*self.capabilities[device], 1)[attribute]

    def cuDevicePrimaryCtxRetain(self, device):
        return SUCCESS, device

    def cuCtxPushCurrent(self, context):
        vars(self._thread_state).setdefault("contexts", []).append(context)
        return (SUCCESS,)

    def cuCtxPopCurrent(self):
        return SUCCESS, self._thread_state.contexts.pop()

    def cuMemGetInfo(self):
        return SUCCESS, self.memory_bytes, self.memory_bytes

    def cuMemAlloc(self, size):
        self._arenas.append((self._get_current_device(), arena := np.full(size, _UNINITIALIZED, np.uint8)))
        return SUCCESS, arena.ctypes.data

    def cuStreamCreate(self, flags):
        return SUCCESS, self._get_current_device()

    cuEventCreate = cuStreamCreate

    def cuEventRecord(self, event, stream):
        assert event == stream == self._get_current_device()
        return (SUCCESS,)

    def cuEventSynchronize(self, event):
        return (SUCCESS,)

    def cuMemcpyHtoDAsync(self, destination, source, size, stream):
        self._resolve_address(destination, "B").memory[:size] = ctypes.string_at(source, size)
        return (SUCCESS,)

    def cuMemcpyDtoHAsync(self, destination, source, size, stream):
        ctypes.memmove(destination, bytes(self._resolve_address(source, "B").memory[:size]), size)
        self.downloaded_bytes += size
        return (SUCCESS,)

    def cuModuleLoadData(self, cubin):
        return SUCCESS, (self._get_current_device(), *pickle.loads(cubin))

    def cuModuleGetFunction(self, module, name):
        return SUCCESS, module

    def cuLaunchKernel(self, function, block_count, _1, _2, block_size, _3, _4, shared_bytes, stream, parameters, _5):
        device, arithmetic, geometry = function
        assert device == stream == self._get_current_device()
        assert block_size == geometry.block_size
        arguments = []
        addresses = (ctypes.c_void_p * len(PARAMETER_TYPES)).from_address(parameters)
        for name, address in zip(PARAMETER_TYPES, addresses, strict=True):
            (value,) = struct.unpack_from(_FORMATS.get(name, "Q"), ctypes.string_at(address, 8))
            arguments.append(self._resolve_address(value, _FORMATS[name[:-1]]) if name.endswith("*") else value)
        with self._launch_lock:
            self.launches.append((device, arithmetic.name, type(PARAMETER_TYPES)(*arguments)))
            for block_index in reversed(range(block_count)):  # the last block has the highest addresses
                run_block(arithmetic, geometry, block_index, arguments, threading.Lock())
        return (SUCCESS,)


def install_emulator(set_attribute, **options):
    """Replace the driver and shrink the kernel. `set_attribute` is ``setattr`` or a monkeypatch's."""
    from seqclust.align.cuda import driver, kernel, launch, layout

    emulated_driver = EmulatedDriver(**options)
    set_attribute(driver, "import_bindings", lambda: emulated_driver)
    set_attribute(driver, "load_cubin", compile_kernel)
    set_attribute(launch, "GEOMETRY", kernel.Geometry(row_count=4, warp_count=1))
    set_attribute(layout, "MINIMUM_TRACK_SEGMENTS", 16)
    set_attribute(layout, "STREAM_LENGTH", 64)
    reset_devices()
    return emulated_driver


def reset_devices():
    from seqclust.align.cuda import driver

    driver.list_devices.cache_clear()
    driver._create_stream_pool.cache_clear()


def install_emulator_on_worker(**options):
    install_emulator(setattr, **options)
