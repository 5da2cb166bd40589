"""Fixtures for the tests of explanations and pages."""

import pytest
from msgspec.structs import replace

from shapeclf import load
from shapeclf.rules.parse import parse_rules


@pytest.fixture(scope="session")
def with_rules(rules_model):
    """The trained model under other rules, which were never measured."""

    def make(text):
        model = load(rules_model)
        rules = parse_rules(text, features=model.features.catalogue, classes=model.classes)
        classifier = replace(
            model.classifier, rules=rules, support=(), calibration=None, validation=None
        )
        record = replace(model.record, held_out=None, robustness=None)
        return replace(model, classifier=classifier, record=record)

    return make
