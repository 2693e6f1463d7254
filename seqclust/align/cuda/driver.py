"""The CUDA driver: devices, and streams with their memory."""

import contextlib
import ctypes
import importlib.util
import queue
import threading
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np

from seqclust.align.cuda.arithmetic import MINIMUM_CAPABILITY, Arithmetic
from seqclust.align.cuda.kernel import ENTRY_NAME, Geometry
from seqclust.align.cuda.kernel_cache import load_cubin
from seqclust.errors import DeviceError

STREAMS_PER_DEVICE = 4  # the next launches are queued while one drains and the host prepares another
ARENA_BYTES = 1 << 30
_MINIMUM_DRIVER_VERSION = 13000
_ALIGNMENT = 256
_DRIVER_ADVICE = "install NVIDIA driver 580 or later, or use device cpu"
_pool_lock = threading.Lock()


def import_bindings() -> Any:
    """Return ``cuda.bindings.driver``."""
    try:
        from cuda.bindings import driver
    except ImportError:
        driver = None
    if driver is None or importlib.util.find_spec("numba_cuda") is None:
        raise DeviceError("device cuda needs the cuda extra: pip install 'seqclust[cuda]'")
    return driver


def _call(function: Any, *arguments: Any) -> Any:
    """Call the driver `function` and return its results. Raise `DeviceError` if its status is nonzero."""
    status, *results = function(*arguments)
    if status:
        raise DeviceError(f"{function.__name__} failed with {status.name}: check the GPU with nvidia-smi")
    return results[0] if len(results) == 1 else results


class Device:
    """One GPU and the kernels loaded on it. Threads may share it."""

    def __init__(self, bindings: Any, ordinal: int) -> None:
        self.bindings, self._handle = bindings, _call(bindings.cuDeviceGet, ordinal)
        self.name = _call(bindings.cuDeviceGetName, 128, self._handle).partition(b"\0")[0].decode().strip()
        self.capability = tuple(self._get_attribute(f"COMPUTE_CAPABILITY_{part}") for part in ("MAJOR", "MINOR"))
        self.processor_count = self._get_attribute("MULTIPROCESSOR_COUNT")
        self._context: Any = None
        self._functions: dict[tuple[Arithmetic, Geometry], Any] = {}
        self._lock = threading.Lock()

    def _get_attribute(self, name: str) -> Any:
        attribute = getattr(self.bindings.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return _call(self.bindings.cuDeviceGetAttribute, attribute, self._handle)

    @contextlib.contextmanager
    def activate(self) -> Iterator[None]:
        """Make the device's primary context current on this thread, and restore the previous one afterwards."""
        if self._context is None:
            self._context = _call(self.bindings.cuDevicePrimaryCtxRetain, self._handle)
        _call(self.bindings.cuCtxPushCurrent, self._context)
        try:
            yield
        finally:
            self.bindings.cuCtxPopCurrent()

    def load_function(self, arithmetic: Arithmetic, geometry: Geometry) -> Any:
        """Return the handle of a kernel. The device must be active."""
        with self._lock:
            if (arithmetic, geometry) not in self._functions:
                module = _call(self.bindings.cuModuleLoadData, load_cubin(arithmetic, geometry, self.capability))
                function = _call(self.bindings.cuModuleGetFunction, module, ENTRY_NAME.encode())
                self._functions[arithmetic, geometry] = function
            return self._functions[arithmetic, geometry]


class Stream:
    """A CUDA stream and its arena of device memory, for one thread at a time. The device must be active.

    The arena is allocated once, because freeing device memory waits for the kernels of all streams.
    """

    def __init__(self, device: Device, arena_bytes: int) -> None:
        self.device, self._bindings = device, device.bindings
        self._handle = _call(self._bindings.cuStreamCreate, self._bindings.CUstream_flags.CU_STREAM_NON_BLOCKING)
        self._event = _call(self._bindings.cuEventCreate, self._bindings.CUevent_flags.CU_EVENT_BLOCKING_SYNC)
        self._arena = int(_call(self._bindings.cuMemAlloc, arena_bytes))
        self._arena_bytes = self.free_bytes = arena_bytes

    def reset_arena(self) -> None:
        self.free_bytes = self._arena_bytes

    def allocate(self, byte_count: int) -> int:
        """Return the address of uninitialized memory that is valid until `reset_arena`."""
        if byte_count > self.free_bytes:
            raise DeviceError(f"{self.device.name} has too little free memory: stop its other jobs, or use device cpu")
        address = self._arena + self._arena_bytes - self.free_bytes
        self.free_bytes -= -(-byte_count // _ALIGNMENT) * _ALIGNMENT
        return address

    def upload(self, array: np.ndarray) -> int:
        """Return the address of a copy of `array`. The driver stages pageable memory before it returns."""
        array = np.ascontiguousarray(array)
        address = self.allocate(array.nbytes)
        _call(self._bindings.cuMemcpyHtoDAsync, address, array.ctypes.data, array.nbytes, self._handle)
        return address

    def download(self, address: int, item_count: int) -> np.ndarray:
        """Return int32 items. A copy to pageable memory is complete when the driver returns."""
        array = np.empty(item_count, np.int32)
        if item_count:
            _call(self._bindings.cuMemcpyDtoHAsync, array.ctypes.data, address, array.nbytes, self._handle)
        return array

    def run_kernel(self, arithmetic: Arithmetic, geometry: Geometry, block_count: int, values: Sequence[int]) -> None:
        """Launch a kernel with the argument `values`, and block until it completes."""
        function = self.device.load_function(arithmetic, geometry)
        slots = np.array(values, np.uint64)  # little-endian, so a 32-bit parameter is the start of its slot
        pointers = (ctypes.c_void_p * len(slots))(*range(slots.ctypes.data, slots.ctypes.data + slots.nbytes, 8))
        dimensions = block_count, 1, 1, geometry.block_size, 1, 1
        _call(self._bindings.cuLaunchKernel, function, *dimensions, 0, self._handle, ctypes.addressof(pointers), 0)
        _call(self._bindings.cuEventRecord, self._event, self._handle)
        _call(self._bindings.cuEventSynchronize, self._event)


@cache
def list_devices() -> list[Device]:
    """Return the visible GPUs that the kernel supports. Raise `DeviceError` if there is none."""
    bindings = import_bindings()
    try:
        (status,) = bindings.cuInit(0)
    except (RuntimeError, OSError):
        raise DeviceError(f"device cuda found no NVIDIA driver: {_DRIVER_ADVICE}") from None
    if status or not (device_count := _call(bindings.cuDeviceGetCount)):
        raise DeviceError(f"device cuda found no GPU ({status.name}): check nvidia-smi and CUDA_VISIBLE_DEVICES")
    if (version := _call(bindings.cuDriverGetVersion)) < _MINIMUM_DRIVER_VERSION:
        raise DeviceError(f"the NVIDIA driver supports CUDA {version // 1000}, and 13 is required: {_DRIVER_ADVICE}")
    devices = [Device(bindings, ordinal) for ordinal in range(device_count)]
    if not (supported := [device for device in devices if device.capability >= MINIMUM_CAPABILITY]):
        actual, minimum = ("{}.{}".format(*capability) for capability in (devices[0].capability, MINIMUM_CAPABILITY))
        raise DeviceError(
            f"{devices[0].name} has compute capability {actual}, and device cuda needs {minimum} or later"
        )
    return supported


@cache
def _create_stream_pool() -> "queue.SimpleQueue[Stream]":
    streams_by_device = []
    for device in list_devices():
        with device.activate():
            free_bytes, _ = _call(device.bindings.cuMemGetInfo)
            arena_bytes = min(ARENA_BYTES, free_bytes // (STREAMS_PER_DEVICE + 1)) // _ALIGNMENT * _ALIGNMENT
            streams_by_device.append([Stream(device, arena_bytes) for _ in range(STREAMS_PER_DEVICE)])
    pool = queue.SimpleQueue[Stream]()
    for streams in zip(*streams_by_device, strict=True):
        for stream in streams:
            pool.put(stream)
    return pool


@contextlib.contextmanager
def acquire_stream() -> Iterator[Stream]:
    """Wait for an idle stream on any GPU of this process, and activate its device."""
    with _pool_lock:
        pool = _create_stream_pool()
    stream = pool.get()
    try:
        with stream.device.activate():
            yield stream
    finally:
        pool.put(stream)
