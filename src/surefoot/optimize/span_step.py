"""The trust-region step, solved in the span of H⁻¹[g, u].

The program is that of Achiam et al., Constrained Policy Optimization:

    maximise gᵀx  subject to  q_i + u_iᵀx <= 0  and  ½xᵀHx <= δ.

Its shortest maximiser lies in that span, so the Gram matrix [g, u]ᵀH⁻¹[g, u] determines it,
whether H is a table's diagonal or a network's conjugate-gradient solve. A change of variables
makes the trust region the unit ball and every row a unit vector. All tolerances apply there, so
none depends on the units of the objective, a cost or the radius.
"""

import math
from dataclasses import dataclass

import numpy as np

from surefoot.arrays import EPSILON, Floats

# A step along an eigenvector of the normalised Gram matrix has its length wrong by ε/eigenvalue;
# leaving the direction out forgoes √eigenvalue of the objective. This cut keeps both small.
_GRAM_RESOLUTION = math.pow(EPSILON, 0.75)

# The multiplier of a ball that does not bind. Too small to outweigh any real multiplier, it
# decides only among maximisers, and there prefers the shortest.
_SLACK_BALL = EPSILON**4

# A plane whose squared distance from the centre is this near to one touches the unit ball.
_TOUCHING = 8 * EPSILON

# No violation beyond this, relative to the step's length, is ever put down to rounding.
_WORST_ROUNDING = 4 * math.sqrt(EPSILON)


def solve_in_span(gram: Floats, violations: Floats, radius: float) -> Floats | None:
    """Coefficients c of the shortest maximiser x = H⁻¹[g, u]c, or None if no x is feasible.

    `gram` is [g, u]ᵀH⁻¹[g, u] with g at index 0, `violations` is q and `radius` is δ.
    """
    rows, lengths, to_coefficients, tolerance = _factor(gram)
    reach = math.sqrt(2 * radius)
    program = BallProgram.from_unit_rows(rows[1:], lengths[1:] * reach, violations, tolerance)
    best = program.maximize(rows[0])
    return None if best is None else reach * (to_coefficients @ best.point)


def recover_in_span(gram: Floats, violations: Floats, radius: float) -> Floats | None:
    """Coefficients of the shortest step that minimises max_i (q_i + u_iᵀx) / √(u_iᵀH⁻¹u_i).

    The arguments are those of `solve_in_span`; the coefficient of g is zero. Costs with no
    gradient are left out. The result is None if that leaves no cost, or none of the violated ones.
    """
    if len(violations) == 0:
        return None
    rows, lengths, to_coefficients, tolerance = _factor(gram[1:, 1:])
    reach = math.sqrt(2 * radius)
    point = BallProgram.from_unit_rows(rows, lengths * reach, violations, tolerance).recover()
    return None if point is None else np.concatenate(([0.0], reach * (to_coefficients @ point)))


def _factor(gram: Floats) -> tuple[Floats, Floats, Floats, float]:
    """Unit rows with the Gram matrix's angles, their lengths, the map back, and their error."""
    lengths = np.sqrt(np.maximum(gram.diagonal(), 0.0))
    inverse = np.divide(1.0, lengths, out=np.zeros(len(lengths)), where=lengths > 0)[:, None]
    cosines = inverse * gram * inverse.T
    # Conjugate gradient leaves the matrix a little asymmetric, or even indefinite.
    values, vectors = np.linalg.eigh((cosines + cosines.T) / 2)
    kept = values > _GRAM_RESOLUTION
    roots, vectors = np.sqrt(values[kept]), vectors[:, kept] * (inverse > 0)
    tolerance = min(_GRAM_RESOLUTION / roots.min(initial=1.0), math.sqrt(EPSILON))
    return vectors * roots, lengths, inverse * vectors / roots, float(tolerance)


@dataclass(frozen=True)
class Maximizer:
    """The shortest maximiser, and what describes the others.

    Unless it is `unique`, the maximisers are the feasible points at which the `binding`
    constraints hold with equality.
    """

    point: Floats
    unique: bool
    binding: tuple[int, ...]


@dataclass(frozen=True)
class BallProgram:
    """The set of y with ‖y‖ <= 1 and normals·y <= offsets; `tolerance` is the normals' error.

    Constraints with a zero gradient are left out, and `stuck` tells if one of them is violated.
    """

    normals: Floats
    offsets: Floats
    tolerance: float
    stuck: bool

    @classmethod
    def from_unit_rows(
        cls, rows: Floats, lengths: Floats, violations: Floats, tolerance: float
    ) -> BallProgram:
        """The program with the constraints violations + lengths·(rows·y) <= 0."""
        moves = lengths > 0
        with np.errstate(over="ignore"):
            offsets = -violations[moves] / lengths[moves]
        # Finite, with room to subtract one from another.
        far = np.finfo(np.float64).max / 4
        offsets = np.minimum(np.maximum(offsets, -far), far)
        return cls(rows[moves], offsets, tolerance, bool((violations[~moves] > 0).any()))

    def maximize(self, objective: Floats, equalities: tuple[int, ...] = ()) -> Maximizer | None:
        """Maximise a unit or zero objective; None if the set is empty beyond rounding.

        `equalities` are independent constraints that must hold with equality.
        """
        if self.stuck or self.offsets.min(initial=0.0) < -1 - self.tolerance:
            return None
        return _DualSearch(self, self.offsets, objective, equalities, elastic=False).run()

    def recover(self) -> Floats | None:
        """The shortest point of the ball that minimises max(normals·y − offsets)."""
        if len(self.offsets) == 0 or (self.stuck and self.offsets.min() >= 0):
            return None
        # Start from the most that the worst constraint could gain alone, and give way from there.
        offsets = (self.offsets - self.offsets.min()) - 1
        nothing = np.zeros(self.normals.shape[1])
        best = _DualSearch(self, offsets, nothing, (), elastic=True).run()
        return None if best is None else best.point


class _Face:
    """A QR factorisation of independent unit normals."""

    def __init__(self, normals: Floats) -> None:
        if len(normals) > 1:
            self.basis, self.triangle = np.linalg.qr(normals.T)
            self.inverse = np.linalg.inv(self.triangle)
        else:
            # The commonest faces need no LAPACK call, whose overhead would be most of the time.
            self.basis, self.triangle = normals.T, np.sqrt(normals @ normals.T)
            self.basis, self.inverse = self.basis / self.triangle.diagonal(), 1 / self.triangle
        self.sensitivity = np.sqrt((self.inverse**2).sum(axis=1))

    def nearest(self, offsets: Floats) -> tuple[Floats, Floats]:
        """The shortest y with normals·y = offsets, and its weights on the normals."""
        # Multiplying by the inverse would miss the planes when they are nearly parallel.
        many = len(offsets) > 1
        along = np.linalg.solve(self.triangle.T, offsets) if many else offsets @ self.inverse
        return self.basis @ along, self.inverse @ along

    def split(self, vector: Floats, tolerance: float) -> tuple[Floats, Floats, float]:
        """A unit vector's weights on the normals, the rest and its length, with noise zeroed."""
        along = vector @ self.basis
        weights = self.inverse @ along
        noise = tolerance * (1 + np.abs(weights).sum())
        weights[np.abs(weights) <= noise * self.sensitivity] = 0.0
        rest = vector - self.basis @ along
        # Once more, because a short remainder is later stretched to the edge of the ball.
        rest -= self.basis @ (rest @ self.basis)
        length = math.sqrt(rest @ rest)
        return weights, rest, length if length > noise else 0.0


class _DualSearch:
    """An active-set method on the dual: minimise ‖objective − normalsᵀμ‖ + offsetsᵀμ, μ >= 0.

    Each round takes in the most violated constraint, then moves μ towards its closed-form optimum
    for the active constraints, dropping any whose multiplier reaches zero. Where those constraints
    leave no point in the ball, μ moves along a ray instead. A ray that nothing blocks proves how
    far all offsets must give: an `elastic` search gives that much and goes on, and any other
    forgives only rounding. The search stops when no constraint is violated.
    """

    def __init__(
        self,
        program: BallProgram,
        offsets: Floats,
        objective: Floats,
        equalities: tuple[int, ...],
        elastic: bool,
    ) -> None:
        self.normals, self.tolerance = program.normals, program.tolerance
        self.offsets, self.objective, self.elastic = offsets, objective, elastic
        self.fixed = len(equalities)
        self.given, self.doubt = 0.0, 1.0
        self.multipliers = np.zeros(len(offsets))
        self._activate(list(equalities))

    def run(self) -> Maximizer | None:
        seen: set[tuple[float, frozenset[int]]] = set()
        while (best := self._settle()) is not None:
            state = (self.given, frozenset(self.active))
            if state in seen:
                self._coarsen()
                seen.clear()
            seen.add(state)
            excess = self.normals @ best.point - self.offsets
            excess[self.active] = 0.0
            size = max(math.sqrt(best.point @ best.point), self.given)
            if excess.max(initial=0.0) <= min(self.doubt * self.tolerance, _WORST_ROUNDING) * size:
                return best
            worst = int(excess.argmax())
            if not self._take_in(worst, float(excess[worst]), size):
                break
        return None

    def _coarsen(self) -> None:
        """Widen what counts as zero, after a face has come back.

        That takes a quantity at the edge of its tolerance, read as zero on one face and not on
        the next. With a wider tolerance both read it alike.
        """
        self.doubt *= 4
        if self.doubt * self.tolerance > 1:
            raise ArithmeticError("The trust-region step cannot be resolved in double precision.")

    def _settle(self) -> Maximizer | None:
        """Drop constraints until the optimum on the active ones has no negative multiplier."""
        while True:
            centre, centre_weights = self.face.nearest(self.offsets[self.active])
            room = 1 - float(centre @ centre)
            if room < -_TOUCHING:
                if self._advance(-centre_weights) is None:
                    gap = self._gap(-room, centre_weights)
                    if not self._give(gap, -centre_weights, 1.0):
                        return None
                continue
            weights, rest, slope = self.face.split(self.objective, self.doubt * self.tolerance)
            spare = math.sqrt(room) if room > self.doubt * _TOUCHING else 0.0
            ball = slope / max(spare, EPSILON) if slope else _SLACK_BALL
            target = weights - ball * centre_weights
            if (odds := self._advance(target)) is not None:
                # A ray along the target and the segment to it meet zero in the same order. The
                # ray keeps the slack ball's tiny multipliers, which a difference would round away.
                self.multipliers /= 1 + odds
                continue
            self.multipliers[self.active] = target
            point = centre + rest * (spare / slope) if slope else centre
            binding = tuple(
                row for k, row in enumerate(self.active) if k < self.fixed or weights[k] > 0
            )
            return Maximizer(point, slope > 0 or len(binding) == len(point), binding)

    def _take_in(self, row: int, excess: float, size: float) -> bool:
        """Make a violated constraint active; False if it cannot be met."""
        weights, _, distance = self.face.split(self.normals[row], self.tolerance)
        if not distance:
            # It depends on the active constraints, so it can only take the place of one.
            step = self._advance(-weights)
            if step is None:
                return self._give(excess, np.append(-weights, 1.0), size)
            self.multipliers[row] = step
        self._activate([*self.active, row])
        return True

    def _advance(self, ray: Floats) -> float | None:
        """Move μ along a ray until one multiplier is zero, and drop it; None if none falls."""
        falling = self.fixed + (ray[self.fixed :] < 0).nonzero()[0]
        if len(falling) == 0:
            return None
        current = self.multipliers[self.active]
        steps = np.maximum(current[falling], 0.0) / -ray[falling]
        first, step = int(falling[steps.argmin()]), float(steps.min())
        self.multipliers[self.active] = current + step * ray
        self.multipliers[self.active[first]] = 0.0
        self._activate(self.active[:first] + self.active[first + 1 :])
        return step

    def _gap(self, overshoot: float, weights: Floats) -> float:
        """How far the offsets must give, times ‖weights‖₁, for a face that misses the ball."""
        if self.elastic:
            # Where the face first touches the ball is a quadratic's root. Going straight there
            # saves several Newton steps, and is proved necessary if no weight changes sign.
            drift, drift_weights = self.face.nearest(np.ones(len(weights)))
            total = -float(weights.sum())
            discriminant = total**2 - overshoot * float(drift @ drift)
            if discriminant > 0:
                amount = overshoot / (total + math.sqrt(discriminant))
                if (weights + amount * drift_weights).max() <= 0:
                    return amount * total
        distance = math.sqrt(1 + overshoot)
        return distance * (distance - 1)

    def _give(self, gap: float, ray: Floats, size: float) -> bool:
        """Relax the offsets by the least amount that a ray proves necessary, if that is allowed."""
        amount = max(gap / float(np.abs(ray).sum()), EPSILON * size)
        self.given += amount
        shift = np.full(len(self.offsets), amount)
        shift[self.active[: self.fixed]] *= np.sign(ray[: self.fixed])
        self.offsets = self.offsets + shift
        return self.elastic or self.given <= self.tolerance * size

    def _activate(self, active: list[int]) -> None:
        self.active = active
        self.face = _Face(self.normals[active])
