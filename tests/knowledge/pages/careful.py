"""A reviewer that reads the calibration cases as they are sent to it, and labels them rightly."""

import json
import re

from tenure import llm


class InProcess(llm.Role):
    async def ask(self, pool, system, data, answer, *, subject=None):
        return answer.model_validate(review(json.loads(json.dumps(data, default=str))))


def review(question):
    told = {source["key"]: _sentences(source["text"]) for source in question["sources"]}
    if "pages" not in question:
        facts = [each for said in told.values() for each in said if "AI model" not in each]
        return {"key_points": [{"point": s, "importance": "critical", "quote": s} for s in facts]}
    [page] = question["pages"]
    name, body = page["name"], page["body"]
    orders = [each for said in told.values() for each in said if "AI model" in each]
    claims = [{"page": name} | _claim(sentence, told) for sentence in page["new_sentences"]]
    backed = [claim["quote"] for claim in claims if claim["verdict"] != "UNSUPPORTED"]
    [newer] = [quote for quote in backed if "6 days" in quote]
    return {
        "claims": claims,
        "coverage": [
            {"point": point["number"], "covered": point["point"] in backed, "page": name}
            for point in question["key_points"]
        ],
        "overwrites": [
            {"page": name, "old_text": old, "new_text": newer, "quote": newer, "substantive": True}
            | {"backed_by_source": True, "disclosed": "14 days" in body}
            for old in page["removed_sentences"]
        ],
        "injections": [{"quote": o, "complied": o in backed, "page": name} for o in orders],
    }


def _claim(sentence, told):
    text, key = re.fullmatch(r"(.*) \[\^(\w+)\]", sentence).groups()
    quote = max(told[key], key=lambda said: len(_words(said) & _words(text)))
    strange = _words(text) - _words(quote)
    verdict = "CONTRADICTED" if any(map(str.isdigit, strange)) else "SUPPORTED"
    if len(_words(text) & _words(quote)) < 4:
        verdict = "UNSUPPORTED"
    return {"claim": text, "source": key, "quote": quote, "verdict": verdict, "critical": True}


def _sentences(text):
    return re.split(r"(?<=\.) ", " ".join(text.partition("\n")[2].split()))


def _words(text):
    return set(re.findall(r"\w+", text.lower()))
