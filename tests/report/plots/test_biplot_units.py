"""The arrows of a biplot do not depend on the unit of a variable, where the ordination itself does not."""

import numpy as np
import pytest

import seqclust as sc

IRIS = sc.read_table(sc.example_path("iris"))
SPECIES = np.array(IRIS.text["Species"])


def get_drawn_coordinates(ordination):
    ax = sc.plot_biplot(ordination)
    tips = [text.xy for text in ax.texts if getattr(text, "arrow_patch", None)]
    segments = [lines.get_segments() for lines in ax.collections if hasattr(lines, "get_segments")]
    return np.array(tips or segments)


@pytest.mark.parametrize("column", range(4))
@pytest.mark.parametrize(
    "ordinate",
    [
        lambda values: sc.discriminant_axes(values, SPECIES),
        lambda values: sc.discriminant_axes(values[50:], SPECIES[50:]),
        lambda values: sc.pca(values, standardize=True),
        lambda values: sc.rda(IRIS.values**2, values),
        lambda values: sc.cca(IRIS.values**2, values),
    ],
    ids=["lda", "lda with one axis", "pca", "rda", "cca"],
)
def test_arrows_ignore_the_unit_of_a_column(ordinate, column):
    expected = get_drawn_coordinates(ordinate(IRIS.values))
    assert expected.size
    scaled = IRIS.values * np.where(np.arange(4) == column, 1000, 1)
    np.testing.assert_allclose(get_drawn_coordinates(ordinate(scaled)), expected, atol=1e-6)


def test_standardized_coefficients_of_iris_are_the_textbook_values():
    expected = [[-0.427, 0.012], [-0.521, 0.735], [0.947, -0.401], [0.575, 0.581]]
    np.testing.assert_allclose(sc.discriminant_axes(IRIS, "Species").standardized_loadings, expected, atol=1e-3)
