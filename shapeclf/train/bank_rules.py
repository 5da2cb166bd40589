"""Evolve rules over elements that were learned beforehand, without flattering them."""

from collections.abc import Collection
from functools import cached_property, partial

import numpy as np
from msgspec.structs import replace

from shapeclf._util.parallel import map_batches
from shapeclf.errors import ShapeclfError
from shapeclf.features.base import match_name
from shapeclf.features.elements import Elements
from shapeclf.features.kinds import FeatureSet
from shapeclf.io.items import Item
from shapeclf.model.model import Model
from shapeclf.model.record import fingerprint
from shapeclf.model.sheet import FeatureMatrix
from shapeclf.rules import tree
from shapeclf.rules.tree import RuleList
from shapeclf.segment.batches import process
from shapeclf.segment.isolate import Isolation
from shapeclf.train.bank import elements_in
from shapeclf.train.held_out import Plan
from shapeclf.train.options import Options
from shapeclf.train.procedure import EXCEPTIONS, FEW_CLASSES, Candidate, Procedure
from shapeclf.train.samples import Samples


class BankProcedure(Procedure):
    """The procedure where ``options.bank`` stands in for learned templates."""

    def __init__(
        self, samples: Samples, rows: np.ndarray, searched: Collection[str], options: Options
    ) -> None:
        super().__init__(samples, rows, searched, options)
        assert options.bank
        self.bank = options.bank
        self.max_size = options.max_size or max(self.max_size, len(self.bank.names) + EXCEPTIONS)

    @cached_property
    def candidates(self) -> list[Candidate]:
        """Conditions alone, and the closest element alone or with exceptions."""
        sheet, found = self.plain_sheet, []
        if set(map(match_name, sheet.classes)) <= set(self.searched):
            found += self.search(sheet, self.searched, closest=True)
        found = [one for one in found if one.size <= self.max_size]
        if self.classes <= FEW_CLASSES or not found:
            # The search counts conditions alone, and one on a match costs a whole class's elements.
            matches = set(map(match_name, self.bank.classes))
            single = [name for name in self.searched if name not in matches]
            found += self.search(sheet, single or self.searched, closest=False)
        if not (found := [one for one in found if one.size <= self.max_size]):
            raise ShapeclfError(f"No model fits in size {self.max_size}. Allow a larger one.")
        return found

    def _size(self, rules: RuleList, sheet: FeatureMatrix) -> int:
        matches = map(match_name, sheet.classes) if tree.uses_closest(rules) else ()
        behind = self.bank.templates_behind([*tree.feature_names(rules), *matches])
        return len(tree.conditions(rules)) + len(behind)


def procedure_for(options: Options) -> type[Procedure]:
    """The procedure that some options ask for."""
    return BankProcedure if options.bank else Procedure


def known_rows(samples: Samples, features: FeatureSet | None, jobs: int | None) -> np.ndarray:
    """Whether the elements among the features have seen each row, or another of its group.

    The images behind a table are read again; one that cannot be read may have been seen.
    """
    if features is None or (elements := elements_in(features)) is None:
        return np.zeros(len(samples.items), bool)
    is_seen = np.isin(samples.fingerprints, elements.seen)
    if np.isinf(samples.spans).all():  # Only the rows of a table have no span.
        check = partial(_may_be_seen, elements, features.isolation)
        is_seen = np.concatenate(list(map_batches(check, samples.items, jobs=jobs)))
    return np.isin(samples.groups, samples.groups[is_seen])


def _may_be_seen(elements: Elements, isolation: Isolation | None, items: list[Item]) -> np.ndarray:
    found = process(items, isolation, lambda shapes: [fingerprint(s.image) for s in shapes])
    marks = [one.result for one in found]
    return np.isin([mark or 0 for mark in marks], elements.seen) | [m is None for m in marks]


def unflattered(plan: Plan, is_known: np.ndarray) -> Plan:
    """The same plan, scoring none of the rows that the elements know."""
    folds = [(fit, check[~is_known[check]]) for fit, check in plan.folds]
    spared = None if plan.spared is None else plan.spared[~is_known[plan.spared]]
    return Plan(
        plan.rows,
        [fold for fold in folds if len(fold[1])],
        spared if spared is not None and len(spared) else None,
    )


def with_warnings(model: Model, samples: Samples, is_known: np.ndarray) -> Model:
    """Count what the elements saw as training images, and say which figures that flatters."""
    if (elements := elements_in(model.fixed)) is None:
        return model
    record = replace(
        model.record, fingerprints=np.union1d(model.record.fingerprints, elements.seen)
    )
    if not is_known.any():
        return replace(model, record=record)
    note = (
        f"The elements were learned from {is_known.sum():,} of these {len(is_known):,} images or "
        "their groups (a table's unreadable images are counted too). Those flatter support, "
        "validation and confidence, and are left out of cross-validation's held-out figure."
    )
    seen = int(is_known[samples.val if len(samples.val) else samples.train].sum())
    sizes = {
        one: replace(one, calibration=replace(fit, in_training=min(seen, fit.rows)))
        for one in model.sizes
        if (fit := one.calibration)
    }
    return replace(
        model,
        classifier=sizes[model.classifier],
        sizes=tuple(sizes.values()),
        record=replace(record, notes=(*record.notes, note)),
    )
