"""Three small networks: learning vector quantisation, radial basis functions and the perceptron."""

from itertools import pairwise

import numpy as np

from seqclust.classification.discriminants import apply_softmax
from seqclust.errors import UsageError
from seqclust.model.table import Table
from seqclust.numeric.blocks import compute_pairwise_norms, compute_squared_distance, find_nearest_centers
from seqclust.numeric.kmeans_search import find_best_solution
from seqclust.numeric.parallel import limit_blas_threads, map_row_tiles
from seqclust.numeric.training_set import Parameters, TrainingSet
from seqclust.runtime.compiler.jit import kernel

_WEIGHT_DECAY = 0.1  # relative to the summed log loss
_INITIAL_LEARNING_RATE = 0.1


def _initialize_prototypes(
    values: np.ndarray, codes: np.ndarray, units: int, examples: TrainingSet
) -> tuple[np.ndarray, np.ndarray]:
    """Return up to `units` k-means centres of each class, and their classes. `values` must be in content order."""
    class_centers = []
    for code in range(len(examples.classes)):
        members = values[codes == code]
        unique_count = 1 + int(np.diff(members, axis=0).any(axis=1).sum())
        class_centers.append(
            find_best_solution(members, min(units, unique_count), examples.seed, examples.threads, 1).centers
        )
    return np.vstack(class_centers), np.repeat(np.arange(len(class_centers)), list(map(len, class_centers)))


@kernel
def _run_lvq_epoch(
    values: np.ndarray,
    codes: np.ndarray,
    processing_order: np.ndarray,
    learning_rate: float,
    margin_width: float,
    prototypes: np.ndarray,
    prototype_codes: np.ndarray,
) -> None:
    """Run one epoch of generalised LVQ (Sato and Yamada 1996).

    Each row attracts the nearest prototype of its class, and repels the nearest prototype of any other class.
    """
    for i in processing_order:
        correct, incorrect, correct_square, incorrect_square = 0, 0, np.inf, np.inf
        for unit in range(len(prototypes)):
            square = compute_squared_distance(values, i, prototypes, unit)
            if prototype_codes[unit] == codes[i] and square < correct_square:
                correct, correct_square = unit, square
            elif prototype_codes[unit] != codes[i] and square < incorrect_square:
                incorrect, incorrect_square = unit, square
        square_sum = correct_square + incorrect_square
        if square_sum > 0:
            margin = (correct_square - incorrect_square) / square_sum / margin_width
            step = learning_rate / (1 + margin**2) ** 2  # largest at the decision boundary
            for j in range(values.shape[1]):
                prototypes[correct, j] += step * incorrect_square / square_sum * (values[i, j] - prototypes[correct, j])
                prototypes[incorrect, j] -= (
                    step * correct_square / square_sum * (values[i, j] - prototypes[incorrect, j])
                )


def _estimate_margin_width(
    values: np.ndarray, codes: np.ndarray, prototypes: np.ndarray, prototype_codes: np.ndarray
) -> float:
    """Return half the mean relative margin. A fixed width would contain all margins of high-dimensional data."""
    sample = slice(None, None, 1 + len(values) // 2000)
    squares, is_correct = (
        compute_pairwise_norms(values[sample], prototypes),
        np.equal.outer(codes[sample], prototype_codes),
    )
    correct_squares, incorrect_squares = (
        squares.min(axis=1, where=mask, initial=np.inf) for mask in (is_correct, ~is_correct)
    )
    return max(
        float((abs(correct_squares - incorrect_squares) / (correct_squares + incorrect_squares + 1e-300)).mean()) / 2,
        1e-9,
    )


def fit_lvq(examples: TrainingSet, units: int, epochs: int) -> Parameters:
    """Fit up to `units` prototypes for each class, with a learning rate that decreases linearly over `epochs`."""
    values, codes = examples.sort_by_content()
    (prototypes, prototype_codes), rng = (
        _initialize_prototypes(values, codes, units, examples),
        np.random.default_rng(examples.seed),
    )
    margin_width = _estimate_margin_width(values, codes, prototypes, prototype_codes)
    for learning_rate in np.linspace(_INITIAL_LEARNING_RATE, 0, epochs, endpoint=False):
        _run_lvq_epoch(
            values, codes, rng.permutation(len(values)), learning_rate, margin_width, prototypes, prototype_codes
        )
    model = {"prototypes": prototypes, "owners": prototype_codes}
    return model | {"exponent": np.array(_fit_exponent(model, values, codes))}


def _compute_log_distances(model: Parameters, values: np.ndarray) -> np.ndarray:
    """Return the log of each row's squared distance to the nearest prototype of each class."""
    class_starts = np.flatnonzero(np.diff(model["owners"], prepend=-1))
    return np.log(
        np.minimum.reduceat(compute_pairwise_norms(values, model["prototypes"]), class_starts, axis=1) + 1e-300
    )


def _fit_exponent(model: Parameters, values: np.ndarray, codes: np.ndarray) -> float:
    """Return the exponent of `compute_lvq_posteriors` with the lowest log loss on a sample of the training rows."""
    sample = slice(None, None, 1 + len(values) // 1000)
    log_distances, codes = _compute_log_distances(model, values[sample]), codes[sample]
    exponents, rows = np.geomspace(1, max(values.shape[1] / 2, 8), 12).round(3), np.arange(len(codes))
    losses = [-np.log(apply_softmax(-exponent * log_distances)[rows, codes] + 1e-6).sum() for exponent in exponents]
    return float(exponents[np.argmin(losses)])


def compute_lvq_posteriors(model: Parameters, table: Table, threads: int | None) -> np.ndarray:
    """Return posteriors proportional to a negative power of the squared distance to each class's nearest prototype.

    A format 1 model has no fitted exponent. It takes half the column count, as spherical Gaussians of unknown
    variance do.
    """
    exponent = model.get("exponent", table.shape[1] / 2)

    def compute_rows(rows: slice) -> np.ndarray:
        return apply_softmax(-exponent * _compute_log_distances(model, table.values[rows]))

    return np.vstack(map_row_tiles(compute_rows, len(table), max(model["prototypes"].size, 1024), threads))


def _run_forward_pass(layers: list[np.ndarray], inputs: np.ndarray) -> list[np.ndarray]:
    """Return the input of each layer and then the posteriors, one column per item. A layer's last row is its bias."""
    activations = [inputs.T]
    for layer in layers:
        preactivation = layer[:-1].T @ activations[-1]
        preactivation += layer[-1:].T
        activations.append(
            apply_softmax(preactivation.T).T if layer is layers[-1] else np.tanh(preactivation, out=preactivation)
        )
    return activations


def _fit_layers(
    inputs: np.ndarray, codes: np.ndarray, hidden_units: int, epochs: int, examples: TrainingSet
) -> Parameters:
    """Minimise log loss with weight decay, by back-propagation and L-BFGS."""
    from scipy.optimize import minimize

    sizes = [size for size in (inputs.shape[1], hidden_units, len(examples.classes)) if size]
    shapes = [(input_size + 1, output_size) for input_size, output_size in pairwise(sizes)]
    rng = np.random.default_rng(examples.seed)
    initial_weights = np.concatenate([rng.normal(size=rows * columns) / np.sqrt(rows) for rows, columns in shapes])
    if not hidden_units:  # the loss is convex, and there is no symmetry to break
        initial_weights[:] = 0
    decay = np.concatenate([np.repeat([_WEIGHT_DECAY, 0], [(rows - 1) * columns, columns]) for rows, columns in shapes])

    def unflatten_layers(flat: np.ndarray) -> list[np.ndarray]:
        parts = np.split(flat, np.cumsum([rows * columns for rows, columns in shapes])[:-1])
        return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]

    def compute_loss_and_gradient(layers: list[np.ndarray], rows: slice) -> np.ndarray:
        *activations, errors = _run_forward_pass(layers, inputs[rows])
        target_indices = codes[rows], np.arange(errors.shape[1])
        components = [-np.log(errors[target_indices] + 1e-300).sum(keepdims=True)]
        errors[target_indices] -= 1
        for layer, activation in zip(layers[::-1], activations[::-1], strict=True):
            components[1:1] = [(activation @ errors.T).ravel(), errors.sum(axis=1)]
            if layer is not layers[0]:
                errors = layer[:-1] @ errors * (1 - activation**2)
        return np.concatenate(components)

    def compute_objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        layers = unflatten_layers(flat)
        total = np.sum(
            map_row_tiles(lambda rows: compute_loss_and_gradient(layers, rows), len(inputs), 1024, examples.threads), 0
        )
        return (total[0] + decay @ flat**2 / 2) / len(inputs), (total[1:] + decay * flat) / len(inputs)

    with limit_blas_threads(1):
        result = minimize(
            compute_objective, initial_weights, jac=True, method="L-BFGS-B", options={"maxiter": epochs, "gtol": 1e-6}
        )
    return dict(zip(("output", "hidden"), unflatten_layers(result.x)[::-1], strict=False))


def fit_perceptron(examples: TrainingSet, units: int, epochs: int) -> Parameters:
    """Fit a network with one hidden layer of `units` tanh units, or logistic regression if `units` is 0."""
    if units < 0:
        raise UsageError(f"units must be at least 0, not {units}")
    return _fit_layers(*examples.sort_by_content(), units, epochs, examples)


def _compute_rbf_activations(model: Parameters, values: np.ndarray) -> np.ndarray:
    return np.exp(compute_pairwise_norms(values, model["prototypes"]) / (-2 * model["variance"]))


def fit_rbf(examples: TrainingSet, units: int, epochs: int) -> Parameters:
    """Fit Gaussian units on the k-means centres of each class (Moody and Darken 1989), and a softmax output layer.

    The units' variance is the mean sum of each row's squared distances to its two nearest centres.
    """
    values, codes = examples.sort_by_content()
    prototypes, _ = _initialize_prototypes(values, codes, units, examples)
    _, nearest, second = find_nearest_centers(values, prototypes, examples.threads)
    model = {"prototypes": prototypes, "variance": np.array(max((nearest + second).mean(), 1e-300))}
    return model | _fit_layers(_compute_rbf_activations(model, values), codes, 0, epochs, examples)


def compute_network_posteriors(model: Parameters, table: Table, threads: int | None) -> np.ndarray:
    """Compute the posteriors of a model from `fit_perceptron` or `fit_rbf`."""
    layers = [model[name] for name in ("hidden", "output") if name in model]

    def predict_rows(rows: slice) -> np.ndarray:
        values = table.values[rows]
        return _run_forward_pass(layers, _compute_rbf_activations(model, values) if "prototypes" in model else values)[
            -1
        ].T

    with limit_blas_threads(1):
        return np.vstack(map_row_tiles(predict_rows, len(table), 1024, threads))
