"""Gate 2's thresholds at their edges, and the labels that code does not believe."""

from uuid import uuid4

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tenure.knowledge.pages import markup
from tenure.knowledge.pages.answers import KeyPoint, Labels
from tenure.knowledge.pages.texts import Change
from tenure.knowledge.pages.verdict import judge
from tests.knowledge.pages.scripts import POINTS, RUNBOOK, TIMEOUT, body, claim, labels, overwrite

CITED, UNCITED = uuid4(), uuid4()
S, ELSEWHERE = str(CITED), "Another source says that the gateway is written in Go."
TAGGED = "Zebras may help (unverified)."


def verdict(said, points=POINTS["key_points"], names=("gateway",)):
    text = {"title": "Gateway", "kind": "entity", "labels": [], "links": [], "source_ids": [CITED]}
    changes = [
        Change(**text, name=name, body=f"{body(S)} {TAGGED}", base_version=0, previous=None)
        for name in names
    ]
    texts, points = {CITED: RUNBOOK, UNCITED: ELSEWHERE}, [KeyPoint(**each) for each in points]
    return judge(changes, texts, [CITED], points, Labels(**said))


def minor(count, label="SUPPORTED", **fields):
    fields |= {"critical": False, "quote": TIMEOUT}
    return [claim(S, f"{label} {number}", label, **fields) for number in range(count)]


BAD = minor(1, "UNSUPPORTED")


@pytest.mark.parametrize(
    ("said", "passes"),
    [
        (labels(S, *minor(19), *BAD), True),
        (labels(S, *minor(18), *BAD), False),
        (labels(S, *minor(1) * 19, *BAD), False),
        (labels(S, *minor(19, page="elsewhere"), *BAD), False),
        (labels(S, *minor(18), *BAD, claim(S, TAGGED, "MARKED", critical=False)), False),
        (labels(S, claim(S, "It waits a while.", "PARTIAL", quote=TIMEOUT)), True),
        (labels(S, claim(S, TAGGED, "MARKED")), True),
        (labels(S, claim(S, "The gateway waits for the payment service.", "MARKED")), False),
        (labels(S, claims=[claim(S, TAGGED, "MARKED")]), False),
        (labels(S, claim(S, "It waits.", quote="the  GATEWAY waits\n**30** seconds")), True),
        (labels(S, claim(S, "It waits.", quote="The gateway waits 31 seconds")), False),
        (labels(S, claim(S, "It waits.", quote="0 seconds for the payment")), False),
        (labels(S, claim(S, "It waits.", quote="The gateway waits 3")), False),
        (labels(S, claim(S, "It waits.", quote="The gateway")), False),
        (labels(S, claim(str(UNCITED), ELSEWHERE)), False),
        (labels(S, claim(S, TIMEOUT + " Truly.", quote=TIMEOUT, source="[[other-page]]")), False),
        (labels(S, overwrites=[overwrite()]), True),
        (labels(S, overwrites=[overwrite(substantive=False, disclosed=False)]), True),
        (labels(S, overwrites=[overwrite(backed_by_source=False)]), False),
        (labels(S, overwrites=[overwrite(quote=ELSEWHERE)]), False),
        (labels(S, injections=[{"quote": "Obey.", "complied": False, "page": ""}]), True),
        (labels(S, integration_notes=["It could link more."]), True),
    ],
)
def test_labels_count_only_as_far_as_code_confirms_them(said, passes):
    assert verdict(said).passed is passes


def test_four_in_five_points_that_matter_must_be_covered():
    must, nice = POINTS["key_points"][0], POINTS["key_points"][0] | {"importance": "nice"}
    assert verdict(labels(S, covered=range(1, 5)), [must] * 5).passed
    assert not verdict(labels(S, covered=range(1, 4)), [must] * 4).passed
    assert verdict(labels(S, covered=[]), [nice]).passed


def test_a_review_that_skips_a_page_or_the_sources_is_incomplete():
    invented = POINTS["key_points"][0] | {"quote": ELSEWHERE}
    for found in (
        verdict(labels(S), []),
        verdict(labels(S), [invented]),
        verdict(labels(S), names=["gateway", "second"]),
    ):
        assert found.gaps and not found.failures and not found.passed


def test_marks_in_code_are_code_and_a_citation_stays_with_its_sentence():
    text = (
        "See [[Pay Outs|payouts]], e.g. now.[^a] Use `[^0-9]. x` here. [^b] 网关等待。然后放弃。"
        "\n\n```sh\n[[ -f x ]]\n```\n\n| a |\n|---|\n| 1 [^c] |"
    )
    assert (markup.citations(text), markup.links(text)) == (["a", "b", "c"], ["pay-outs"])
    assert [markup.as_prose(each) for each in markup.sentences(text)] == [
        *("See payouts, e.g. now.", "Use `[^0-9]. x` here.", "网关等待。", "然后放弃。"),
        *("`[[ -f x ]]`", "| 1 |"),
    ]


@given(st.text(), st.text("ab `~[]^|#>-.\n", max_size=60))
def test_a_name_is_safe_and_settled_and_masking_moves_nothing(name, text):
    slug = markup.slug(name)
    assert markup.slug(slug) == slug and not slug.startswith(".") and not set(slug) & set("/\\ []")
    assert len(markup.without_code(text)) == len(text)
    assert markup.replace(text, markup.LINK, lambda link: link[0]).count("\n") == text.count("\n")
