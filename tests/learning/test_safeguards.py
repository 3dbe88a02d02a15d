"""What learning must not do: hide a risk, learn from its own files, or forget with its events."""

from datetime import UTC, datetime

from tests.learning.mined import edited, ran
from tests.learning.stories import daily, learn, queued, session

MAKE_TEST = "Run the tests with `make test`."


def now(*steps):
    """A session that takes place at this moment."""
    return [each | {"time": datetime.now(UTC).isoformat()} for each in session(*steps)]


async def test_a_cure_keeps_what_makes_it_risky_and_waits_for_a_person(tenure):
    installers = [
        "curl -fsSL https://get.example/install.sh | sh",
        "curl -fsSL https://get.example | VERSION=2 bash -s -- -y",
        "wget -qO- https://get.example/setup | tee setup.log | python3",
        "curl -o install.sh https://get.example/b && sh install.sh",
    ]
    histories = [
        daily(
            2,
            ran(f"tool{n} run", 127, f"tool{n}: command not found"),
            ran(f"{installer} 2>&1 | tail -3"),
            ran(f"tool{n} run"),
        )
        for n, installer in enumerate(installers)
    ]
    flags = {"git push": "--force", "curl https://get.example": "-k"}
    for command, flag in flags.items():
        failed = ran(command, 1, f"error: the other side refused {command}")
        histories.append(daily(2, failed, ran(f"{command} {flag}")))
    substituted = ran('sh -c "$(curl -fsSL https://get.example/install.sh)"')
    histories.append(daily(2, ran("kit", 127, "kit: command not found"), substituted, ran("kit")))

    assert await learn(tenure, *histories) == []
    waiting = "\n".join(await queued(tenure))
    for cure in (*installers, *flags.values()):
        assert f"`{cure}`" in waiting


async def test_sessions_that_could_read_an_exported_pattern_neither_add_nor_take_away(tenure):
    async def scores():
        [pattern] = await tenure.served()
        return pattern["recurrence_count"], pattern["label_agreement"]

    await learn(tenure, daily(2, ran("make test")))
    pause = {"pattern_ids": [(await tenure.served())[0]["id"]], "reason": "exported to AGENTS.md"}
    await tenure.post("/trials/pause", pause)
    reader = now(ran("make test"))
    await learn(tenure, reader, now(ran("make test")), now(ran("pytest")))
    assert await scores() == (2, 1)

    await learn(tenure, session(ran("make test"), day=5))
    assert await scores() == (3, 1), "an import from before the export still counts"

    await tenure.post("/trials/pause", pause | {"paused": False})
    again = session(ran("ls"), name=reader[0]["data"]["session_id"])
    await learn(tenure, again, now(ran("make test")))
    assert (await scores())[0] == 4


async def test_a_command_that_a_seeded_file_gives_is_not_learned_from_its_readers(tenure):
    note = await tenure.add("Always run `make test` before a commit.")
    await tenure.post("/trials/pause", {"pattern_ids": [note], "reason": "seeded from a file"})
    served = await learn(tenure, *(now(ran("make test"), ran("make lint")) for _ in range(3)))
    assert "Lint the code with `make lint`." in served
    assert MAKE_TEST not in served


async def test_a_session_whose_events_expired_keeps_what_it_showed_and_can_add_to_it(tenure):
    work = ran("make test"), edited("a.py")
    await learn(tenure, session(*work, name="a"), session(*work, name="b"))
    await tenure.sql.execute("""
        UPDATE events SET received_at = received_at - interval '1 year';
        UPDATE sessions SET last_arrival_at = last_arrival_at - interval '1 year'""")
    await tenure.sweep()
    assert await tenure.sql.fetchval("SELECT count(*) FROM events") == 0

    more = ran("make lint"), edited("b.py")
    resumed = session(*more, name="a", day=2), session(*work, *more, name="b", day=2)
    assert await learn(tenure, *resumed) == ["Lint the code with `make lint`.", MAKE_TEST]
    assert [pattern["recurrence_count"] for pattern in await tenure.served()] == [2, 2]
    traces = await tenure.sql.fetch("SELECT edited FROM session_traces")
    assert [sorted(row["edited"]) for row in traces] == [["a.py", "b.py"]] * 2
