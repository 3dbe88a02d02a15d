"""A page with a wrong sentence, a judge that says what it is told to, and the fix."""

from collections import defaultdict

from tests.knowledge.pages.scripts import (
    REFUNDS,
    TIMEOUT,
    add_source,
    body,
    decide,
    key,
    labels,
    overwrite,
    write,
)
from tests.support import PROJECT, SIGNED

WRONG = TIMEOUT.replace("30", "300")
NOTE = 'Corrected: this page used to say "waits 300 seconds" (unverified).'
_USUAL = {"other_pages": {"contradictions": []}, "hits": {"rating": "unclear"}}


class Judge:
    """Its scripts go by what it is shown: a `report`, `other_pages`, or a search's `hits`."""

    def __init__(self, models):
        self.models, self.scripts, self.asked = models, defaultdict(list), defaultdict(list)

    def prepare(self, request):
        if request.body["model"] == "scripted-judge":
            about = next((k for k in ("report", *_USUAL) if k in request.question), "sources")
            self.asked[about].append(request.question)
            script = self.scripts[about]
            answer = script.pop(0) if script else _USUAL.get(about)
            self.models.scripts["judge"] = [answer] if answer else []
        return request

    def finds(self, verdict, source, quote=TIMEOUT, sentence=WRONG):
        said = {"verdict": verdict, "source": key(source), "quote": quote, "sentence": sentence}
        self.scripts["report"].append(said | {"reason": "The runbook settles it."})


async def overruled(tenure, text, **fields):
    return await decide(tenure, await write(tenure, text, **fields), overrule=True)


async def wrong_page(tenure):
    source = await add_source(tenure)
    await overruled(tenure, body(source, WRONG, REFUNDS), title="Gateway", kind="entity")
    return source


def mended(source):
    return f"{body(source)}\n\n{NOTE}"


def passes(source):
    return labels(source, overwrites=[overwrite(old_text="300 seconds")])


async def report(tenure, reason="It gave up sooner.", kind="incorrect", **fields):
    said = {"project": PROJECT, "page": "gateway", "kind": kind, "reason": reason}
    return (await tenure.post("/problems", said | fields))["id"]


async def problem(tenure, problem_id):
    return await tenure.get(f"/problems/{problem_id}")


async def after_upkeep(tenure, problem_id):
    await tenure.post("/upkeep/run")
    return await problem(tenure, problem_id)


async def choose(tenure, problem_id, choice, **fields):
    return await tenure.post(f"/problems/{problem_id}/decide", SIGNED | {"choice": choice} | fields)


async def refused(tenure, problem_id, choice, **fields):
    body = SIGNED | {"choice": choice} | fields
    response = await tenure.http.post(f"/problems/{problem_id}/decide", json=body)
    assert response.is_client_error
    return response.text


def choices(found):
    return [option["choice"] for option in found["options"]]
