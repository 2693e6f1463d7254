from functools import partial
from types import SimpleNamespace

import pytest

from seqclust.align.cuda.driver import list_devices
from seqclust.errors import DeviceError
from tests.align.cuda.emulator import install_emulator, reset_devices


@pytest.fixture
def emulate(monkeypatch):
    """Yield a function that installs and returns an `EmulatedDriver` with its keyword options."""
    yield partial(install_emulator, monkeypatch.setattr)
    reset_devices()


@pytest.fixture
def gpu():
    try:
        return list_devices()[0]
    except DeviceError as error:
        pytest.skip(f"needs a GPU: {error}")


@pytest.fixture(params=["emulated", "hardware"])
def backend(request):
    """Run a test on the emulator and on a GPU. Tests multiply their sequence counts and lengths by `scale`."""
    if request.param == "hardware":
        return SimpleNamespace(scale=16, capability=request.getfixturevalue("gpu").capability)
    request.getfixturevalue("emulate")()
    return SimpleNamespace(scale=1, capability=(9, 0))
