"""Time every command and public Python call as a whole process, beside its floor and its peer.

    python benchmarks/sweep.py [--many 20000]

The floor starts Python and decodes the same files with Pillow, on all cores where they are many
or large. The peer is HOG with an SVM, as a process of its own. Prints a Markdown table.
"""

import argparse
import tempfile
import time
from contextlib import chdir
from functools import cache
from pathlib import Path

from markdown_table import print_header, print_row
from PIL import Image
from processes import run
from servers import Client, listening

from shapeclf.synth.parts import write_parts

FLOOR = """
import multiprocessing, pathlib, sys
import numpy
from PIL import Image
def decode(path):
    return numpy.asarray(Image.open(path)).size
files = list(pathlib.Path(sys.argv[1]).rglob("*.png"))
if len(files) > 1 and sum(file.stat().st_size for file in files) > 2e6:
    multiprocessing.get_context("fork").Pool().map(decode, files)
else:
    list(map(decode, files))
"""
PEER = f"""
import pickle, sys
sys.path.append({str(Path(__file__).resolve().parent)!r})
import peers
from shapeclf.io.collection import find_images
verb, folder, path = sys.argv[1:]
items = list(find_images(folder))
if verb == "fit":
    pickle.dump(peers.hog_svm(peers.plain_crop).fit(items), open(path, "wb"))
else:
    pickle.load(open(path, "rb")).accuracy(items)
"""
TWO = ("--shapes", "heptagon,star6")
LARGE = ("--size", 3464, "--scale", "0.3,0.8", "--shift", 500)
MANY_CLASSES = [
    f"{kind}{n}{style}"
    for n in range(3, 36)
    for kind, style in (("star", ""), ("polygon", ""), ("star", "-outline"))
]


def inputs(many):
    """How each folder is generated. None of these shapes had a part in tuning."""
    return {
        "1": ("--shapes", "star6", "--count", 1),
        "100": (*TWO, "--count", 50),
        "100 noisy": (*TWO, "--count", 50, "--noise", 20),
        f"{many:,}": (*TWO, "--count", many // 2),
        "1 × 12 MP": ("--shapes", "star6", "--count", 1, *LARGE),
        "20 × 12 MP noisy": (*TWO, "--count", 10, *LARGE, "--noise", 8),
        "990 of 99 classes": ("--shapes", ",".join(MANY_CLASSES), "--count", 10),
    }


def draw_others():
    """Good parts to inspect, small and large, and a table of boxes in scenes of 100 shapes."""
    for name, count, side in (
        ("1 part", 1, 512),
        ("100 parts", 100, 512),
        ("10 × 4 MP parts", 10, 2048),
    ):
        write_parts(Path(name, "good"), "lever", "good", count, 100 + count, side)
    Path("10 scenes").mkdir()
    files, rows = sorted(Path("100").glob("*/*.png")), ["path,label,xmin,ymin,xmax,ymax"]
    for turn in range(10):
        scene = Image.new("L", (2100, 2100))
        for place, file in enumerate(files):
            x, y = 210 * (place % 10), 210 * (place // 10)
            scene.paste(Image.open(file).rotate(9 * turn), (x, y))
            rows.append(f"10 scenes/{turn}.png,{file.parent.name},{x},{y},{x + 210},{y + 210}")
        scene.save(f"10 scenes/{turn}.png")
    Path("boxes.csv").write_text("\n".join(rows))


def cases(many):
    """Yield a title, the input folder, the command's words or Python code, and the peer's job."""
    folders, bulk, wide = list(inputs(many)), f"{many:,}", "990 of 99 classes"
    models = dict.fromkeys(folders, "100") | {wide: wide}
    new = ("-o", "new", "--force")
    yield "--help", None, ("--help",), None
    yield "demo", None, ("demo", "-o", "tour"), None
    for name in ("100", "100 noisy", "20 × 12 MP noisy", wide, bulk):
        yield "evolve-rules", name, ("evolve-rules", name, "-o", f"{name}.model"), ("fit", name)
    yield "train-hmt", "100", ("train-hmt", "100", *new), None
    for name in folders:
        model = f"{models[name]}.model"
        yield "predict", name, ("predict", model, name, *new), ("score", models[name])
    for name in ("100", wide, bulk):
        yield "evaluate", name, ("evaluate", f"{models[name]}.model", name), ("score", models[name])
    for name in folders[:-1]:
        yield "describe", name, ("describe", name, *new), None
    for name in ("1", "100 noisy", "20 × 12 MP noisy", bulk):
        yield "isolate", name, ("isolate", name, "-o", f"{name}.found"), None
    yield "predict --objects", "1 × 12 MP", ("predict", "100.model", "1 × 12 MP", "--objects"), None
    for name in ("1", "1 × 12 MP"):
        words = ("explain", "100.model", f"{name}/star6/0000.png", "-o", "why.png", "--force")
        yield "explain -o", name, words, None
    for name in ("100", wide):
        model = f"{name}.model"
        yield f"report, model of {name}", None, ("report", model), None
        yield f"rules, model of {name}", None, ("rules", model), None
        yield "report --html", name, ("report", model, name, "--html", "page.html", "--force"), None

    against = ("evaluate", "100.model", bulk, "--against", f"{bulk}.model")
    yield "evaluate --against", bulk, against, None
    yield (
        "evolve-rules --cost",
        "100",
        ("evolve-rules", "100", *new, "--cost", "star6:heptagon=9"),
        None,
    )
    yield "evolve-rules, 1,000 boxes", "10 scenes", ("evolve-rules", "boxes.csv", *new), None
    yield "evaluate, 1,000 boxes", "10 scenes", ("evaluate", "100.model", "boxes.csv"), None
    for name in ("100 parts", "10 × 4 MP parts"):
        yield "evolve-rules, good only", name, ("evolve-rules", name, "-o", f"{name}.model"), None
        yield "predict, inspecting", name, ("predict", f"{name}.model", name, *new), None
    part = ("100 parts.model", "1 part/good/good-000.png")
    yield "predict, inspecting", "1 part", ("predict", *part), None
    yield "explain -o, inspecting", "1 part", ("explain", *part, "-o", "why.png", "--force"), None

    model, image = "shapeclf.load('100.model')", "'1/star6/0000.png'"
    yield "load", None, model, None
    for method in ("predict", "explain", "objects"):
        yield f"Model.{method}", "1", f"{model}.{method}({image})", None
    yield "Model.predict_many", bulk, f"{model}.predict_many({bulk!r}, jobs=None)", ("score", "100")
    yield "shapeclf.describe", "100", "shapeclf.describe('100')", None
    paths = "paths = sorted(pathlib.Path('100').rglob('*.png'))"
    paths += "; labels = [path.parent.name for path in paths]"
    fit = f"{paths}; shapeclf.ShapeClassifier().fit(paths, labels).predict_proba(paths)"
    yield "ShapeClassifier.fit, predict_proba", "100", fit, ("fit", "100")


def seconds(*arguments, again=True, **settings):
    """One run, or the better of two when it is short and leaves nothing in its own way."""
    first = run(*arguments, **settings)[0]
    return min(first, run(*arguments, **settings)[0]) if again and first < 3 else first


def routes():
    """Yield the seconds until ``serve`` first answers, and the best of three calls to a route."""
    started = time.perf_counter()
    with listening("serve", "100.model") as (_, port):
        connection = Client(port).connection

        def call(route, name):
            before = time.perf_counter()
            connection.request("POST", route, Path(name, "star6/0000.png").read_bytes())
            response = connection.getresponse()
            assert response.read() and response.status == 200
            return time.perf_counter() - before

        call("/predict", "1")
        yield "serve, to its first answer", "1", time.perf_counter() - started
        for route in ("/predict", "/predict?objects=true", "/explain", "/explain.png"):
            for name in ("1", "1 × 12 MP"):
                yield f"POST {route}", name, min(call(route, name) for _ in range(3))


def sweep(many):
    print_header("Call", "Images", "Seconds", "Floor", "× floor", "Peer", "Peer ÷ ours")
    for seed, (name, options) in enumerate(inputs(many).items()):
        taken = run("generate", name, *options, "--seed", 100 + seed)[0]
        print_row("`generate`", name, f"{taken:.2f}", "", "", "", "")
    draw_others()
    floor = cache(lambda name: seconds(name, code=FLOOR))

    @cache
    def peer(verb, name, trained_on):
        return seconds(verb, name, f"{trained_on}.pickle", code=PEER)

    for title, name, call, rival in cases(many):
        if isinstance(call, str):
            taken = seconds(code=f"import pathlib, shapeclf; {call}")
        else:
            taken = seconds(*call, again=call[0] not in ("demo", "evolve-rules", "isolate"))
        bounds = [f"{floor(name):.2f}", f"{taken / floor(name):.1f}"] if name else ["", ""]
        theirs = peer(rival[0], name, rival[1]) if rival else None
        rivals = [f"{theirs:.2f}", f"{theirs / taken:.1f}"] if theirs else ["", ""]
        print_row(f"`{title}`", name or "", f"{taken:.2f}", *bounds, *rivals)

    for title, name, taken in routes():
        print_row(f"`{title}`", name, f"{taken:.3f}", "", "", "", "")

    firsts = {
        "predict": ("predict", "100.model", "1"),
        "describe": ("describe", "1"),
        "demo": ("demo", "-o", "first"),
    }
    for title, call in firsts.items():
        taken = run(*call, NUMBA_CACHE_DIR=f"cache-{title}")[0]
        print_row(f"`{title}`, first run", "1" * (title != "demo"), f"{taken:.2f}", "", "", "", "")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--many", type=int, default=20_000, help="images in the large folder")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        sweep(arguments.many)


if __name__ == "__main__":
    main()
