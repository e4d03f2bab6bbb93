"""The two-loop recursion of L-BFGS, on dot products instead of vectors (Chen, Wang and Zhou 2014).

So an iteration reads the history twice: once for the products, and once for the direction.
"""

import numpy as np
from numpy.typing import NDArray

from fastcrf.training.preconditioner import Preconditioner
from fastcrf.training.vectors import Vector

# The share of the preconditioner's step to take while there is no history.
FIRST_GAMMA = 0.3
# The usual factor, s . y / y . M^-1 y, errs on the short side and jumps from pair to pair. So it is
# raised by the first of these, and the last factor has the second as its share in a geometric mean.
BOLDNESS, INERTIA = 1.3, 0.7


class Curvature:
    """Products among the gradient g and the remembered pairs: a step s, and its change y of g."""

    def __init__(self, memories: int) -> None:
        self.forget()
        self.written = 0  # places that ever held a pair
        self.sg = self.yg = np.zeros(0)
        self.sy, self.yy = np.zeros((2, memories, memories))  # s[i] . y[j] for i no later than j

    def forget(self) -> None:
        self.pairs: list[int] = []  # the places in the history of those in use, oldest first
        self.gamma = FIRST_GAMMA  # the factor on the preconditioner's step

    def make_room(self) -> int:
        free = set(range(len(self.sy))).difference(self.pairs)
        place = min(free) if free else self.pairs.pop(0)
        self.written = max(self.written, place + 1)
        return place

    def add(self, new: int, products: list[float]) -> None:
        """For each place, the products of its s and then of its y with the new y and the new g."""
        sy, self.sg, yy, self.yg = np.reshape(products, (-1, 4)).T
        self.sy[: self.written, new] = sy
        self.yy[: self.written, new] = self.yy[new, : self.written] = yy
        if sy[new] > 0 and yy[new] > 0:
            self.pairs.append(new)

    def update_gamma(self, bundled: NDArray[np.float64], preconditioner: Preconditioner) -> None:
        """From the latest pair. `bundled` has the bundled weights' part of g, then each s and y."""
        if self.pairs:
            last = self.pairs[-1]
            square = preconditioner.square(bundled[2 + 2 * last], self.yy[last, last])
            latest = BOLDNESS * self.sy[last, last] / max(square, 1e-300)
            inertia = INERTIA if len(self.pairs) > 1 else 0
            self.gamma = self.gamma**inertia * latest ** (1 - inertia)

    def direction(
        self, bundled: NDArray[np.float64], preconditioner: Preconditioner
    ) -> tuple[NDArray[np.float32], Vector]:
        """In terms of g and then each s and y; and for the bundled weights, as a vector.

        For the other weights the preconditioner is the identity, since their scale is in the rows.
        It comes after `update_gamma`, and takes the same arguments.
        """
        count, sy, shares = self.written, self.sy, preconditioner.shares
        g, s, y = bundled[0], bundled[1::2], bundled[2::2]
        of_g, of_s, of_y = -1.0, np.zeros(count), np.zeros(count)
        for i in reversed(self.pairs):
            of_y[i] = -(of_g * self.sg[i] + sy[i, :count] @ of_y) / sy[i, i]
        alphas = -of_y

        of_g, of_y = self.gamma * of_g, self.gamma * of_y
        plain = of_g * g + np.einsum("i,ij->j", of_y, y)
        solved = preconditioner.solve(plain)
        change = np.einsum("ij,j->i", y, solved - plain * shares)

        for i in self.pairs:
            along = of_g * self.yg[i] + self.yy[i, :count] @ of_y + sy[:count, i] @ of_s
            of_s[i] = alphas[i] - (along + change[i]) / sy[i, i]
        coefficients = np.array([of_g, *np.column_stack([of_s, of_y]).ravel()], np.float32)
        return coefficients, solved + np.einsum("i,ij->j", of_s, s) * shares
