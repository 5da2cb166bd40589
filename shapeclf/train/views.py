"""Choose what templates read: the outline first, then markings, then colour.

Each is added only where validation clearly gains, since each ties a model closer to one camera.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from shapeclf._util.sampling import stratified_sample
from shapeclf.features.learning import Hyperparameters
from shapeclf.features.templates.descriptor import TEACHERS, Descriptor, View
from shapeclf.features.templates.encoders import DescriptorPart
from shapeclf.model.record import Gain
from shapeclf.train.compare import NEGLIGIBLE
from shapeclf.train.hyperparameters import CLEAR, Given, choose_poses
from shapeclf.train.judge import Judge, Verdicts
from shapeclf.train.options import Options
from shapeclf.train.shortcut import background_verdicts, beats_chance

GOOD_ENOUGH = 0.98  # From this accuracy of the outline, nothing could add enough to be worth it.
GAIN_SHARE = 0.1  # Of the mistakes, which a further family must end.


class ViewSearch:
    """The views on offer for one collection, and a greedy search among them."""

    def __init__(self, verdicts: Verdicts, given: Given, options: Options) -> None:
        self.verdicts, self.samples = verdicts, verdicts.samples
        self.given, self.options = given, options
        self.families = [name for name in options.inside if name in self.samples.varied]
        self.is_named = options.features is not None and bool(self.families)

    @cached_property
    def background(self) -> np.ndarray | None:
        """The background's own verdicts, if it gives the class away."""
        samples, verdicts = self.samples, self.verdicts
        if not samples.isolation or not samples.varied:
            return None
        right = background_verdicts(samples, verdicts.trials)
        return right if beats_chance(right, samples.labels[verdicts.checked]) else None

    @cached_property
    def regions(self) -> list[str]:
        """Where markings may be read. The ``core`` leaves out the edge, where background shows."""
        isolation = self.samples.isolation
        if isolation is None:
            return ["frame"]
        inside = "inside" if self.background is None else "core"
        return [inside] if isolation.camera else [inside, "frame"]

    @cached_property
    def views(self) -> dict[str, View]:
        """Every view on offer, with its markings learned, by name."""
        samples, seed = self.samples, self.options.seed
        rows = stratified_sample(samples.train, samples.labels, TEACHERS, seed)
        names = [f"{region}.{family}" for region in self.regions for family in self.families]
        found = Descriptor.fit(samples.shapes(rows), names, False, seed).views
        return {view.name: view for view in found}

    def choose(
        self, judge: Judge, of_outline: Judge, outline: Hyperparameters
    ) -> tuple[Hyperparameters, list[Gain]]:
        """Start from what ``of_outline`` chose for the outline. Also says what each family adds."""
        has_outline = "templates" in self.options.families
        if not self.families or not (self.is_named or _can_gain(of_outline, outline)):
            return outline, []
        parts = [
            DescriptorPart(v, outline.unstretch and v.region != "frame")
            for v in self.views.values()
        ]
        self.samples.prepare(parts, outline.fill_holes, rows=self.verdicts.rows)
        best, gains = outline, [Gain("outline", _accuracy(judge, outline), True)] * has_outline
        for family in self.families:
            is_first = best is outline
            tried = self._with(
                judge, best if has_outline or not is_first else None, outline, family
            )
            if self.is_named:
                best = tried
            elif not is_first or judge.accuracy(tried) - judge.accuracy(best) > NEGLIGIBLE:
                best = judge.better(tried, best, CLEAR if is_first else 1.5, GAIN_SHARE)
            gains.append(Gain(family, _accuracy(judge, tried), best is tried))
        if best.outline and best.views and not self.is_named:
            best = judge.better(best._replace(outline=False), best, CLEAR)
        gains = [
            one._replace(is_used=best.outline) if one.family == "outline" else one for one in gains
        ]
        return best, gains

    def _with(
        self, judge: Judge, base: Hyperparameters | None, outline: Hyperparameters, family: str
    ) -> Hyperparameters:
        """The best way to add a family: in the regions already read, or else in the best ones."""

        def reading(start: Hyperparameters, regions: Sequence[str]) -> Hyperparameters:
            views = (*start.views, *(self.views[f"{region}.{family}"] for region in regions))
            return start._replace(views=views)

        if base and base.views:
            return reading(base, list(dict.fromkeys(view.region for view in base.views)))
        alone = outline._replace(outline=False)
        first, *frame = self.regions
        best = reading(base or alone, [first])
        if frame and (self.background is None or not beats_chance(judge.right(best), judge.labels)):
            whole = reading(alone._replace(unstretch=False, fine_margins=0), frame)
            others = [whole, *(reading(start, frame) for start in (base, best) if start)]
            for other in others:
                best = judge.better(other, best, by=CLEAR if other is whole else 1)
        if base and judge.better(best, base, by=1) is base:
            return best
        # The outline may have been mere noise, so what to ignore is an open question again.
        return choose_poses(judge, self.given, best, GAIN_SHARE)


def _can_gain(judge: Judge, chosen: Hyperparameters) -> bool:
    return judge.can_lose(chosen, CLEAR) and judge.accuracy(chosen) < GOOD_ENOUGH


def _accuracy(judge: Judge, chosen: Hyperparameters) -> float:
    return round(float(judge.right(chosen).mean()), 4) if judge.counted else 0.0
