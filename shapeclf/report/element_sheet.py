"""Draw learned hit-or-miss elements on one sheet."""

import math
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.patches import Patch

from shapeclf._util.output import atomic_file, safe_text
from shapeclf.features.elements import DONT_CARE, HIT, MISS, Elements

KEY = {"hit": HIT, "miss": MISS, "don't-care": DONT_CARE}
INCHES = 1.6


def save_elements(elements: Elements, path: Path) -> None:
    """Write every element under its name, with a key to the colours."""
    count = len(elements.names)
    across = min(count, max(6, math.ceil(math.sqrt(count))))
    down = math.ceil(count / across)
    figure = Figure((INCHES * max(across, 2.5), (INCHES + 0.2) * down + 0.4), layout="constrained")
    for place, name in enumerate(elements.names, 1):
        axes = figure.add_subplot(down, across, place, xticks=[], yticks=[])
        axes.imshow(elements.picture(name), interpolation="nearest")
        axes.set_title(safe_text(name), size=10, parse_math=False)
    key = [
        Patch(facecolor="#" + bytes(colour).hex(), edgecolor="grey", label=words)
        for words, colour in KEY.items()
    ]
    figure.legend(handles=key, loc="outside lower center", ncols=len(key), frameon=False)
    with atomic_file(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower())
