"""Non-exhaustive search for the number of clusters."""

from collections.abc import Callable, Iterable

_GROWTH_FACTOR = 1.25
_MAX_STEPS_WITHOUT_IMPROVEMENT = 4


def search_k(
    compute_score: Callable[[int], float],
    k_range: range,
    initial_candidates: Iterable[int] = (),
    min_search_limit: int = 0,
) -> int:
    """Return the evaluated k in `k_range` with the highest score.

    The search evaluates `initial_candidates`, then geometrically increasing k, then bisects around the best. k
    increases while the score improves, and at least to `min_search_limit`, because a regular grid of many clusters has
    a local optimum at small k.
    """
    scores: dict[int, float] = {}

    def evaluate_candidates(*candidates: int) -> int:
        scores.update({k: compute_score(k) for k in candidates if k not in scores and k in k_range})
        return max(sorted(scores), key=scores.__getitem__)

    best_k, k, steps_without_improvement = evaluate_candidates(k_range[0], *initial_candidates), k_range[0], 0
    while k + 1 in scores:
        k += 1
    while (steps_without_improvement < _MAX_STEPS_WITHOUT_IMPROVEMENT or k < min_search_limit) and k < k_range[-1]:
        k = min(max(round(k * _GROWTH_FACTOR), k + 1), k_range[-1])
        best_k = evaluate_candidates(k)
        steps_without_improvement = 0 if best_k >= k else steps_without_improvement + 1
    step = round(best_k * (_GROWTH_FACTOR - 1))
    while step > 1:
        step = (step + 1) // 2
        best_k = evaluate_candidates(best_k - step, best_k + step)
    return best_k
