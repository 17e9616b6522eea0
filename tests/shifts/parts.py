"""What the tests of stress share."""

import surefoot as sf

WALK, WAIT = {0: 1}, {0: 0}
LEDGE = sf.Problem(maximize="reward", constraints=["fall <= 0.3"], discount=0.5)
BRAKING = sf.Problem(maximize="reward", constraints=["distance <= 40"], discount=1)


def values(test, aim=1, **names):
    return [point.values[aim].value for point in test.curve(**names).points]


def distance(speed=20.0, grip=0.8, pedal=1.0):
    return speed**2 / (2 * grip * 9.81 * pedal)


class Cells:
    """A `progress` that counts the cells that were run, as against found in a checkpoint."""

    def __init__(self):
        self.run = self.done = self.total = 0

    def __call__(self, done, total):
        self.run += total == self.total and done > self.done
        self.done, self.total = done, total
