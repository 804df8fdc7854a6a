"""Random draws inside kernels. The generator's state is one integer that the caller carries."""

from maylike.kernels.jit import step


@step
def advance(state: int) -> int:
    """Knuth's 64-bit linear congruential generator; only its high bits are used."""
    return state * 6364136223846793005 + 1442695040888963407


@step
def below(state: int, bound: int) -> int:
    """A uniform integer from 0 up to `bound`, which must fit in 31 bits."""
    return ((state >> 32 & 0xFFFFFFFF) * bound) >> 32
