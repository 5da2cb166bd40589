"""Put other rules in force, and forget every figure that described the old ones."""

from collections.abc import Collection, Sequence

import numpy as np
from msgspec.structs import replace

from shapeclf.errors import ShapeclfError
from shapeclf.features.base import FeatureKind, match_name
from shapeclf.model.checks import LEEWAY, Familiarity
from shapeclf.model.classifier import Classifier, rule_features
from shapeclf.model.model import BaseModel
from shapeclf.model.quantiles import ClassQuantiles
from shapeclf.model.record import Record
from shapeclf.rules import tree
from shapeclf.rules.tree import RuleList


def of_size(model: BaseModel, size: int) -> Classifier:
    """The classifier in one row of the trade-off table."""
    found = [one for one in model.sizes if model.size_of(one).total == size]
    if not found:
        sizes = ", ".join(map(str, sorted({model.size_of(one).total for one in model.sizes})))
        remedy = f"Choose from {sizes}." if sizes else "It has only the rules in force."
        raise ShapeclfError(f"This model has no size {size}. {remedy}")
    return max(found, key=lambda one: (model.is_in_force(one), one.validation or 0))


def available(model: BaseModel, classifier: Classifier) -> dict[str, str]:
    """Every feature that edited rules may name, with a line on what it measures."""
    if (features := model.features_of(classifier)) is None:
        return dict.fromkeys(classifier.quantiles.names, "a column of the table")
    catalogue = features.catalogue
    return {
        name: catalogue[name][0].words for name in classifier.quantiles.names if name in catalogue
    }


def templates_in(kind: FeatureKind) -> set[str]:
    """Every learned template of a kind, in use or not."""
    return set(kind.templates_behind({feature.name for feature in kind.features()}))


def with_classifier(model: BaseModel, classifier: Classifier) -> BaseModel:
    """Put one of the model's sizes, or an edited classifier, in force.

    What was measured of the classifier itself comes with it. What was measured of the whole model
    belonged to the rules before, and goes.
    """
    if model.is_in_force(classifier):
        return model
    return replace(model, classifier=classifier, record=_forgetting(model))


def with_classes(model: BaseModel, added: Sequence[str]) -> BaseModel:
    """The same model with further classes, which have no training images and no templates."""
    if not added:
        return model
    matches = [match_name(label) for label in added]

    def widened(kind: FeatureKind) -> FeatureKind:
        own = getattr(kind, "classes", None)
        is_matched = own and match_name(own[0]) in (one.name for one in kind.features())
        return replace(kind, classes=(*own, *added)) if own and is_matched else kind

    def wider(one: Classifier) -> Classifier:
        names = matches if match_name(model.classes[0]) in available(model, one) else []
        quantiles = one.quantiles.with_classes(len(added), names)
        return replace(one, quantiles=quantiles, templates=one.templates and widened(one.templates))

    contacts = model.checks.most_contact
    return replace(
        model,
        classes=(*model.classes, *added),
        fixed=model.fixed and replace(model.fixed, kinds=tuple(map(widened, model.fixed.kinds))),
        classifier=wider(model.classifier),
        sizes=tuple(map(wider, model.sizes)),
        checks=replace(
            model.checks, most_contact=contacts and (*contacts, *[max(contacts)] * len(added))
        ),
        record=replace(model.record, counts=(*model.record.counts, *[0] * len(added))),
    )


def with_rules(
    model: BaseModel, base: Classifier, rules: RuleList, dropped: Collection[str] = ()
) -> BaseModel:
    """Put rules in force over the templates of ``base``, less the ``dropped`` ones."""
    if rules == base.rules and not dropped:
        return with_classifier(model, base)
    quantiles = _without_stale(model, base, dropped)
    templates = base.templates
    if templates and (own := templates_in(templates)).intersection(dropped):
        templates = templates.without(dropped) if own.difference(dropped) else None
    familiarity = _familiarity(model, base, rules, quantiles)
    is_matched = templates and templates.templates_behind(rule_features(rules, model.classes))
    tolerance = base.familiarity.tolerance if is_matched else None
    classifier = Classifier(rules, templates, quantiles, replace(familiarity, tolerance=tolerance))
    edited = replace(model, classifier=classifier, record=_forgetting(model))
    if edited.fixed is None or not set(edited.templates_of(classifier)).intersection(dropped):
        return edited
    # The other sizes read these same templates, so their figures go too.
    kinds = (
        kind.without(dropped)
        for kind in edited.fixed.kinds
        if not templates_in(kind) or templates_in(kind).difference(dropped)
    )
    return replace(edited, fixed=replace(edited.fixed, kinds=tuple(kinds)), sizes=())


def _forgetting(model: BaseModel) -> Record:
    record = model.record
    return Record(
        record.counts,
        record.seen,
        record.settings,
        record.versions,
        record.chosen_on,
        costs=record.costs,
        edited=True,
        fingerprinted=record.fingerprinted if record.edited else tuple(model.names),
    )


def _without_stale(model: BaseModel, base: Classifier, dropped: Collection[str]) -> ClassQuantiles:
    """A feature that loses a template takes other values than it did in training."""
    if not dropped or (features := model.features_of(base)) is None:
        return base.quantiles
    gone = set(dropped)
    stale = [n for n in base.quantiles.names if gone & features.templates_behind([n]).keys()]
    return base.quantiles.updated(dict.fromkeys(stale, np.nan))


def _familiarity(
    model: BaseModel, base: Classifier, rules: RuleList, quantiles: ClassQuantiles
) -> Familiarity:
    """Keep the limits on strangers while the closest template is consulted, or else set ranges."""
    has_limit = base.familiarity.least_match is not None or base.familiarity.tolerance
    is_kept = has_limit and tree.uses_closest(rules)
    if is_kept or model.is_inspector:  # To which a strange part is defective.
        return base.familiarity
    isolates = model.fixed is not None and model.fixed.isolation is not None
    measured = isolates and set(LEEWAY) <= set(available(model, base))
    labels = np.repeat(np.arange(len(model.classes), dtype=np.int32), model.record.counts)
    filled = quantiles.updated(
        {name: np.nan_to_num(quantiles.of(name)) for name in quantiles.names}
    )
    learned = Familiarity.learn(rules, {}, labels, model.classes, filled, measured)
    unknown = {name for name in learned.features if np.isnan(quantiles.of(name)).all()}
    learned = replace(learned, ranges=tuple(r for r in learned.ranges if r.feature not in unknown))
    return learned.within(one for one in base.familiarity.ranges if one.label is not None)
