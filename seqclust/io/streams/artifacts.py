"""QIIME 2 artifacts (.qza), which are zip archives of one data file and its provenance."""

import re
import zipfile
from typing import IO

from seqclust.errors import DataError
from seqclust.runtime.log import format_names

_VERSION_MEMBER = re.compile(r"[0-9a-f-]{36}/VERSION")


def open_artifact_data(archive: IO[bytes]) -> IO[bytes] | None:
    """Open the data file in the zip `archive`, or return None if it is not a QIIME 2 artifact."""
    members = zipfile.ZipFile(archive)
    version_name = next(filter(_VERSION_MEMBER.fullmatch, members.namelist()), None)
    if version_name is None:
        archive.seek(0)
        return None
    prefix = version_name.removesuffix("VERSION") + "data/"
    names = [name for name in members.namelist() if name.startswith(prefix) and not name.endswith("/")]
    if len(names) != 1:
        raise DataError(
            f"the QIIME 2 archive has {len(names)} data files "
            f"({format_names([name.removeprefix(prefix) for name in names])}); expected one: "
            "extract the file to read with qiime tools export"
        )
    return members.open(names[0])
