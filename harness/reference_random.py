"""The random number generator of the reference experiments (docs/reference-experiments.md).

Its output is fixed: the reference figures and the prompts in stored runs depend on it.
"""

from collections.abc import Mapping, Sequence

REFERENCE_SEED = 20260218

_MODULUS = 2**32
_MASK = _MODULUS - 1
_MULTIPLIER = 1664525
_INCREMENT = 1013904223


def _hash_seed(seed: int) -> int:
    """Apply MurmurHash3's 32-bit finaliser, so that consecutive seeds give unrelated states."""
    state = seed & _MASK
    state ^= state >> 16
    state = (state * 0x85EBCA6B) & _MASK
    state ^= state >> 13
    state = (state * 0xC2B2AE35) & _MASK
    return state ^ (state >> 16)


class LinearCongruentialGenerator:
    """A 32-bit generator whose sequence is the same on every platform and Python version.

    Args:
        seed: Any integer. Only its lowest 32 bits are used.
    """

    __slots__ = ("_state",)

    def __init__(self, seed: int) -> None:
        self._state = _hash_seed(seed)

    def draw_uniform(self) -> float:
        """Return the next value, uniformly distributed in [0, 1)."""
        self._state = (self._state * _MULTIPLIER + _INCREMENT) & _MASK
        return self._state / _MODULUS

    def draw_choice[Option](self, options: Sequence[Option]) -> Option:
        """Return one element of `options`, each with equal probability."""
        return options[int(self.draw_uniform() * len(options))]

    def draw_weighted_choice[Option](self, probabilities: Mapping[Option, float]) -> Option:
        """Return one key of `probabilities`, whose values must sum to 1."""
        threshold = self.draw_uniform()
        cumulative_probability = 0.0
        for option, probability in probabilities.items():
            cumulative_probability += probability
            if cumulative_probability > threshold:
                return option
        return list(probabilities)[-1]
