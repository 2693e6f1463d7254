import json
import subprocess
import sys
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import isotonic_regression
from scipy.spatial.distance import pdist
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import seqclust as sc
from seqclust.numeric import eigen
from tests.helpers import load_iris
from tests.oracles import run_r_script

VEGAN = """
library(vegan); data(dune, dune.env)
write.csv(dune, "dune.csv"); write.table(dune.env[20:1, ], "env.txt")
for (method in c("cca", "rda")) for (scaling in 1:3) {
  fit <- get(method)(dune ~ A1 + Management, dune.env)
  parts <- scores(fit, choices = 1:6, scaling = scaling, display = c("sp", "wa", "lc", "bp", "cn"))
  for (part in names(parts)) write.csv(parts[[part]], paste(method, scaling, part))
  write.csv(scores(get(method)(dune), 1:3, "wa", scaling), paste(method, scaling, "unconstrained"))
  cat(anova(fit, permutations = 9)$F[1], file = paste(method, "F"))
}
write.csv(cmdscale(vegdist(dune), 3), "pcoa")
write.csv(predict(MASS::lda(Species ~ ., iris))$x, "lda")
"""


@pytest.fixture(scope="module")
def dune(tmp_path_factory):
    directory = tmp_path_factory.mktemp("dune")
    run_r_script(["vegan", "MASS"], VEGAN, directory=directory)
    return directory


def assert_same_axes(actual, expected, tolerance=1e-6):
    expected = np.asarray(expected)
    np.testing.assert_allclose(actual * np.sign((actual * expected).sum(axis=0)), expected, atol=tolerance)


def read_expected(path):
    return pd.read_csv(path, index_col=0)


def test_iris_values():
    path = sc.example_path("iris")
    assert sc.pca(path).eigenvalues == pytest.approx([4.22824, 0.24267, 0.07821, 0.02384], abs=6e-6)
    assert sc.pca(path, standardize=True).eigenvalues == pytest.approx([2.91850, 0.91403, 0.14676, 0.02071], abs=6e-6)
    assert sc.discriminant_axes(path, "species").explained[0] == pytest.approx(0.991213, abs=1e-6)


def test_dune_values(dune):
    species, options = dune / "dune.csv", {"constraints": dune / "env.txt", "terms": "A1,Management"}
    assert sc.ca(species).eigenvalues[:3] == pytest.approx([0.536005, 0.400144, 0.259793], abs=1e-6)
    assert sc.cca(species, **options).eigenvalues == pytest.approx([0.318749, 0.237185, 0.132165, 0.091679], abs=1e-6)
    assert sc.rda(species, **options).eigenvalues == pytest.approx([15.144462, 11.861896, 4.053212, 2.53821], abs=1e-6)
    assert sc.ordinate(species, "nmds", metric="braycurtis").stress == pytest.approx(0.11832, abs=1e-5)
    assert_same_axes(sc.ordinate(species, metric="braycurtis", axes=3).scores, read_expected(dune / "pcoa"))
    assert_same_axes(sc.ordinate(sc.example_path("iris"), label="Species").scores, read_expected(dune / "lda"))


@pytest.mark.parametrize("scaling", [1, 2, 3])
@pytest.mark.parametrize(("method", "unconstrained_method"), [("cca", "ca"), ("rda", "pca")])
def test_scores_match_vegan(dune, method, unconstrained_method, scaling):
    options = {"constraints": dune / "env.txt", "terms": ["A1", "Management"], "scaling": scaling}
    result = sc.ordinate(dune / "dune.csv", method, axes=6, permutations=199, **options)
    expected = {
        part: read_expected(dune / f"{method} {scaling} {part}")
        for part in ("species", "sites", "constraints", "biplot", "centroids")
    }
    assert_same_axes(np.hstack([result.scores, result.residual.scores]), expected["sites"])
    assert_same_axes(np.hstack([result.loadings, result.residual.loadings]), expected["species"])
    assert_same_axes(result.fitted, expected["constraints"].iloc[:, :4])
    assert_same_axes(np.delete(result.biplot, 1, axis=0), expected["biplot"].iloc[:, :4])
    assert_same_axes(result.centroids, expected["centroids"].iloc[:, :4])
    assert [name.replace("=", "") for name in result.levels] == expected["centroids"].index.tolist()
    assert result.test.f == pytest.approx(float((dune / f"{method} F").read_text()), rel=1e-6)
    assert result.test.p_value < 0.02
    unconstrained = sc.ordinate(dune / "dune.csv", unconstrained_method, axes=3, scaling=scaling)
    assert_same_axes(unconstrained.scores, read_expected(dune / f"{method} {scaling} unconstrained"))


@pytest.mark.parametrize("offset", [1, 1e6])
@pytest.mark.parametrize(("shape", "axes"), [((40, 5), 5), ((9000, 6), 6), ((30, 900), 29), ((420, 400), 3)])
def test_pca_matches_scikit_learn_in_every_shape(rng, shape, axes, offset):
    values = rng.normal(size=shape) * np.geomspace(9, 1, shape[1]) + offset
    actual, expected = sc.pca(values, axes=3 if axes == 3 else None), PCA(axes, svd_solver="full").fit(values)
    np.testing.assert_allclose(actual.explained, expected.explained_variance_ratio_, rtol=1e-7)
    np.testing.assert_allclose(actual.scores, expected.transform(values), atol=1e-5)  # their signs follow the same rule


def test_truncated_pca_matches_full_decomposition(rng, monkeypatch):
    values = rng.normal(size=(250, 300))
    full_result = sc.pca(values)
    monkeypatch.setattr(eigen, "MAX_GRAM_SIZE", 0)
    np.testing.assert_allclose(sc.pca(values, axes=2).scores, full_result.scores[:, :2], atol=1e-6)


def test_pcoa_of_euclidean_distances_is_pca(rng):
    values = rng.normal(size=(400, 3)) * [5, 2, 1]
    for axes in (None, 3):
        assert_same_axes(sc.pcoa(pdist(values), axes=axes).scores, sc.pca(values).scores, 1e-5)


def test_discriminant_axes_match_scikit_learn(rng):
    labels = rng.integers(4, size=200)
    values = rng.normal(size=(4, 6))[labels] + rng.normal(size=(200, 6))
    expected = LinearDiscriminantAnalysis().fit(values, labels)
    np.testing.assert_allclose(sc.discriminant_axes(values, labels).explained, expected.explained_variance_ratio_)


def test_nmds_uses_only_rank_order_and_reports_stress(rng):
    distances = pdist(rng.random((40, 2)))
    result = sc.nmds(distances**4, starts=2)
    assert result.stress < 1e-3
    assert np.corrcoef(pdist(result.scores), distances)[0, 1] > 0.999
    tied = pdist(rng.random((40, 5))).round(1).clip(0, 1)  # short runs of ties, and a long one
    result = sc.nmds(tied, starts=2)
    lengths = pdist(result.scores)[np.lexsort((pdist(result.scores), tied))]
    assert result.stress == pytest.approx(
        np.linalg.norm(lengths - isotonic_regression(lengths).x) / np.linalg.norm(lengths)
    )


def test_the_permutation_test_approaches_the_exact_one(rng):
    counts, gradient = rng.integers(1, 9, size=(5, 7)), rng.random(5)
    for method in (sc.cca, sc.rda):
        all_inertias = np.array([method(counts, list(order)).eigenvalues.sum() for order in permutations(gradient)])
        exact = (all_inertias >= all_inertias[0] * (1 - 1e-9)).mean()
        assert method(counts, gradient, permutations=3000).test.p_value == pytest.approx(exact, abs=0.03)


@pytest.mark.parametrize("method", ["pca", "pcoa", "nmds", "ca", "cca", "rda", "lda"])
def test_scores_are_finite_and_order_invariant_with_degenerate_columns(rng, method):
    frame = pd.DataFrame(load_iris()[::6], [f"f{n}" for n in range(25)]).assign(
        none=0.0, twice=lambda frame: 2 * frame[0]
    )
    constraints = pd.DataFrame({"kind": list("abcde") * 5, "depth": rng.random(25), "flat": 0.1}, frame.index)
    options = {
        "cca": {"constraints": constraints},
        "rda": {"constraints": constraints},
        "lda": {"labels": constraints["kind"]},
    }.get(method, {})
    expected = sc.ordinate(frame, method, threads=1, **options)
    actual = sc.ordinate(frame[::-1], method, threads=2, **options)
    np.testing.assert_allclose(expected.scores, actual.scores[::-1], atol=1e-7, equal_nan=False)
    if method in ("cca", "rda"):
        assert actual.test.p_value == expected.test.p_value
    else:
        assert (actual.test, expected.test) == (None, None)
    with pytest.raises(sc.DataError, match="constant" if method == "lda" else "differ"):
        sc.ordinate(frame * 0 + 1, method, **options)


def test_ordinate_command(seqclust, tmp_path):
    (tmp_path / "counts.csv").write_text("site,a,b,c\np,5,1,0\nq,4,2,1\nr,1,5,2\ns,0,3,6\nt,1,1,7\n")
    (tmp_path / "sites.csv").write_text(
        "site,soil,pH\nt,clay,7\ns,clay,6.5\nr,sand,5\nq,sand,5.5\np,sand,4\nz,peat,3\n"
    )
    files = ["--loadings", "l.tsv", "--biplot", "b.tsv", "--centroids", "c.tsv", "--summary", "s.json"]
    result = seqclust("ordinate", "counts.csv", "--method", "cca", "--constraints", "sites.csv", *files)
    expected = sc.cca(tmp_path / "counts.csv", [[4, 1], [5.5, 1], [5, 1], [6.5, 0], [7, 0]])
    assert result.stdout.startswith("id\tCCA1\tCCA2\tCA1\tCA2\np\t")
    assert json.loads((tmp_path / "s.json").read_text())["eigenvalues"][:2] == pytest.approx(expected.eigenvalues)
    np.testing.assert_allclose(pd.read_table(tmp_path / "l.tsv", index_col=0).iloc[:, :2], expected.loadings)
    assert pd.read_table(tmp_path / "b.tsv")["constraint"].tolist() == ["pH", "soil=clay", "soil=sand"]
    assert pd.read_table(tmp_path / "c.tsv")["level"].tolist() == ["soil=clay", "soil=sand"]
    assert "999 permutations" in result.stderr
    seqclust("ordinate", "counts.csv", "--constraints", "sites.csv", "--groups", "soil", "--plot", "p.svg")
    assert all(f">{name}<" in (tmp_path / "p.svg").read_text() for name in ("clay (2)", "soil=clay", "pH"))
    assert "non-negative" in seqclust("ordinate", "counts.csv", "--metric", "jaccard", "--standardize", code=2).stderr
    assert "requires constraints" in seqclust("ordinate", "counts.csv", "--method", "rda", code=2).stderr
    assert "does not apply" in seqclust("ordinate", "counts.csv", "--method", "ca", "--standardize", code=2).stderr
    assert "no row for z" in seqclust("ordinate", "sites.csv", "--constraints", "counts.csv", code=1).stderr
    assert "is an input" in seqclust("ordinate", "counts.csv", "--loadings", "counts.csv", code=2).stderr
    assert seqclust("ordinate", sc.example_path("proteins"), "--axes", 2).stdout.startswith("id\tPCo1\tPCo2\n")


def test_pca_does_not_import_numba():
    script = "import sys, seqclust as sc; sc.ordinate(sc.example_path('iris')); sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_labels_can_be_a_column_of_another_file(seqclust):
    frame = pd.read_csv(sc.example_path("iris")).rename(index="f{}".format).rename_axis("id")
    frame.iloc[:, :4].to_csv("flowers.csv")
    frame.assign(note="x")[["note", "Species"]][::-1].to_csv("notes.csv")
    frame.to_csv("both.csv")
    for command in ("ordinate", "classify"):
        separate_result = seqclust(command, "flowers.csv", "--labels", "notes.csv", "--label", "Species")
        assert separate_result.stdout == seqclust(command, "both.csv", "--label", "Species").stdout


def test_large_scale_column_preserves_small_eigenvalues(rng):
    values = rng.normal(size=(6000, 4)) * [1e9, 3, 2, 1]
    singular = np.linalg.svd(values - values.mean(axis=0), compute_uv=False)
    np.testing.assert_allclose(sc.pca(values).eigenvalues, singular**2 / 5999, rtol=1e-6)


def test_constraints_are_matched_by_id_or_mismatch_is_reported(seqclust, rng):
    sites = pd.Index(rng.permutation(40)[:12] + 100, name="Spot")
    species = pd.DataFrame(rng.poisson(5, (12, 4)), sites, [*"abcd"])
    variables = pd.DataFrame({"pH": rng.normal(7, 1, 12), "dung": [*"+-"] * 6}, sites)
    expected = sc.rda(species, variables).eigenvalues

    def run_ordinate(*options, code=0):
        result = seqclust("ordinate", "s.csv", "--constraints", "v.csv", "--summary", "out", *options, code=code)
        if code == 0:
            assert json.loads(Path("out").read_text())["eigenvalues"][:2] == pytest.approx(expected)
        return result.stderr

    species.to_csv("s.csv")
    variables.sort_index().to_csv("v.csv")
    assert "dung=+, dung=-" in run_ordinate("--id-column", "Spot")
    variables.to_csv("v.csv", index=False)
    assert "have no ids to match" in run_ordinate("--id-column", "Spot", code=1)
    assert "taken in the order" in run_ordinate("--ignore", "Spot")
    assert "the table itself" in seqclust("ordinate", "s.csv", "--constraints", "s.csv", code=1).stderr


def test_an_array_of_objects_and_a_series_are_measurements():
    frame = pd.read_csv(sc.example_path("iris"))
    assert sc.pca(frame.to_numpy()[:, :4]).eigenvalues[0] == pytest.approx(4.22824, rel=1e-5)
    assert sc.pca(frame["Petal.Length"]).eigenvalues[0] == pytest.approx(frame["Petal.Length"].var())
