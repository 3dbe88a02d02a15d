"""Finding patterns by their words: BM25 over any term, at a cost that is bounded."""

from uuid import UUID

from tenure.core.terms import Posting, bm25, first_distinct, note_postings, subject_terms
from tenure.db import Pool, transaction
from tenure.db.batches import skipping
from tenure.patterns.served import HAS_SERVED_STATUS
from tenure.recall.cache import Lookup

# Advice is a sentence or two. A fixed typical length saves reading every pattern to average it.
TYPICAL_TERMS = 12
# A word is read from at most this many patterns, the shortest first. One that reaches the limit is
# common, and says little whichever patterns it is in.
MAX_POSTINGS = 100
# So rarity is judged as if among this many, which also keeps it meaningful in a store of three.
CORPUS = 2 * MAX_POSTINGS

# An id and its score, in a dict.
_SCORE_BYTES = 150

_WORDS = "pattern_signature || ' ' || array_to_string(keywords, ' ')"
# Whoever changes a pattern's words, a trigger leaves the empty term in place of the old ones.
# The next writer of one of these waits for the batch, which at this size takes some milliseconds.
_BATCH = f"""
SELECT id, coalesce(project_scope, ''), {_WORDS} FROM pattern_terms JOIN learned_patterns p
ON id = pattern_id WHERE term = '' AND {HAS_SERVED_STATUS}
LIMIT 200 FOR NO KEY UPDATE OF p SKIP LOCKED
"""
# One statement, so that a pattern that is indexed meanwhile is seen on one side or the other.
_POSTINGS = f"""
SELECT term, found.*, NULL FROM unnest($1::text[]) asked(term), unnest($2::text[]) wanted, LATERAL (
    SELECT pattern_id, count, length FROM pattern_terms t WHERE scope = wanted
    AND t.term = asked.term ORDER BY length, pattern_id LIMIT {MAX_POSTINGS}) found
UNION ALL SELECT '', pattern_id, 0, 0, (SELECT {_WORDS} FROM learned_patterns WHERE id = pattern_id)
FROM pattern_terms WHERE term = '' AND scope = ANY($2)
"""


async def relevance(lookup: Lookup, text: str, project: str) -> dict[UUID, float]:
    """The score of each global or project's pattern that shares a word with the text."""

    async def read(terms: list[str]) -> dict[str, dict[UUID, float]]:
        asked: dict[str, dict[UUID, Posting]] = {term: {} for term in terms}
        rows = await lookup.conn.fetch(_POSTINGS, terms, list({"", project}))
        for term, id, count, length, words in rows:
            postings = {term: (count, length)} if term else note_postings(words)
            for shared in postings.keys() & asked.keys():
                asked[shared][id] = postings[shared]
        return {term: bm25([having], CORPUS, TYPICAL_TERMS) for term, having in asked.items()}

    total: dict[UUID, float] = {}
    terms = first_distinct(subject_terms(text))
    for scores in await lookup.each(
        ("term", project),
        terms,
        read,
        lambda scores: _SCORE_BYTES * len(scores),
        alike_for_all=True,
    ):
        # A set that is made from a dict reuses its hashes, and a UUID is slow to hash.
        both = {id: total[id] + scores[id] for id in set(total) & set(scores)}
        total.update(scores)
        total.update(both)
    return total


async def index_pending(pool: Pool) -> None:
    """Store the terms of changed patterns. Until then they are found too, but more slowly."""
    while True:
        async with transaction(pool) as conn:
            if not (rows := await conn.fetch(_BATCH)):
                return
            ids = [row["id"] for row in rows]
            await conn.execute("DELETE FROM pattern_terms WHERE pattern_id = ANY($1)", ids)
            new = []
            for id, scope, words in rows:
                with skipping("index a pattern", pattern_id=id):
                    new += [(id, term, scope, *p) for term, p in note_postings(words).items()]
            await conn.copy_records_to_table("pattern_terms", records=new)
