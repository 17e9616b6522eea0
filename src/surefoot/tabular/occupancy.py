"""Where a chain goes, and its expected discounted visits to each state."""

from typing import Any

import numpy as np

from surefoot.arrays import EPSILON, Flags, Floats
from surefoot.tabular.certificate import MANY_SWEEPS, Stall
from surefoot.tabular.chain import Residual, dot, reverse
from surefoot.tabular.layout import Chain
from surefoot.tabular.world import World


def occupancy(
    world: World, chain: Chain, accuracy: float, start: Floats | None = None
) -> tuple[Floats, float]:
    """Expected discounted visits to each state, and a bound on the sum of their errors."""
    reversed_chain, solver = reverse(chain, world.initial), world.reversed_solver
    # Starting with the right total leaves only the modes that mixing removes.
    visits = world.initial * (1 if world.ends else world.horizon) if start is None else start
    stall = Stall(world)
    # A state's backup sums over its predecessors, which can far outnumber a row's successors.
    state_rounding = np.diff(reversed_chain.start) * (EPSILON / 8)
    while True:
        visits = solver.solve(reversed_chain, visits, accuracy / world.horizon / 2, MANY_SWEEPS)
        visits, residual = solver.step(reversed_chain, visits)
        total = float(np.abs(visits).sum())
        noise = world.rounding * total
        error = world.horizon * (world.discount * residual.total + noise)
        bound = error + world.horizon * dot(state_rounding, np.abs(visits))
        summed = Residual(0.0, residual.total, total)
        if error <= accuracy or residual.total <= 2 * noise or stall.reached(summed):
            return visits, bound


def reached(world: World, chain: Chain, sources: Flags) -> Flags:
    """The states that get any visits at all from these."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import breadth_first_order

    found, size = sources.copy(), world.size
    if world.discount > 0:
        # One extra node leads to every source, so that one search finds them all.
        heads = np.append(chain.successor, np.flatnonzero(sources)).astype(np.int64)
        weights = np.append(chain.probability, np.ones(np.count_nonzero(sources)))
        starts = np.append(chain.start, len(heads)).astype(np.int64)
        graph: Any = csr_array((weights, heads, starts), shape=(size + 1, size + 1))
        graph.eliminate_zeros()
        found[breadth_first_order(graph, size, return_predecessors=False)[1:]] = True
    return found
