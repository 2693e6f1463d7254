"""Options that control where work runs, and the options that every analysis shares."""

from dataclasses import dataclass
from typing import Any

from seqclust.errors import require_choice
from seqclust.model.choices import DEVICES
from seqclust.model.config.base import Config
from seqclust.model.config.distances import DistanceConfig
from seqclust.model.config.inputs import InputConfig

SchedulerLike = Any  # an address or a distributed.Client


@dataclass(frozen=True, eq=False)
class ExecutionConfig(Config):
    """Where work runs and where it is checkpointed.

    Attributes
    ----------
    threads : int, optional
        The number of threads. The default is the number of CPUs available to the process.
    device : {"cpu", "cuda"}
        The processor that computes exact alignment scores. With cuda, ``aligner="auto"`` is exact for larger jobs.
    scheduler : str or distributed.Client, optional
        The Dask scheduler on whose workers to align. By default, alignment runs on local threads.
    work_folder : path, optional
        A directory that stores finished tiles until the call succeeds, so that an interrupted call can resume.
    """

    threads: int | None = None
    device: str = "cpu"
    scheduler: SchedulerLike = None
    work_folder: Any = None

    def __post_init__(self) -> None:
        require_choice("device", self.device, DEVICES)


@dataclass(frozen=True, eq=False)
class AnalysisConfig(Config):
    """How an input is read, how its items are compared, and where that runs."""

    input: InputConfig = InputConfig()
    distances: DistanceConfig = DistanceConfig()
    execution: ExecutionConfig = ExecutionConfig()
