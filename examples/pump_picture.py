"""Draw the README's picture: the demo's two plans, on a pump that wears faster and faster."""

import sys
from pathlib import Path

import surefoot as sf
from surefoot.studies.demo import wearing_faster

PICTURE = Path(__file__).parents[1] / "docs" / "images" / "pump.png"


def draw(path):
    model, problem = sf.demo_model(), sf.demo_problem()
    exact = problem.under("none")
    plans = {"trusting plan": sf.solve(model, exact), "robust plan": sf.solve(model, problem)}
    faster = sf.Shift.function(
        "faster wear, %",
        lambda pump, percent: wearing_faster(pump, percent / 100),
        range(0, 55, 5),
        unshifted=0,
    )
    sf.stress(plans, model, exact, faster).figures()["curves"].savefig(path, dpi=100)


if __name__ == "__main__":
    draw(sys.argv[1] if len(sys.argv) > 1 else PICTURE)
