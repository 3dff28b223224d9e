"""Placing a tree's boxes so that none overlap. Lengths are in points, and y grows downward."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from statdisc.base.types import Floats

_BESIDE = 7  # between siblings
_BELOW = 20  # between a node and its children
_PAGE = 720  # a tree that is wider than this is turned on its side


class Diagram(NamedTuple):
    """The top left corner of each box, the lines between boxes, and the width and height."""

    corners: dict[int, tuple[float, float]]
    edges: list[Floats]
    size: Floats


def arrange(
    children: Mapping[int, Sequence[int]], widths: Mapping[int, float], height: float
) -> Diagram:
    """From the top down if that fits a page, else from left to right. Parents come first."""
    heights = dict.fromkeys(widths, height)
    upright = _hang(children, widths, heights)
    if upright.size[0] <= _PAGE:
        return upright
    corners, edges, size = _hang(children, heights, widths)
    turned = {node: (y, x) for node, (x, y) in corners.items()}
    return Diagram(turned, [edge[:, ::-1] for edge in edges], size[::-1])


def _hang(
    children: Mapping[int, Sequence[int]], widths: Mapping[int, float], heights: Mapping[int, float]
) -> Diagram:
    """Every branch gets a strip of its own, and hangs below its parent."""
    strip: dict[int, float] = {}
    needed: dict[int, float] = {}
    for node in reversed(list(children)):
        needed[node] = sum(strip[child] + _BESIDE for child in children[node]) - _BESIDE
        strip[node] = max(widths[node], needed[node])

    left, top = {0: 0.0}, {0: 0.0}
    for node, below in children.items():
        x = left[node] + (strip[node] - needed[node]) / 2
        for child in below:
            left[child], top[child] = x, top[node] + heights[node] + _BELOW
            x += strip[child] + _BESIDE

    centre: dict[int, float] = {}
    edges = []
    for node, below in reversed(list(children.items())):
        least, most = left[node] + widths[node] / 2, left[node] + strip[node] - widths[node] / 2
        wanted = (centre[below[0]] + centre[below[-1]]) / 2 if below else least
        x = centre[node] = min(max(wanted, least), most)
        for child in below:
            y, bend, to = top[child], top[child] - _BELOW / 2, centre[child]
            edges.append(np.array([(x, y - _BELOW), (x, bend), (to, bend), (to, y)]))

    corners = {node: (centre[node] - widths[node] / 2, top[node]) for node in children}
    return Diagram(corners, edges, np.array([strip[0], max(top[n] + heights[n] for n in top)]))
