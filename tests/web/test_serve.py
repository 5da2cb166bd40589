"""``serve`` gives what the commands give, and refuses what it must."""

import io
import json
import signal
from concurrent.futures import ThreadPoolExecutor

import msgspec
import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from shapeclf.cli import main
from shapeclf.web import openapi


@pytest.fixture(scope="module")
def server(start, cli, template_model):
    return start("serve", template_model, "--max-megabytes", 1, "--allow-host", "Line3")


@pytest.fixture(scope="module")
def images(shape_folder):
    return sorted(shape_folder.glob("*/000[0-3].png"))


def piped(model, paths, *options):
    lines = "".join(f"{path}\n" for path in paths)
    result = CliRunner().invoke(main, ["predict", str(model), "-", *options], input=lines)
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_eight_clients_each_get_the_line_of_predict(server, template_model, images):
    with ThreadPoolExecutor(8) as pool:
        calls = pool.map(lambda p: server.call(f"/predict?name={p}", p.read_bytes()), images * 5)
        assert list(calls) == piped(template_model, images) * 5


def test_a_scene_is_answered_as_predict_does(server, template_model, images, tmp_path):
    tray = tmp_path / "tray.png"
    Image.fromarray(np.hstack([np.asarray(Image.open(p)) for p in images[::4]])).save(tray)
    answer = server.call(f"/predict?name={tray}&objects=true&min_size=9", tray.read_bytes())
    assert [answer] == piped(template_model, [tray], "--objects", "--min-size", "9")
    assert len(msgspec.convert(answer, openapi.Scene).objects) == 4


def test_an_explanation_is_that_of_explain(server, cli, template_model, images):
    printed = json.loads(cli("explain", template_model, images[0], "--json").stdout)
    assert server.call(f"/explain?name={images[0]}", images[0].read_bytes()) == printed
    assert server.call("/health")["model_sha256"] == printed["model_sha256"]
    assert Image.open(io.BytesIO(server.call("/explain.png", images[0].read_bytes()))).width > 500


def test_the_description_has_every_field_and_route(server, images):
    description = server.call("/openapi.json")
    assert set(description["paths"]) == {"/predict", "/explain", "/explain.png", "/health"}
    for path, name in [("/predict", "Prediction"), ("/explain", "Explanation")]:
        answer = server.call(path, images[0].read_bytes())
        msgspec.convert(answer, getattr(openapi, name))
        assert set(answer) <= set(description["components"]["schemas"][name]["properties"])


@pytest.mark.parametrize("path", ["/predict", "/predict?objects=1", "/explain"])
def test_a_broken_body_is_named_and_the_next_is_answered(server, images, path):
    whole = images[0].read_bytes()
    for body, words in [
        (b"", "empty"),
        (whole[:90], "damaged"),
        (bytes(images[0]), "not an image"),
    ]:
        error = server.call(path, body, 422)["error"]
        assert error.startswith("image ") and words in error
    assert server.call(path, whole)["status"] == "ok"


def test_an_oversized_body_is_refused_before_it_is_sent(server, images):
    connection = server.connect()
    connection.request("POST", "/predict", headers={"Content-Length": str(10**10)})
    assert connection.getresponse().status == 413
    connection.close()
    assert "--max-megabytes" in server.call("/predict", iter([bytes(1 << 16)] * 17), 413)["error"]
    assert server.call("/predict", images[0].read_bytes())["status"] == "ok"


def test_mistakes_in_a_request_get_a_remedy(server):
    assert "colour" in server.call("/predict?colour=red", b"x", 400)["error"]
    assert "objects=true" in server.call("/predict?split=true", b"x", 400)["error"]
    form = server.call("/predict", b"x", 415, Content_Type="multipart/form-data; boundary=a")
    assert "--data-binary" in form["error"]
    server.call("/predict", status=405)


def test_other_websites_are_refused(server):
    for headers in [
        {"Host": f"other.example:{server.port}"},
        {"Host": "localhost.other.example"},
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec_Fetch_Site": "cross-site"},
    ]:
        server.call("/health", status=403, **headers)
    server.call("/health", Origin=server.url)
    for host in ("localhost", "line3:80", "[::1]:8000"):
        server.call("/health", Host=host)


def test_a_busy_port_is_named(server, cli, template_model):
    result = cli("serve", template_model, "--port", server.port, status=1)
    assert "already in use. Choose another --port" in result.output


def test_without_the_extra_the_error_says_what_to_install(spawn, template_model):
    process = spawn("serve", template_model, setup="import sys; sys.modules['uvicorn'] = None")
    assert process.communicate()[1].endswith("pip install 'shapeclf[web]'\n")


def test_ctrl_c_ends_it_quietly(server):
    server.process.send_signal(signal.SIGINT)
    assert (server.process.communicate()[1], server.process.returncode) == ("Interrupted.\n", 130)
