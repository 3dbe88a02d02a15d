"""Finding patterns by their words: BM25 over any term, at a cost that is bounded."""

import math
from collections import Counter, defaultdict
from uuid import UUID

from tenure.db import Connection

# The usual BM25 constants: how soon a repeated word stops counting, and how much length matters.
K1, B = 1.2, 0.75
# Advice is a sentence or two. A fixed typical length saves reading every pattern to average it.
TYPICAL_TERMS = 12
# A word is read from at most this many patterns, the shortest first. One that reaches the limit is
# common, and says little whichever patterns it is in.
MAX_POSTINGS = 100
# So rarity is judged as if among this many, which also keeps it meaningful in a store of three.
CORPUS = 2 * MAX_POSTINGS
# A prompt states its subject early. What follows tends to be a pasted log.
MAX_QUERY_TERMS = 48

_POSTINGS = """
WITH asked AS (
    SELECT term FROM search_terms($1) WITH ORDINALITY terms(term, position)
    GROUP BY term ORDER BY min(position) LIMIT $3
)
SELECT term, found.* FROM asked, unnest($2::text[]) wanted, LATERAL (
    SELECT pattern_id, count, length FROM pattern_terms t
    WHERE t.scope = wanted AND t.term = asked.term ORDER BY length, pattern_id LIMIT $4
) found
"""


async def relevance(conn: Connection, text: str, scopes: list[str]) -> dict[UUID, float]:
    """The score of each pattern in these scopes that shares a word with the text."""
    postings = await conn.fetch(_POSTINGS, text, scopes, MAX_QUERY_TERMS, MAX_POSTINGS)
    patterns_with = Counter(row["term"] for row in postings)
    scores: dict[UUID, float] = defaultdict(float)
    for term, pattern_id, count, length in postings:
        rarity = math.log(1 + (CORPUS - patterns_with[term] + 0.5) / (patterns_with[term] + 0.5))
        saturation = count + K1 * (1 - B + B * length / TYPICAL_TERMS)
        scores[pattern_id] += rarity * count * (K1 + 1) / saturation
    return scores
