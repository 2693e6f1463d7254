"""The data sets that are bundled with the package."""

from pathlib import Path

from seqclust.errors import require_choice
from seqclust.model.choices import EXAMPLES


def example_path(name: str) -> Path:
    """Return the path of a bundled data set.

    Parameters
    ----------
    name : {"proteins", "orchids", "iris"}
        The data set.

    Returns
    -------
    pathlib.Path
        The file.

    Raises
    ------
    UsageError
        If `name` is unknown.

    Examples
    --------
    >>> import seqclust as sc
    >>> sc.example_path("iris").name
    'iris.csv'
    """
    require_choice("example", name, EXAMPLES)
    package = Path(__file__).parents[1]
    # The data directory is inside the package in a wheel, and beside it in a checkout.
    return (package if (package / "data").is_dir() else package.parent) / "data" / EXAMPLES[name]
