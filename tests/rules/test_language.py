import contextlib

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shapeclf.errors import ShapeclfError
from shapeclf.rules import tree
from shapeclf.rules.apply import apply, holds
from shapeclf.rules.parse import MAX_TEXT, parse_rules
from shapeclf.rules.simplify import merge_rules
from shapeclf.rules.text import KEYWORDS, format_rules
from shapeclf.rules.tree import And, Closest, Compare, CompareFeatures, Not, Or, Rule, RuleList
from tests.naive import rules as naive

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=100)
OPS = st.sampled_from(["<", "<=", ">", ">="])
AWKWARD = ["", "01", "1.", "1e5", "NA", "nan", "inf", "IF", "a b", '"', "\\", "#", "\ud83d\ude00"]
NAMES = st.sampled_from([*AWKWARD, *sorted(KEYWORDS), "円", "\x1b[2J", "\u202e"]) | st.text(
    st.characters(exclude_categories=()), max_size=5
)


def rule_lists(features, classes, numbers):
    conditions = (
        st.builds(Compare, features, OPS, numbers)
        | st.builds(CompareFeatures, features, OPS, features)
        | st.builds(Closest, classes)
    )

    def combine(inner):
        several = st.lists(inner, min_size=2, max_size=3).map(tuple)
        return st.builds(And, several) | st.builds(Or, several) | st.builds(Not, inner)

    rules = st.builds(Rule, classes, st.recursive(conditions, combine, max_leaves=5))
    return st.builds(RuleList, st.lists(rules, max_size=3).map(tuple), st.none() | classes)


PLAIN_LISTS = rule_lists(st.sampled_from("xyz"), st.sampled_from("ab"), st.sampled_from([0.1, 1.0]))
EXAMPLE = RuleList(
    (
        Rule("ring", Compare("holes", ">=", 1)),
        Rule("01", And((Closest("ring"), Or((Compare("a b", "<", -0.5), Not(Closest("if"))))))),
        Rule("if", Not(CompareFeatures("holes", ">", "area"))),
    ),
    None,
)


def test_exact_text():
    assert format_rules(EXAMPLE).splitlines() == [
        "1. ring              if holes >= 1",
        '2. "01"              if closest template is ring and '
        '("a b" < -0.5 or closest template is not "if")',
        '3. "if"              if not (holes > area)',
        "4. closest template  otherwise",
    ]


def test_what_a_list_uses():
    assert len(tree.conditions(EXAMPLE)) == 5
    assert tree.feature_names(EXAMPLE) == ["holes", "a b", "area"]
    assert tree.labels(EXAMPLE) == ["ring", "01", "if"]
    assert tree.depth(EXAMPLE) == 4
    assert tree.uses_closest(EXAMPLE.rules[1]) and tree.uses_closest(RuleList((), None))
    assert not tree.uses_closest(RuleList(EXAMPLE.rules[:1], "disc"))


@seeded
@given(rule_lists(NAMES, NAMES, st.floats(-3e38, 3e38)), NAMES)
def test_any_list_prints_as_plain_text_and_reads_back(rules, comment):
    text = format_rules(rules, [comment] * (len(rules.rules) + 1))
    assert text.replace("\n", "").isprintable()
    assert parse_rules(text) == rules


@seeded
@given(PLAIN_LISTS, st.integers(0, 200), st.integers(0, 3), st.text('"\\()#.<=1u \n', max_size=3))
def test_damaged_text_is_read_or_refused_with_its_place(rules, at, length, noise):
    text = format_rules(rules)
    at %= len(text)
    try:
        read = parse_rules(text[:at] + noise + text[at + length :])
    except ShapeclfError as error:
        assert f"line {error.line}, column {error.column}: " in str(error)
    else:
        tree.validate(read)
        assert parse_rules(format_rules(read)) == read


@seeded
@given(PLAIN_LISTS)
def test_apply_matches_the_reference_and_survives_json_and_tidying(rules):
    rng = np.random.default_rng(0)
    values = rng.choice([0, 0.1, 1, np.inf, np.nan], (40, 3))
    closest = rng.integers(0, 2, 40)
    columns = dict(zip("xyz", values.T, strict=True))
    answers, deciders = apply(rules, columns, ["a", "b"], closest, 40)
    assert [("ab"[a], d) for a, d in zip(answers, deciders, strict=True)] == [
        naive.classify(rules, dict(zip("xyz", row, strict=True)), "ab"[c])
        for row, c in zip(values, closest, strict=True)
    ]
    assert msgspec.json.decode(msgspec.json.encode(rules), type=RuleList) == rules
    tidied = RuleList(merge_rules(rules.rules), rules.otherwise)
    assert (apply(tidied, columns, ["a", "b"], closest, 40)[0] == answers).all()
    assert len(tree.conditions(tidied)) == len(tree.conditions(rules))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_value_equals_the_threshold_that_prints_like_it(dtype):
    columns = {"x": np.array([0.1], dtype)}
    truths = [holds(Compare("x", op, 0.1), columns)[0] for op in ("<", "<=", ">", ">=")]
    assert truths == [False, True, False, True]


def test_text_as_people_type_it():
    text = "\ufeff# mine\r\n\r\n7. 3 IF x>=.5 or y<1 and closest is 3 # note\r\nclosest otherwise\n"
    either = Or((Compare("x", ">=", 0.5), And((Compare("y", "<", 1), Closest("3")))))
    assert parse_rules(text) == RuleList((Rule("3", either),), None)


@pytest.mark.parametrize(
    ("line", "column", "advice"),
    [
        ("rign if holes > 1", 1, "Did you mean ring?"),
        ("ring if HOLES > 1", 9, "Did you mean holes?"),
        ("ring if zzz > 1", 9, "Choose from holes, area."),
        ("ring if holes > aera", 17, "Did you mean area?"),
        ("ring if holes => 1", 15, 'Did you mean ">="?'),
        ("ring if holes == 1", 15, "For equality"),
        ("ring if holes > 0,5", 17, "Write numbers like"),
        ("ring if holes > 1e99", 17, "too large"),
        ("ring if holes >", 16, "found the end of the line"),
        ("ring if 1 < holes", 9, "Put the feature first"),
        ("ring if (holes > 1", 19, "Close every bracket"),
        ("ring if holes > 1 && area > 2", 19, 'Did you mean "and"?'),
        ("ring if holes > 1  50 of 50", 20, "Start a comment with #"),
        ("ring otherwize", 6, 'Did you mean "otherwise"?'),
        ('"ring if holes > 1', 1, "never closed"),
        (r'"ri\qng" if holes > 1', 4, "unknown escape"),
        ("ring if closest template is disc", 9, "no templates"),
    ],
)
def test_a_mistake_gets_its_place_and_a_suggestion(line, column, advice):
    known = {"features": ["holes", "area"], "classes": ["ring", "disc"], "closest": False}
    with pytest.raises(ShapeclfError) as caught:
        parse_rules(f"# first\r\n{line}\ndisc otherwise", source="my.txt", **known)
    assert str(caught.value).startswith(f"my.txt, line 2, column {column}: ")
    assert advice in str(caught.value)


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("", "last line is missing"),
        ("a otherwise\nb if x > 1", "nothing can follow"),
        ("a if " + "(" * 500_000, "levels deep"),
        ("a if " + "not " * 200_000, "levels deep"),
        ("a if x > 1\n" * (tree.MAX_CONDITIONS + 1), "more than 10,000 conditions"),
        ("a if x > " + "1" * 900_000 + "x", "Write numbers like"),
        (("a if " + "(" * 50 + "x > 1" + ")" * 50 + "\n") * 700, "more than 30,000 brackets"),
        ("#" * (MAX_TEXT + 1), "longer than"),
    ],
    ids=lambda value: value[:12],
)
def test_incomplete_or_outsized_text_is_refused_briefly(text, fault):
    with pytest.raises(ShapeclfError, match=fault) as caught:
        parse_rules(text)
    assert len(str(caught.value)) < 250


@pytest.mark.parametrize("levels", [tree.MAX_DEPTH, tree.MAX_DEPTH + 1])
def test_the_parser_and_the_validator_share_a_depth_limit(levels):
    expression = Compare("x", ">", 1)
    for _ in range(levels - 1):
        expression = Not(expression)
    rules = RuleList((Rule("a", expression),), "b")
    for check in (tree.validate, lambda rules: parse_rules(format_rules(rules))):
        refusal = pytest.raises(ShapeclfError, match="levels deep")
        with refusal if levels > tree.MAX_DEPTH else contextlib.nullcontext():
            check(rules)


@pytest.mark.parametrize(
    ("when", "fault"),
    [
        (And(()), "fewer than two"),
        (Compare("x", ">", float("nan")), "use a number"),
        (Compare("y", ">", 1), "feature 'y'"),
        (Closest("c"), "class 'c'"),
        (Or((Closest("a"),) * (tree.MAX_CONDITIONS + 1)), "more than 10,000"),
    ],
)
def test_validate_refuses(when, fault):
    with pytest.raises(ShapeclfError, match=fault):
        tree.validate(RuleList((Rule("a", when),), "b"), features=["x"], classes=["a", "b"])


def test_apply_names_what_it_lacks():
    with pytest.raises(ShapeclfError, match="no templates"):
        apply(RuleList((), None), {}, ["a"], None, 1)
    with pytest.raises(ShapeclfError, match="feature 'holes'"):
        apply(RuleList(EXAMPLE.rules[:1], "ring"), {}, ["ring"], None, 1)
