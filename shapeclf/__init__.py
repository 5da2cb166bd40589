"""Readable classifiers for shape images.

Each name is imported when it is first used, so that importing the package costs nothing.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from shapeclf.api import Model, load
    from shapeclf.errors import ShapeclfError
    from shapeclf.estimator import ShapeClassifier
    from shapeclf.model.descriptions import Descriptions, describe
    from shapeclf.model.prediction import Prediction

__all__ = [
    "Descriptions",
    "Model",
    "Prediction",
    "ShapeClassifier",
    "ShapeclfError",
    "describe",
    "load",
]

_HOMES = {
    "Descriptions": "model.descriptions",
    "Model": "api",
    "Prediction": "model.prediction",
    "ShapeClassifier": "estimator",
    "ShapeclfError": "errors",
    "describe": "model.descriptions",
    "load": "api",
}

if not TYPE_CHECKING:  # Or a type checker would accept any misspelt name.

    def __getattr__(name: str) -> object:
        if name == "nn":
            return importlib.import_module(f"{__name__}.nn")
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
