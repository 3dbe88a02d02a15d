"""Answers that are sent while they are read."""

from collections.abc import AsyncIterator


async def begun(chunks: AsyncIterator[str]) -> AsyncIterator[str]:
    """Reads the first now, since once the response has started it is too late to answer 503."""
    first = await anext(chunks, "")

    async def all_of_them() -> AsyncIterator[str]:
        yield first
        async for chunk in chunks:
            yield chunk

    return all_of_them()
