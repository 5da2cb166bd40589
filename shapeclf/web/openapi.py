"""The OpenAPI description of ``serve``."""

from importlib.metadata import version
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from shapeclf.model.checks import Status
from shapeclf.model.model import BaseModel

Schema = dict[str, Any]


class Verdict(Struct, kw_only=True):
    status: Status
    prediction: Annotated[str | None, Meta(description="The guess, if the status is ok.")]
    guess: Annotated[str | None, Meta(description="The rules' answer, declined or not.")]
    confidence: float | None
    rule: Annotated[int | None, Meta(description="The line that decided, from 1.")]
    deviation: Annotated[float | None, Meta(description="Of an inspection; 1 is the limit.")] = None
    deviation_x: float | None = None
    deviation_y: float | None = None


class Prediction(Verdict):
    """The answer for an image of one shape."""

    path: str
    error: str | None


class SceneObject(Verdict):
    """The answer for an object, with its box in pixels of the upright image."""

    object: int
    x: int
    y: int
    width: int
    height: int
    cut: bool


class Scene(Struct):
    """The answer with objects=true."""

    path: str
    status: Status
    counts: dict[str, int]
    declined: int
    objects: list[SceneObject]
    error: str | None


class Place(Struct):
    x: float
    y: float
    points: float


class Explanation(Verdict):
    """An answer with its reasons. The points of the evidence sum to the lead."""

    path: str
    declined: str | None
    runner_up: str | None
    lead: float
    basis: str | None
    exact: bool
    shares: dict[str, float]
    values: dict[str, float | None]
    changes: list[dict[str, str | float | None]]
    passed: list[dict[str, str]]
    model_sha256: str
    evidence: list[Place]


class Health(Struct):
    status: str
    classes: list[str]
    model_sha256: str


class Refusal(Struct):
    """What was wrong, and a remedy."""

    status: str
    error: str


REFUSALS = {
    "400": "The query is wrong.",
    "403": "The request is for another host, or from another website.",
    "413": "The body is too large.",
    "415": "The body is a form.",
    "422": "The body is no readable image, or the model cannot do this.",
}


def describe(model: BaseModel, query: type[Struct], naming: type[Struct]) -> Schema:
    """The description, given the types of the queries of predictions and of explanations."""
    (prediction, scene, explanation, health, refusal), schemas = msgspec.json.schema_components(
        (Prediction, Scene, Explanation, Health, Refusal),
        ref_template="#/components/schemas/{name}",
    )

    def response(words: str, schema: Schema, media: str = "application/json") -> Schema:
        return {"description": words, "content": {media: {"schema": schema}}}

    binary = {"type": "string", "format": "binary"}

    def post(name: str, kind: type[Struct], success: Schema) -> Schema:
        fields = msgspec.json.schema_components([kind])[1][kind.__name__]["properties"]
        refusals = {code: response(words, refusal) for code, words in REFUSALS.items()}
        body = response("The bytes of an image file.", binary, "application/octet-stream")
        operation = {
            "operationId": name,
            "parameters": [
                {"name": key, "in": "query", "schema": field.get("anyOf", [field])[0]}
                for key, field in fields.items()
            ],
            "requestBody": body | {"required": True},
            "responses": {"200": success, **refusals},
        }
        return {"post": operation}

    answer = response("What shapeclf predict prints with -.", {"oneOf": [prediction, scene]})
    reasons = response("What shapeclf explain prints with --json.", explanation)
    picture = response("What shapeclf explain draws with -o.", binary, "image/png")
    alive = {"operationId": "health", "responses": {"200": response("It is ready.", health)}}
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "shapeclf",
            "version": version("shapeclf"),
            "description": f"Tells {len(model.classes)} classes apart; /health names them.",
        },
        "paths": {
            "/predict": post("predict", query, answer),
            "/explain": post("explain", naming, reasons),
            "/explain.png": post("drawEvidence", naming, picture),
            "/health": {"get": alive},
        },
        "components": {"schemas": schemas},
    }
