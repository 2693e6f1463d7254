"""The number formats of the CUDA kernel, as PTX instructions on 32-bit registers."""

from typing import NamedTuple

import numpy as np

MINIMUM_CAPABILITY = (8, 0)
_DPX_CAPABILITY = (9, 0)


class Arithmetic(NamedTuple):
    """The three operations of the recurrence, with operands $1, $2, $3 and result $0.

    A register holds `lane_count` scores, each of a different query. Scores from 0 to `maximum` are exact.
    """

    name: str
    lane_count: int
    maximum: int
    add: str  # a + b
    max3: str  # max(a, b, c)
    add_max: str  # max(a + b, c, 0)

    def encode_addends(self, values: np.ndarray, instruction: str) -> np.ndarray:
        """Return the bit patterns of `values` as addends of `instruction`, in the lowest lane.

        The float16 patterns 0 to 2047 are evenly spaced, so they add like integers in sign-magnitude form. Clipping
        changes no exact score: a clipped penalty still cancels any such score, and a clipped gain still overflows.
        """
        values = np.clip(values, -self.maximum, self.maximum).astype(np.int64)
        if "f16x2" in instruction:
            values = abs(values) | (values < 0) << 15
        return (values & (1 << 32 // self.lane_count) - 1).astype(np.uint32)

    def encode_penalty(self, penalty: int, instruction: str) -> np.uint32:
        """Return ``-penalty`` as an addend of `instruction`, in every lane."""
        pattern = int(self.encode_addends(np.array([-penalty]), instruction)[0])
        return np.uint32(pattern if self.lane_count == 1 else pattern << 16 | pattern)

    def get_score_limit(self, maximum_gain: int) -> int:
        """Return the lowest score after which adding `maximum_gain` may overflow."""
        return max(self.maximum - maximum_gain + 1, 0)


_DPX_MAX3 = "{.reg .b32 t; max.s16x2 t, $1, $2; max.s16x2 $0, t, $3;}"
_DPX_ADD_MAX = "{.reg .b32 t; add.s16x2 t, $1, $2; max.s16x2.relu $0, t, $3;}"

FLOAT16 = Arithmetic(
    "float16",
    2,
    2**11 - 1,
    "add.f16x2 $0, $1, $2;",
    "{.reg .b32 t; max.f16x2 t, $1, $2; max.f16x2 $0, t, $3;}",
    "{.reg .b32 t, one; mov.b32 one, 0x3c003c00; fma.rn.relu.f16x2 t, $1, one, $2; max.f16x2 $0, t, $3;}",
)
# The plain additions run on the floating-point pipeline, concurrently with the maxima on the integer pipeline.
MIXED = Arithmetic("mixed", 2, 2**11 - 1, "add.f16x2 $0, $1, $2;", _DPX_MAX3, _DPX_ADD_MAX)
INT16 = Arithmetic("int16", 2, 2**15 - 1, "add.s16x2 $0, $1, $2;", _DPX_MAX3, _DPX_ADD_MAX)
INT32 = Arithmetic(
    "int32",
    1,
    2**30 - 1,  # the output holds the strand in one more bit
    "add.s32 $0, $1, $2;",
    "{.reg .b32 t; max.s32 t, $1, $2; max.s32 $0, t, $3;}",
    "{.reg .b32 t; add.s32 t, $1, $2; max.s32 t, t, $3; max.s32 $0, t, 0;}",
)


def get_arithmetics(capability: tuple[int, int]) -> tuple[Arithmetic, ...]:
    """Return the formats of a compute capability, from the fastest to the widest."""
    return (MIXED, INT16, INT32) if capability >= _DPX_CAPABILITY else (FLOAT16, INT32)
