"""Writes welch.json: SciPy's Welch intervals on logarithms, which the tests hold ours to."""

import json

import numpy as np
from scipy import stats


def case(base: list[float], candidate: list[float]) -> dict[str, float | list[float]]:
    test = stats.ttest_ind(np.log(candidate), np.log(base), equal_var=False)
    low, high = np.expm1(test.confidence_interval(0.95))
    return {"base": base, "candidate": candidate, "low": low, "high": high, "p": test.pvalue}


def main() -> None:
    rng = np.random.default_rng(1)

    def draw(n: int, centre: float, noise: float) -> list[float]:
        return [float(f"{x:.6g}") for x in centre * np.exp(rng.normal(0, noise, n))]

    cases = [case([100, 100, 100], [90, 91, 93])]
    for n, m in [(3, 3), (3, 12), (6, 6), (30, 5)]:
        for centre, ratio, noise, other in [(100, 1, 0.03, 0.03), (4e9, 0.9, 0.01, 0.1), (0.02, 2, 0.4, 0.05), (7, 1.001, 1e-4, 1e-4)]:
            cases.append(case(draw(n, centre, noise), draw(m, centre * ratio, other)))
    print("[\n" + ",\n".join(json.dumps(c) for c in cases) + "\n]")


main()
