"""A model as text that a person can edit: its rules, its templates, and the size it starts from.

The other lines are blanked before the rules are parsed, so mistakes keep their line and column.
"""

import difflib
import itertools
import os
from collections.abc import Iterator
from dataclasses import dataclass, field

from shapeclf._util.output import PathLike
from shapeclf.errors import ShapeclfError
from shapeclf.features.base import match_name
from shapeclf.io.tables import text_encoding
from shapeclf.model.classifier import Classifier
from shapeclf.model.model import BaseModel
from shapeclf.rules import tree
from shapeclf.rules.parse import MAX_TEXT, check_length, parse_rules, suggest
from shapeclf.rules.text import format_name, format_rules
from shapeclf.rules.tokens import Source, Token, tokenize
from shapeclf.rules.tree import RuleList
from shapeclf.train.edit import available, of_size, with_classes, with_rules

HEADING = "templates:"
ALIKE = 0.7  # A new class whose name is so like an old one's is taken for a slip.
MOST_ADDED = 100


def model_text(model: BaseModel, size: int | None = None) -> str:
    """The rules in force, or those of another size, as text that `edit` reads back."""
    classifier = model.classifier if size is None else of_size(model, size)
    support = [f"{right:,} of {decided:,} right" for decided, right in classifier.support]
    paragraphs = [format_rules(classifier.rules, support)]
    if size is not None:
        paragraphs.insert(
            0, f"from size {size}  # Keep this line: each size has its own templates."
        )
    if templates := model.templates_of(classifier):
        lines = [f"template {format_name(name)}" for name in templates]
        paragraphs.append("\n".join([f"{HEADING}  # Delete a line to drop its template.", *lines]))
    return "\n\n".join(paragraphs) + "\n"


def read_text(path: PathLike) -> str:
    """Read a file of rules, in whichever encoding an editor saved it."""
    try:
        with open(path, "rb") as file:
            data = file.read(4 * MAX_TEXT + 8)  # Any more is past the limit in every encoding.
    except OSError as error:
        raise ShapeclfError(
            f"{os.fspath(path)} cannot be read: {error.strerror}. Check the path."
        ) from error
    text = data.decode(text_encoding(data), errors="replace")
    if "\0" in text or text.startswith("{\\rtf"):
        raise ShapeclfError(f"{os.fspath(path)} is not plain text. Save the rules as a .txt file.")
    return text


def edit(model: BaseModel, text: str, name: str = "rules", size: int | None = None) -> BaseModel:
    """The model with the rules and templates of some text, called ``name`` in messages.

    The text starts from ``size``, or the size that it names, or else the rules in force. If it
    does not mention templates, it keeps them all. An answer that is no class of the model
    becomes one.
    """
    check_length(text, name)
    script = _Script(Source(text, name))
    model = with_classes(model, script.added(model, size))
    base = script.base(model, size)
    features = available(model, base)
    rules = parse_rules(
        script.rules_text(),
        features=features,
        classes=model.classes,
        closest=all(match_name(label) in features for label in model.classes),
        source=name,
    )
    return with_rules(model, base, rules, script.dropped(model, base, rules))


@dataclass
class _Script:
    """The lines of a text, sorted into those on sizes, classes and templates, and rules."""

    source: Source
    size: Token | None = None
    lists_templates: bool = False
    templates: list[Token] = field(default_factory=list)
    declared: list[Token] = field(default_factory=list)
    rule_tokens: list[Token] = field(default_factory=list)
    spans: list[tuple[int, int]] = field(default_factory=list)

    def __post_init__(self) -> None:
        for line in _lines(self.source):
            words = [token.text.lower() * (token.kind != "quoted") for token in line]
            if words[:2] == ["from", "size"]:
                if self.size is not None:
                    raise self.source.error(line[0].start, "the size is given twice. Keep one.")
                self.size = self.argument(line, 2, "from size NUMBER")
            elif words == [HEADING, ""] and line[1].kind != "quoted":
                self.lists_templates = True
            elif words[0] == "template":
                self.lists_templates = True
                self.templates.append(self.argument(line, 1, "template NAME"))
            elif words[0] == "class" and line[1].kind != "keyword":
                self.declared.append(self.argument(line, 1, "class NAME"))
            else:
                self.rule_tokens += line
                continue
            self.spans.append((line[0].start, line[-1].start))

    def argument(self, line: list[Token], place: int, form: str) -> Token:
        stray = line[place + 1] if line[place].kind in ("word", "quoted") else line[place]
        if stray is not line[-1] or stray is line[place]:
            raise self.source.error(
                stray.start,
                f'expected "{form}" but found {stray}. Put a name with spaces in double quotes.',
            )
        return line[place]

    def rules_text(self) -> str:
        letters = list(self.source.text)
        for start, stop in self.spans:
            letters[start:stop] = " " * (stop - start)
        return "".join(letters)

    def base(self, model: BaseModel, size: int | None) -> Classifier:
        if (token := self.size) is None:
            return model.classifier if size is None else of_size(model, size)
        try:
            if not token.text.isdecimal() or len(token.text) > 9:
                raise ShapeclfError(f"expected a size but found {token}. Give a whole number.")
            if size not in (None, int(token.text)):
                raise ShapeclfError(f"this is not the size {size} that was asked for. Keep one.")
            return of_size(model, int(token.text))
        except ShapeclfError as error:
            fault = str(error)
            raise self.source.error(token.start, fault[0].lower() + fault[1:]) from None

    def added(self, model: BaseModel, size: int | None) -> list[str]:
        """The answers that the model lacks. One that looks like a slip must be declared."""
        features = available(model, self.base(model, size))
        rules = parse_rules(self.rules_text(), features=features, source=self.source.name)
        answers = dict.fromkeys([*(rule.label for rule in rules.rules), rules.otherwise])
        added = [name for name in answers if name is not None and name not in model.classes]
        if len(added) > MOST_ADDED:
            raise ShapeclfError(
                f"{self.source.name} adds {len(added):,} classes, and the limit is {MOST_ADDED}. "
                "Check that it is for this model."
            )
        known, declared = [c.casefold() for c in model.classes], [t.text for t in self.declared]
        for name in (name for name in added if name not in declared):
            if not name or difflib.get_close_matches(name[:200].casefold(), known, cutoff=ALIKE):
                token = next(token for token in self.rule_tokens if token.text == name)
                raise self.source.error(
                    token.start,
                    f"there is no class {token}. {suggest(name, model.classes)} "
                    f"To add one, write the line: class {format_name(name)}",
                )
        return added

    def dropped(self, model: BaseModel, base: Classifier, rules: RuleList) -> set[str]:
        """The templates that were in use and are no longer listed; the rules must do without."""
        features = model.features_of(base)
        known = features.templates_behind(available(model, base)) if features else {}
        for token in self.templates:
            if token.text not in known:
                fault = f"there is no template {token}. {suggest(token.text, known)}"
                raise self.source.error(token.start, fault)
        if features is None or not self.lists_templates:
            return set()
        dropped = set(model.templates_of(base)) - {token.text for token in self.templates}
        needs = {name: [name] for name in tree.feature_names(rules)}
        if tree.uses_closest(rules):
            needs["closest"] = [match_name(label) for label in model.classes]
        for word, names in needs.items():
            if (behind := features.templates_behind(names)) and dropped.issuperset(behind):
                raise self.source.error(
                    next(token.start for token in self.rule_tokens if token.text == word),
                    "this needs a template that is no longer listed. Take it out too, or put back "
                    f"the line: template {format_name(next(iter(behind)))}",
                )
        return dropped


def _lines(source: Source) -> Iterator[list[Token]]:
    """The tokens of each line that has any, closed by an empty one where the line ends."""
    line: list[Token] = []
    last = Token("end", "", len(source.text))
    tokens = itertools.takewhile(lambda token: token.kind != "end", tokenize(source))
    for token in itertools.chain(tokens, [last]):
        if token.kind not in ("newline", "end"):
            line.append(token)
        elif line:
            yield [*line, token._replace(text="")]
            line = []
