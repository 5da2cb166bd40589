"""The boxes of a label mask, pixel by pixel."""


def boxes(ids):
    points = {}
    for y, row in enumerate(ids.tolist()):
        for x, number in enumerate(row):
            if number:
                points.setdefault(number, []).append((x, y))
    found = {}
    for number, places in points.items():
        xs, ys = [x for x, _ in places], [y for _, y in places]
        found[number] = (min(xs), min(ys), max(xs) - min(xs) + 1, max(ys) - min(ys) + 1)
    return found
