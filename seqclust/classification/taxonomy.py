"""Bootstrap confidence at each rank of labels that are taxonomic lineages."""

import re

import numpy as np

_RANK_SEPARATOR = re.compile(r"\s*(?:;|,(?=[a-z]:))\s*")
_RANK_PREFIX = re.compile(r"([a-z])(?::|__)")
_RANK_BY_PREFIX = {
    name[0]: name for name in ("domain", "kingdom", "phylum", "class", "order", "family", "genus", "species")
}


def compute_support(best: np.ndarray, samples: np.ndarray, group_by_class: np.ndarray) -> np.ndarray:
    """Return the fraction of each query's bootstrap `samples` that are in the group of its `best` class."""
    groups = np.append(group_by_class, -1).astype(np.int32)
    return (groups[samples] == groups[best, None]).mean(axis=1) * (best >= 0)


def build_rank_columns(classes: np.ndarray, best: np.ndarray, samples: np.ndarray) -> dict[str, np.ndarray]:
    """Return a column of taxa and a column of confidence for each rank, or none if `classes` have a single rank."""
    lineages = [_RANK_SEPARATOR.split(str(name).strip("; ")) for name in classes.tolist()]
    depth = max(map(len, lineages))
    columns: dict[str, np.ndarray] = {}
    for rank in range(depth if depth > 1 else 0):
        taxa = [lineage[rank] if rank < len(lineage) else "" for lineage in lineages]
        prefixes = {match[1] if (match := _RANK_PREFIX.match(taxon)) else "" for taxon in taxa if taxon}
        name = _RANK_BY_PREFIX.get(prefixes.pop(), "") if len(prefixes) == 1 else ""
        name = name if name and name not in columns else f"rank{rank + 1}"
        paths = [";".join(lineage[: rank + 1]) for lineage in lineages]
        columns[name] = np.array([*taxa, ""], object)[best]
        columns[f"{name}_confidence"] = compute_support(best, samples, np.unique(paths, return_inverse=True)[1])
    return columns
