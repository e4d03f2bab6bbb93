"""The two-loop recursion of L-BFGS, on dot products instead of vectors (Chen, Wang and Zhou 2014).

So an iteration reads the history twice: once for the products, and once for the direction.
"""

import numpy as np
from numpy.typing import NDArray


class Curvature:
    """Products among the gradient g and the remembered pairs: a step s, and its change y of g."""

    def __init__(self, memories: int) -> None:
        self.pairs: list[int] = []  # the places in the history of those in use, oldest first
        self.written = 0  # places that ever held one
        self.sy, self.yy = np.zeros((2, memories, memories))  # s[i] . y[j] for i no later than j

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

    def coefficients(self) -> NDArray[np.float32]:
        """The direction, in terms of g and then each s and y."""
        count, sy = self.written, self.sy
        of_g, of_s, of_y = -1.0, np.zeros(count), np.zeros(count)
        for i in reversed(self.pairs):
            of_y[i] = -(of_g * self.sg[i] + sy[i, :count] @ of_y) / sy[i, i]
        alphas = -of_y
        if self.pairs:
            newest = self.pairs[-1]
            gamma = sy[newest, newest] / self.yy[newest, newest]
            of_g, of_y = gamma * of_g, gamma * of_y
        for i in self.pairs:
            along = of_g * self.yg[i] + self.yy[i, :count] @ of_y + sy[:count, i] @ of_s
            of_s[i] = alphas[i] - along / sy[i, i]
        return np.array([of_g, *np.column_stack([of_s, of_y]).ravel()], np.float32)
