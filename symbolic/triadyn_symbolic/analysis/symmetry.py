"""Players who are alike split the update matrix into small blocks."""

from collections.abc import Sequence

from triadyn_symbolic.algebra.ring import Ratio, Ring
from triadyn_symbolic.model.step_map import StepMap

Rows = Sequence[dict[int, Ratio]]


def blocks_of(ring: Ring, matrix: Rows, step_map: StepMap) -> list[tuple[Rows, int]] | None:
    """Matrices whose polynomials, each to its power, multiply to the whole one. None if no two variables are alike.

    The differences within a class of n like variables give one block n − 1 times, and all their means give another.
    """
    own = [[i for i, slot in enumerate(step_map.slots) if slot.variable == v] for v in step_map.variables]
    classes: list[list[list[int]]] = []
    for places in own:
        like = next((members for members in classes if _can_swap(ring, matrix, members[0], places)), None)
        if like is None:
            classes.append([places])
        else:
            like.append(places)
    if len(classes) == len(own):
        return None

    def entry(row: int, column: int) -> Ratio:
        return matrix[row].get(column, ring.zero)

    means = [group for members in classes for group in zip(*members)]
    blocks: list[tuple[Rows, int]] = [
        ([{j: sum((entry(row, c) for c in group), ring.zero) for j, group in enumerate(means)} for row, *_ in means], 1)
    ]
    for first, second, *others in (members for members in classes if len(members) > 1):
        pairs = list(enumerate(zip(first, second)))
        blocks.append(([{j: entry(row, a) - entry(row, b) for j, (a, b) in pairs} for row in first], 1 + len(others)))
    return blocks


def _can_swap(ring: Ring, matrix: Rows, first: list[int], second: list[int]) -> bool:
    swap = dict(zip(first + second, second + first))
    return len(first) == len(second) and all(
        (value - matrix[swap.get(i, i)].get(swap.get(j, j), ring.zero)).numerator.is_zero()
        for i, row in enumerate(matrix)
        for j, value in row.items()
        if i in swap or j in swap
    )
