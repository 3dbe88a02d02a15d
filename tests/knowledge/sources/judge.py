"""A judge on loopback. A test's sources carry, as JSON in their text, what it is to say of them."""

import json

from tests.reflection.provider import Provider

CRITERIA = dict.fromkeys(("value", "novelty", "durability", "provenance", "safety"), "yes")
ADMITS = CRITERIA | {"verdict": "admit", "reason": "It is useful."}
UNSURE = {"domains": [{"domain": "testing", "probability": 0.5}], "none_fits": 0, "scope_fit": 1}
LABELS = {
    "domain": "devops",
    "summary": "How to do it.",
    "scope_note": "For staging.",
    "content_type": "tutorial",
    "level": "intro",
    "durability": "long-term",
    "evidence": "third-party",
    "usage": "learn-skill",
}


def scripted(words="Some words.", **answers):
    """`admission`, `screen` and `labels` each change the judge's usual answer."""
    return f"{words}\n{json.dumps(answers)}"


class Judge(Provider):
    def __init__(self):
        super().__init__()
        self.sorts = lambda work: None

    def asked(self, key):
        return [request.question for request in self.requests if key in request.question]

    def _proper(self, request):
        self.answer = json.dumps(self._answer(request.question))
        return super()._proper(request)

    def _answer(self, question):
        if "works" in question:
            works = question["works"]
            return {"placings": [{"work": w["work"], "category": self.sorts(w)} for w in works]}
        text = question["item"]["text"] if "item" in question else question["source"]["opening"]
        script = json.loads(text.rpartition("\n")[2]) if text.endswith("}") else {}
        if "item" in question:
            return ADMITS | script.get("admission", {})
        if "settled_domain" in question:
            return LABELS | script.get("labels", {})
        return UNSURE | script.get("screen", {})
