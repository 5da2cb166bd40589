"""Coverage of a polygon, by asking of many points in each pixel whether they lie inside."""

import math

import numpy as np


def regular_polygon(size, sides, radius, rotation, centre, samples=6):
    image = np.zeros((size, size))
    apothem = radius * math.cos(math.pi / sides)
    normals = [math.radians(rotation + 90 + 360 * (side + 0.5) / sides) for side in range(sides)]
    offsets = [(step + 0.5) / samples - 0.5 for step in range(samples)]
    for row, column in np.ndindex(size, size):
        for dy in offsets:
            for dx in offsets:
                x, y = column + dx - centre[0], centre[1] - row - dy
                if all(x * math.cos(n) + y * math.sin(n) <= apothem for n in normals):
                    image[row, column] += 255 / samples**2
    return image
