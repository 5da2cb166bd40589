"""Turn validated candidates into classifiers that can be stored."""

from collections.abc import Callable, Sequence
from functools import cache, partial

import numpy as np
from msgspec.structs import replace

from shapeclf.features.learning import LearnedKind
from shapeclf.features.size import Size
from shapeclf.features.templates.subspaces import STRANGENESS
from shapeclf.model.checks import LEEWAY, Familiarity, Range, Tolerance
from shapeclf.model.classifier import Classifier, rule_features
from shapeclf.model.confidence import Calibration, Support, confidence_inputs, support_of
from shapeclf.model.margin import margins
from shapeclf.model.quantiles import ClassQuantiles
from shapeclf.rules.tree import RuleList
from shapeclf.train.baseline import is_guesswork
from shapeclf.train.compare import Candidate
from shapeclf.train.crossfit import CrossFitter
from shapeclf.train.limits import close_ranges, size_ranges
from shapeclf.train.matrix import FeatureMatrix
from shapeclf.train.splits import Split
from shapeclf.train.strangers import StrangerCheck, with_strangeness


def build_classifiers(
    candidates: Sequence[Candidate],
    fitter: CrossFitter,
    decline_rate: float,
    has_costs: bool = False,
) -> list[Classifier]:
    """Give each candidate its templates, support, limits on strangers and confidence curve."""
    rows, _, trials = fitter.validation
    labels, truth = fitter.samples.labels[rows], fitter.samples.labels[fitter.validation.checked]
    taught: Callable[..., StrangerCheck | None] = cache(partial(with_strangeness, fitter))

    @cache
    def quantiles_of(matrix: FeatureMatrix) -> ClassQuantiles:
        return ClassQuantiles.measure(
            matrix.names, matrix.values[rows], labels, len(matrix.classes)
        ).compact(matrix.classes)

    @cache
    def ranges_of(matrix: FeatureMatrix) -> list[Range]:
        columns = matrix.columns(rows)
        ranges = list(close_ranges(columns, labels, matrix.classes))
        for kind in matrix.kinds:
            if isinstance(kind, Size) and "length" not in fitter.samples.spare:
                ranges += size_ranges(kind, columns, labels, matrix.classes)
        return ranges

    def build(candidate: Candidate) -> Classifier:
        matrix, rules = candidate.matrix, candidate.rules
        quantiles, familiarity = quantiles_of(matrix), Familiarity()
        if all(kind.is_readable for kind in matrix.kinds):
            measured = fitter.samples.isolation is not None and set(LEEWAY) <= set(matrix.names)
            columns = matrix.columns(rows)
            familiarity = Familiarity.learn(
                rules, columns, labels, matrix.classes, quantiles, measured
            ).within(ranges_of(matrix) if measured else ())
        pairs = zip(candidate.counterparts, trials, strict=True)
        inputs = [trial_inputs(other, matrix, trial, quantiles) for other, trial in pairs]
        near = _margins(rules, matrix, rows, quantiles)
        source = next((source for source in matrix.sources if source[1]), None)
        templates = source and fitter.illustrated(*source)
        # Strangeness costs next to nothing, but only where templates are matched anyway.
        is_matched = templates and templates.templates_behind(rule_features(rules, matrix.classes))
        if source and is_matched and (found := taught(*source)):
            templates, checked, scores, slight = found
            quantiles = quantiles.beside(
                ClassQuantiles.measure(
                    [STRANGENESS], scores[:, None], matrix.labels[checked], len(matrix.classes)
                )
            )
            tolerance = Tolerance.learn(
                scores, fitter.samples.groups[checked], decline_rate, slight
            )
            familiarity = replace(familiarity, tolerance=tolerance, least_match=None)
        return Classifier(
            rules,
            templates,
            quantiles,
            familiarity,
            _support(rules, matrix, rows),
            Calibration.fit(np.concatenate(inputs), candidate.right, near),
            round(float(candidate.right.mean()), 4),
            is_guesswork(candidate.right, truth, has_costs=has_costs),
        )

    return [build(candidate) for candidate in candidates]


def shared_kinds(matrix: FeatureMatrix, fitter: CrossFitter) -> list[LearnedKind]:
    """The learned kinds that are the same at every size of model."""
    return [fitter.illustrated(*source) for source in matrix.sources if not source[1]]


def trial_inputs(
    rules: RuleList, matrix: FeatureMatrix, trial: Split, quantiles: ClassQuantiles
) -> np.ndarray:
    """Inputs of the confidence curve for a trial's checked rows, given rules from its others."""
    fit, check = trial
    support, deciders = _support(rules, matrix, fit), matrix.apply(rules, check)[1]
    columns = matrix.columns(check)
    return confidence_inputs(rules, support, deciders, columns, matrix.classes, quantiles)


def _margins(
    rules: RuleList, matrix: FeatureMatrix, rows: np.ndarray, quantiles: ClassQuantiles
) -> np.ndarray:
    answers = matrix.apply(rules, rows)[0]
    return margins(rules, answers, matrix.columns(rows), matrix.classes, quantiles)


def _support(rules: RuleList, matrix: FeatureMatrix, rows: np.ndarray) -> Support:
    answers, deciders = matrix.apply(rules, rows)
    return support_of(rules, deciders, answers == matrix.labels[rows])
