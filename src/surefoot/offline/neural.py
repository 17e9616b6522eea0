"""Neural regressors: an MLP, a CNN, or the user's own module.

Gradient steps shape the hidden layers, in stages. Every backup then solves for the last layer by
least squares, as in Levine et al., "Shallow Updates for Deep Reinforcement Learning". A backup
between stages is as quick as one of ridge regression, and no gradient noise is left in the values,
where the Bellman recursion would multiply it by 1 / (1 - discount).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from surefoot.arrays import Floats, Integers
from surefoot.core.options import whole_number
from surefoot.core.problem import as_number
from surefoot.errors import InputError, unknown
from surefoot.networks.custom import Factory, check_factory
from surefoot.networks.layers import LAYOUTS
from surefoot.networks.runtime import choose_device, seeded
from surefoot.networks.weights import load_arrays, to_arrays
from surefoot.offline.log import Log
from surefoot.offline.neural_architecture import Architecture
from surefoot.offline.neural_steps import MOST_STEPS, Lesson, descend, new_head
from surefoot.offline.neural_trunk import Trunk
from surefoot.offline.regressor import Array, Fit, Fitter, Inputs, QFunction, Saved
from surefoot.offline.ridge import MOST_FEATURES, Ridge, RidgeQ
from surefoot.offline.saving import nest, part
from surefoot.offline.stages import Staged, standardised

_EPOCHS, _LEAST_STEPS, _USUAL_STEPS = 2, 60, 400
_MOST_BATCH = 1_000_000
_PENALTY, _POOLED_PENALTY, _POOLED_STEPS = 1e-3, 1e-6, 150


@dataclass(frozen=True, eq=False, repr=False)
class NetworkQ(QFunction):
    kind: ClassVar[str] = "network"
    trunk: Trunk
    coefficients: Floats
    """Of the last layer, as in `RidgeQ`."""
    head: dict[str, Array]
    """The last layer that gradient steps use, on standardised targets. A warm start needs it."""

    def __call__(self, observations: Array) -> Array:
        return RidgeQ(self.trunk, self.coefficients)(observations)

    def saved(self) -> Saved:
        return nest({}, {"coefficients": self.coefficients, **self.head}, trunk=self.trunk)

    @classmethod
    def restored(cls, spec: dict[str, Any], arrays: dict[str, Array], network: Any) -> Self:
        head = {name: arrays[name] for name in ("weight", "bias")}
        return cls(part("trunk", spec, arrays, network), arrays["coefficients"], head)


class Network(Staged):
    """What the neural regressors share.

    `steps` is the number of gradient steps in a stage; by default they cover the rows twice, within
    60 to 400.
    """

    def __init__(
        self,
        architecture: Architecture,
        described: str,
        *,
        batch_size: int,
        learning_rate: float,
        steps: int | None = None,
        stages: int | None = None,
        iterations: int | None = None,
        device: str | None = None,
    ) -> None:
        super().__init__(stages, iterations)
        self.architecture, self._described = architecture, described
        self.batch_size = whole_number(batch_size, "batch_size", 2, _MOST_BATCH)
        self.learning_rate = as_number(learning_rate, "learning_rate")
        if self.learning_rate <= 0:
            raise InputError(f"learning_rate must be above 0, not {self.learning_rate:g}.")
        self.steps = None if steps is None else whole_number(steps, "steps", 1, MOST_STEPS)
        self.device = choose_device(device)

    def __repr__(self) -> str:
        names = ("batch_size", "learning_rate", "steps")
        return self.describe(self._described, **{name: getattr(self, name) for name in names})

    def most_rows(self, log: Log) -> int:
        width = self.architecture.features
        return Ridge(lambda batch: np.zeros((len(batch), width))).most_rows(log)

    def fitter(self, inputs: Inputs) -> Fitter:
        return _NetworkFitter(self, inputs)


class MLP(Network):
    """A perceptron with these hidden layers, and ReLU."""

    def __init__(
        self,
        hidden: Sequence[int] = (128, 128),
        *,
        batch_size: int = 256,
        learning_rate: float = 3e-3,
        **settings: Any,
    ) -> None:
        if not isinstance(hidden, Sequence) or not hidden:
            raise InputError(f"hidden must list the layers' widths, as (128, 128), not {hidden!r}.")
        widths = tuple(
            whole_number(width, "each width in hidden", 1, MOST_FEATURES) for width in hidden
        )
        settings |= {"batch_size": batch_size, "learning_rate": learning_rate}
        super().__init__(Architecture("mlp", widths), f"hidden={widths}", **settings)


class CNN(Network):
    """A convolutional network. The layout "pooled" is that of Le, Voloshin and Yue."""

    def __init__(
        self,
        layout: str = "strided",
        *,
        features: int = 256,
        batch_size: int = 64,
        learning_rate: float = 1e-3,
        **settings: Any,
    ) -> None:
        if layout not in LAYOUTS:
            raise unknown("layout", layout, LAYOUTS)
        architecture = Architecture(layout, (whole_number(features, "features", 1, MOST_FEATURES),))
        settings |= {"batch_size": batch_size, "learning_rate": learning_rate}
        super().__init__(architecture, f"{layout!r}, features={features}", **settings)


class OwnNetwork(Network):
    """`factory(observation_shape, outputs)` makes a module; Surefoot adds the last, linear layer.

    The module is asked for `features` outputs. It is given float32 observations, standardised
    unless `standardise` is false.
    """

    def __init__(
        self,
        factory: Factory,
        *,
        features: int = 128,
        standardise: bool = True,
        batch_size: int = 256,
        learning_rate: float = 3e-3,
        **settings: Any,
    ) -> None:
        check_factory(factory)
        self.factory, widths = factory, (whole_number(features, "features", 1, MOST_FEATURES),)
        architecture = Architecture("own", widths, standardise=bool(standardise), factory=factory)
        name = getattr(factory, "__name__", type(factory).__name__)
        described = f"{name}, features={features}, standardise={bool(standardise)}"
        settings |= {"batch_size": batch_size, "learning_rate": learning_rate}
        super().__init__(architecture, described, **settings)


class _NetworkFitter(Fitter):
    def __init__(self, settings: Network, inputs: Inputs) -> None:
        self.settings, self.inputs = settings, inputs
        self.architecture, self.buffers = settings.architecture.suited(
            inputs.log, inputs.observations
        )
        pooled = inputs.counts is not None
        usual = math.ceil(_EPOCHS * len(inputs.actions) / settings.batch_size)
        least = _POOLED_STEPS if pooled else _LEAST_STEPS
        self.steps = settings.steps or min(max(usual, least), _USUAL_STEPS)
        self.penalty = _POOLED_PENALTY if pooled else _PENALTY
        self._kept: tuple[Trunk, Fitter] | None = None

    def last_layer(self, trunk: Trunk) -> Fitter:
        """Least squares on a trunk's features. The latest is kept for a fit that starts there."""
        if self._kept is None or self._kept[0] is not trunk:
            self._kept = None
            # Features are kept for as long as their trunk lives, so they get a trunk of their own.
            own = trunk.on(self.settings.device)
            self._kept = trunk, Ridge(own, penalty=self.penalty).bind(self.inputs)
        return self._kept[1]

    def begin(self, outputs: int, start: QFunction | None, seed: int) -> Fit:
        return _NetworkFit(self, outputs, start if isinstance(start, NetworkQ) else None, seed)


class _NetworkFit(Fit):
    def __init__(
        self, fitter: _NetworkFitter, outputs: int, start: NetworkQ | None, seed: int
    ) -> None:
        self._fitter, self._rng = fitter, np.random.default_rng(seed)
        self._shape = len(fitter.inputs.log.action_labels), outputs
        with seeded(self._seed()):
            self._body = fitter.architecture.start(fitter.buffers)
            self._head = new_head(fitter.architecture.features, *self._shape)
        self._renewing = start is None
        self._last: Fit | None = None
        if start is None:
            self._trunk = Trunk(fitter.architecture, to_arrays(self._body))
        else:
            load_arrays(self._body, start.trunk.saved()[1])
            load_arrays(self._head, start.head)
            self._trunk, ridge = start.trunk, RidgeQ(start.trunk, start.coefficients)
            self._last = fitter.last_layer(start.trunk).begin(outputs, ridge, 0)

    def _seed(self) -> int:
        return int(self._rng.integers(2**63))

    def renew(self) -> None:
        self._renewing = True

    def update(self, targets: Floats) -> None:
        if self._renewing or self._last is None:
            self._renewing, self._last = False, None
            self._train(standardised(targets)[0])
            self._trunk = Trunk(self._fitter.architecture, to_arrays(self._body))
            self._last = self._fitter.last_layer(self._trunk).begin(self._shape[1], None, 0)
        self._last.update(targets)

    def _train(self, targets: Array) -> None:
        inputs, settings = self._fitter.inputs, self._fitter.settings
        with seeded(self._seed(), settings.device):
            descend(
                self._body.to(settings.device),
                self._head.to(settings.device),
                Lesson(inputs.log, inputs.observations, inputs.actions, targets, inputs.counts),
                self._rng,
                steps=self._fitter.steps,
                batch=settings.batch_size,
                learning_rate=settings.learning_rate,
                perceptron=settings.architecture.form == "mlp",
            )

    def predict(self, observations: Integers) -> Array:
        if self._last is None:
            return np.zeros((len(observations), *self._shape))
        return self._last.predict(observations)

    def frozen(self) -> QFunction:
        last = self._last or self._fitter.last_layer(self._trunk).begin(self._shape[1], None, 0)
        ridge = last.frozen()
        assert isinstance(ridge, RidgeQ)
        return NetworkQ(self._trunk, ridge.coefficients, to_arrays(self._head))
