"""Bring the documents of released formats up to the current one, as plain JSON values.

A migration writes out every setting that the older format left to the code, so the numbers here
never follow a change of default.
"""

from typing import Any

VERSION = 2

_SETTINGS_OF_1: dict[str, dict[str, Any]] = {
    "corners": {
        "alpha": 12.0,
        "rotations": 32,
        "floors": [190, 190, 212, 188, 202, 190, 195, 218, 165, 190],
    },
    "measures": {"least_dent": 0.05, "least_tooth": 0},
    "parts": {"sharpness": 25.0},
}

_ISOLATION_OF_1: dict[str, Any] = {
    "camera": None,
    "declutter": False,
    "usual_polarity": "auto",
    "drawing": None,
    "least_field": 1.0,
    "least_soft": 1.0,
    "faint": None,
    "appearance": None,
    "limits": {
        **{"contrast": 8.0, "separation": 4.5, "span": 5, "softness": 2.0},
        **{"stroke": 0.16, "stroke_gap": 0.2, "chip_gap": 0.04},
        **{"speck": 0.12, "dust": 0.015, "rival": 0.2, "pinhole": 0.004},
        **{"working_side": 1024, "sharp_span": 64, "smooth_span": 96},
    },
}


def migrate_model(model: Any, version: int) -> Any:
    """The ``model`` of a model file."""
    if version == 1:
        if model.pop("kind") == "network":
            model["fixed"]["kinds"] = [model.pop("outputs")]
        model["fixed"] = model["fixed"] and migrate_features(model["fixed"], version)
        model["record"]["seen"] = {"fingerprints": model["record"].pop("fingerprints")}
        for classifier in (model["classifier"], *model["sizes"]):
            spread = classifier.pop("spread")
            classifier["quantiles"] = {"names": spread["names"], "values": spread["quantiles"]}
            classifier["templates"] = classifier["templates"] and _kind(classifier["templates"])
    return model


def migrate_features(features: Any, version: int) -> Any:
    """A set of features, from a model file or from the settings beside a table."""
    if version == 1:
        features["kinds"] = [_kind(kind) for kind in features["kinds"]]
        if features.get("isolation") is not None:
            features["isolation"] |= _ISOLATION_OF_1
    return features


def _kind(kind: dict[str, Any]) -> dict[str, Any]:
    if kind["kind"] == "templates":
        metric = kind["metric"]
        kind["metric"] = {
            "matrices": [metric["sketch"], metric["bends"]],
            "centre": metric["centre"],
        }
        kind["descriptor"] = {"unstretch": kind.pop("unstretch"), "fill": 0.05, "power": 0.4}
        kind["poses"] |= {"tilt": 15.0}
    return kind | _SETTINGS_OF_1.get(kind["kind"], {})
