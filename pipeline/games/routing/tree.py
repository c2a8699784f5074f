"""The minimum spanning tree of the stops that are left. No route through them is shorter than it."""

from typing import Any

import numpy as np
from numba import njit

_kernel: Any = njit(cache=True)


@_kernel
def spanning_tree(distances: np.ndarray) -> np.ndarray:
    """The minimum spanning tree, by Prim's algorithm and rooted at point 0, as five rows with a column for each point.

    edge    the length of the edge to the point's parent
    depth   the length of its path to the root
    branch  the total length of its subtree
    height  the length of the longest path down from it
    degree  its number of edges
    """
    count = len(distances)
    rows = np.zeros((5, count))
    edge, depth, branch, height, degree = rows[0], rows[1], rows[2], rows[3], rows[4]
    edge[:] = distances[0]
    parent = np.zeros(count, np.int64)
    order = np.zeros(count, np.int64)
    outside = np.arange(count) > 0
    for added in range(1, count):
        point = order[added] = np.where(outside, edge, np.inf).argmin()
        outside[point] = False
        depth[point] = depth[parent[point]] + edge[point]
        for other in range(count):
            if outside[other] and distances[point, other] < edge[other]:
                edge[other] = distances[point, other]
                parent[other] = point
    for point in order[:0:-1]:
        above = parent[point]
        branch[above] += branch[point] + edge[point]
        height[above] = max(height[above], height[point] + edge[point])
        degree[above] += 1
        degree[point] += 1
    return rows
