"""A picture of how the grid descriptor of one image comes about."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from shapeclf.features.bank import Bank
from shapeclf.features.grid import Grid
from shapeclf.features.matching import Matches, cell_edges, score
from shapeclf.segment.shape import Shape

SHOWN = 16  # Rotations drawn of each bank.
MAP_SIDE = 600  # A larger map is drawn from the best score of each block.


def bank_figure(grid: Grid, shape: Shape, title: str = "") -> Figure:
    """Draw, in a row for each bank: its templates, its best matches, its map and its descriptor."""
    figure = Figure(figsize=(14, 3.6 * len(grid.banks) + 0.3), layout="constrained")
    figure.suptitle(title, parse_math=False)
    rows = figure.subplots(len(grid.banks), 4, squeeze=False)
    for axes, (name, bank) in zip(rows, grid.banks.items(), strict=True):
        best = grid.matchers[name].best(shape.cover, grid.grid)
        _draw_bank(axes[0], name, bank)
        _draw_matches(axes[1], shape.cover, bank, best)
        _draw_map(axes[2], score(grid.matchers[name].map(shape.cover), grid.alpha), grid.grid)
        _draw_descriptor(axes[3], score(best.cost, grid.alpha).reshape(grid.grid, grid.grid))
    for panel in rows.flat:
        panel.set_axis_off()
    figure.colorbar(rows[0, 3].images[0], ax=rows[:, 3], label="score")
    return figure


def _draw_bank(axes: Axes, name: str, bank: Bank) -> None:
    count = len(bank.templates)
    shown = min(count, SHOWN)
    across = int(np.ceil(np.sqrt(shown)))
    for place, index in enumerate(i * count // shown for i in range(shown)):
        y, x = divmod(place, across)
        extent = (x + 0.125, x + 0.875, y + 0.75, y)
        axes.imshow(bank.templates[index], cmap="gray", vmin=0, vmax=255, extent=extent)
        axes.add_patch(Rectangle((x + 0.125, y), 0.75, 0.75, fill=False, color="grey", lw=0.6))
        axes.text(x + 0.5, y + 0.78, f"{bank.angle(index):.0f}°", ha="center", va="top", size=8)
    axes.set(xlim=(0, across), ylim=(across, 0), title=f"{name}: {shown} of {count} rotations")


def _draw_matches(axes: Axes, image: np.ndarray, bank: Bank, best: Matches) -> None:
    height, width = image.shape
    step = -(-max(height, width) // MAP_SIDE)
    extent = (-0.5, width - 0.5, height - 0.5, -0.5)
    axes.imshow(image[::step, ::step], cmap="gray", vmin=0, vmax=255, extent=extent)
    for match in best.table:
        axes.plot(*bank.sketch(*match[1:]).T, color="tab:orange", scalex=False, scaley=False)
    axes.set_title("Best match in each cell")


def _draw_map(axes: Axes, scores: np.ndarray, grid: int) -> None:
    height, width = scores.shape
    step = -(-max(height, width) // MAP_SIDE)
    for axis, length in enumerate((height, width)):
        scores = np.maximum.reduceat(scores, np.arange(0, length, step), axis)
    axes.imshow(scores, cmap="magma", vmin=0, vmax=255, extent=(0, width, height, 0))
    axes.hlines(cell_edges(height, grid)[1:-1], 0, width, color="white", linewidth=0.8)
    axes.vlines(cell_edges(width, grid)[1:-1], 0, height, color="white", linewidth=0.8)
    axes.set_title("Activation map")


def _draw_descriptor(axes: Axes, cells: np.ndarray) -> None:
    axes.imshow(cells, cmap="magma", vmin=0, vmax=255)
    axes.set_title("Descriptor")
    if len(cells) > 6:  # The labels would not fit.
        return
    for number, ((row, column), value) in enumerate(np.ndenumerate(cells), 1):
        axes.text(
            column,
            row,
            f"cell{number}\n{value:.1f}",
            color="black" if value > 160 else "white",
            size=min(11, 44 / len(cells)),
            ha="center",
            va="center",
        )
