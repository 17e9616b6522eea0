"""Rounds and time to a duality gap of 1e-3, for each price player, on linear problems.

    python -m benchmarks.price_players

Each no-regret player gets `B` of twice the sum of the true prices, and the best of its own rate
and two fixed ones.
"""

import surefoot as sf
from benchmarks.models import garnet, grid
from benchmarks.timing import best_time, binding_limits, duration, header, line, problem, target
from surefoot.core.options import METHODS

GAP = 1e-3
SECONDS = 8


def main() -> None:
    columns = "Model", "Player", "η", "Rounds", "Time", "Gap reached", "Value", "Times as long"
    header(f"To a duality gap of {GAP:g}, with two limits", *columns)
    leads = []
    for arrays in (garnet(60), garnet(1000), grid(10)):
        model = arrays.model()
        job = problem(arrays, None, binding_limits(arrays, model))
        exact = sf.solve(model, job)
        rounds = next(
            n for n, r in enumerate(exact.history, 1) if r.value and r.bound - r.value < GAP
        )
        fastest, early = best_time(lambda m=model, j=job, n=rounds: sf.solve(m, j, max_rounds=n), 1)
        reached = f"{early.gap:.1e}", f"{early.value:.4f}"
        line([arrays.name, METHODS[0], "", rounds, duration(fastest), *reached, ""])
        price_bound, times = 2 * sum(c.price for c in exact.constraints), []
        for method in METHODS[1:]:
            best, patience = None, SECONDS
            for rate in (None, 0.1, 0.01):
                run = sf.solve(
                    model,
                    job,
                    method=method,
                    price_bound=price_bound,
                    learning_rate=rate,
                    target_gap=GAP,
                    time_limit=patience,
                    max_rounds=10**6,
                )
                gap = run.history[-1].l_max - run.history[-1].l_min
                if best is None or (max(gap, GAP), run.seconds) < best[0]:
                    best = (max(gap, GAP), run.seconds), gap, rate, run
                    patience = min(patience, run.seconds)
            _, gap, rate, run = best
            spent = len(run.history), duration(run.seconds), f"{gap:.1e}", f"{run.value:.4f}"
            ratio = f"{'over ' * (gap >= GAP)}{run.seconds / fastest:.0f}×"
            line([arrays.name, method, rate or "own", *spent, ratio])
            times.append(run.seconds)
        leads.append(min(times) / fastest)
    target("Speed of column generation, over the best no-regret player's", leads, "×", least=20)


if __name__ == "__main__":
    main()
