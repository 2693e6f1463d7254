"""The checkpoint directory, which stores completed tiles so that an interrupted run can resume.

Each run appends each stage's records to a separate file, so runs need no file lock and a truncated record is ignored.
"""

import contextlib
import os
import secrets
import shutil
import struct
import threading
import zlib
from pathlib import Path
from typing import IO, NamedTuple

from seqclust.runtime.log import logger

_SUFFIX = ".seqclust-tiles"
_HEADER = struct.Struct("<16sQI")  # tile fingerprint, record size, and CRC-32 of fingerprint and record

_RecordLocations = dict[bytes, tuple[IO[bytes], int, int]]


class CheckpointKey(NamedTuple):
    """The fingerprint of a stage's function, and the combined fingerprint of that function and one tile."""

    stage: bytes
    tile: bytes


class CheckpointStore:
    """A thread-safe store of records by `CheckpointKey`. Unless `is_user_specified`, only long jobs use it."""

    def __init__(self, directory: Path, *, is_user_specified: bool) -> None:
        self.directory, self.is_user_specified = directory, is_user_specified
        self._lock, self._files = threading.Lock(), contextlib.ExitStack()
        self._stored_records: dict[bytes, _RecordLocations] = {}  # by stage fingerprint
        self._output_streams: dict[bytes, IO[bytes]] = {}  # by stage fingerprint
        self._total_bytes, self._is_writing, self._has_resumed = 0, True, False

    def _list_files(self, stage: bytes = b"") -> list[Path]:
        with contextlib.suppress(OSError):
            return list(self.directory.glob(f"{stage.hex()}*{_SUFFIX}"))
        return []

    def __contains__(self, key: CheckpointKey) -> bool:
        with self._lock:
            if key.stage not in self._stored_records:
                self._stored_records[key.stage] = {}
                for path in self._list_files(key.stage):
                    with contextlib.suppress(OSError):
                        self._stored_records[key.stage] |= _index_valid_records(
                            self._files.enter_context(path.open("rb"))
                        )
                        self._total_bytes += path.stat().st_size
            if (is_stored := key.tile in self._stored_records[key.stage]) and not self._has_resumed:
                logger.info("resuming from the checkpoints in %s", self.directory)
                self._has_resumed = True
        return is_stored

    def __getitem__(self, key: CheckpointKey) -> bytes:
        with self._lock:
            stream, start, size = self._stored_records[key.stage][key.tile]
            stream.seek(start)
            return stream.read(size)

    def save_record(self, key: CheckpointKey, record: bytes) -> None:
        """Append `record`. An I/O error disables further checkpoints with a warning, and does not fail the job."""
        data = _HEADER.pack(key.tile, len(record), zlib.crc32(record, zlib.crc32(key.tile))) + record
        with self._lock:
            try:
                if self._is_writing:
                    self._append_record(key.stage, data)
            except OSError as error:
                self._is_writing = False
                logger.warning("stopped writing checkpoints to %s: %s", self.directory, error.strerror or error)

    def _append_record(self, stage: bytes, data: bytes) -> None:
        if stage not in self._output_streams:
            self.directory.mkdir(parents=True, exist_ok=True)
            path = self.directory / f"{stage.hex()}-{secrets.token_hex(6)}{_SUFFIX}"
            self._output_streams[stage] = self._files.enter_context(path.open("xb"))
        if self._total_bytes + 2 * len(data) > shutil.disk_usage(self.directory).free:
            raise OSError("the remaining disk space is reserved for the results")
        self._output_streams[stage].write(data)
        self._output_streams[stage].flush()
        self._total_bytes += len(data)

    def close(self, *, is_complete: bool) -> None:
        """Close the files, and delete them if `is_complete`."""
        with self._lock, contextlib.suppress(OSError):
            self._is_writing = False
            self._files.close()
        if is_complete:
            self._remove_files()
        elif self._total_bytes:
            logger.info("checkpoints are saved in %s: repeat the command to resume", self.directory)

    def _remove_files(self) -> None:
        """Delete this job's files, and the directory if it is then empty.

        A user-specified directory may hold the files of other jobs. A default directory belongs to one output, so all
        its checkpoint files are stale.
        """
        with contextlib.suppress(OSError):
            for stage in self._stored_records if self.is_user_specified else [b""]:
                for path in self._list_files(stage):
                    path.unlink(missing_ok=True)
            if self._list_files():
                logger.info("%s was not deleted, because it holds the checkpoints of another job", self.directory)
            self.directory.rmdir()


def _index_valid_records(stream: IO[bytes]) -> _RecordLocations:
    """Return the location in `stream` of each complete record whose checksum matches, by tile fingerprint."""
    locations, file_size = {}, os.fstat(stream.fileno()).st_size
    while stream.tell() + _HEADER.size <= file_size:
        tile, size, checksum = _HEADER.unpack(stream.read(_HEADER.size))
        if (start := stream.tell()) + size > file_size:
            break
        if zlib.crc32(stream.read(size), zlib.crc32(tile)) == checksum:
            locations[tile] = stream, start, size
    return locations
