"""A producer's and a listener's view of one installation's topics."""

import asyncio
import json
from contextlib import asynccontextmanager
from uuid import uuid4

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError

from tenure.core.settings import Settings
from tenure.server.kafka import topics
from tenure.server.kafka.clients import create_topics
from tests.support import eventually


class Bus:
    """Topics and a group under a prefix of their own, so that tests can share a broker."""

    def __init__(self, servers):
        self.servers = servers
        self.prefix = f"test-{uuid4().hex[:8]}."
        self.group = f"{self.prefix}tenure"
        self.settings = {
            "kafka_bootstrap_servers": servers,
            "kafka_prefix": self.prefix,
            "kafka_partitions": 1,
        }

    def environment(self, **settings):
        return {f"TENURE_{k.upper()}": v for k, v in (self.settings | settings).items()}

    async def create(self, *names, partitions=1):
        await create_topics(names, Settings(**self.settings | {"kafka_partitions": partitions}))

    async def send(self, *values, topic=topics.EVENTS, key=None, **options):
        await self.send_each([(topic, key, value) for value in values], **options)

    async def send_each(self, messages, headers=None, **options):
        """Each is (topic, key, value). A value that is neither bytes nor None is sent as JSON."""
        await self.create(*{topic for topic, _, _ in messages})
        async with AIOKafkaProducer(
            bootstrap_servers=self.servers.split(","), enable_idempotence=True, **options
        ) as producer:
            acknowledgements = [
                await producer.send(self.prefix + topic, _encoded(value), key=key, headers=headers)
                for topic, key, value in messages
            ]
            await asyncio.gather(*acknowledgements)

    async def records(self, topic):
        """All that the topic holds now, in order within each partition."""
        async with self._reader([topic]) as (consumer, ends):
            records = []
            for partition, end in ends.items():
                while await consumer.position(partition) < end:
                    batch = await consumer.getmany(partition, timeout_ms=1000)
                    records += batch.get(partition, [])
            return records

    async def read(self, topic):
        return [json.loads(record.value) for record in await self.records(topic)]

    async def until_consumed(self, *names, seconds=60):
        """Wait for the group's lag to reach zero."""
        async with self._reader(names or [topics.EVENTS]) as (_, ends), self._admin() as admin:

            async def caught_up():
                try:
                    done = await admin.list_consumer_group_offsets(self.group)
                except KafkaError:
                    # A new or restarted broker takes a moment to coordinate groups.
                    return False
                return all(p in done and done[p].offset == end for p, end in ends.items() if end)

            await eventually(caught_up, seconds)

    async def members(self):
        """The ids of the group's members; none while it rebalances."""
        async with self._admin() as admin:
            try:
                [reply] = await admin.describe_consumer_groups([self.group])
            except KafkaError:
                return set()
        [(_, _, state, _, _, members, *_)] = reply.groups
        return {member[0] for member in members} if state == "Stable" else set()

    async def until_members(self, count):
        async def formed():
            return len(members := await self.members()) == count and members

        return await eventually(formed, 60)

    async def partitions(self, *names):
        described = await self._describe([self.prefix + name for name in names])
        return [TopicPartition(topic, each["partition"]) for topic, each in described]

    async def is_replicated(self):
        return all(len(each["isr"]) == len(each["replicas"]) for _, each in await self._describe())

    async def _describe(self, names=None):
        async with self._admin() as admin:
            described = await admin.describe_topics(names)
        return [(topic["topic"], each) for topic in described for each in topic["partitions"]]

    @asynccontextmanager
    async def _reader(self, names):
        partitions = await self.partitions(*names)
        consumer = AIOKafkaConsumer(
            bootstrap_servers=self.servers.split(","),
            auto_offset_reset="earliest",
            fetch_max_wait_ms=20,
        )
        consumer.assign(partitions)
        async with consumer:
            # With no partitions nothing else waits, and it cannot stop before its tasks have begun.
            await asyncio.sleep(0)
            yield consumer, await consumer.end_offsets(partitions)

    @asynccontextmanager
    async def _admin(self):
        admin = AIOKafkaAdminClient(bootstrap_servers=self.servers.split(","))
        try:
            await admin.start()
            yield admin
        finally:
            await admin.close()


async def until_published(sql, seconds=60):
    await eventually(lambda: sql.fetchval("SELECT NOT EXISTS (SELECT FROM outbox)"), seconds)


def _encoded(value):
    return value if value is None or isinstance(value, bytes) else json.dumps(value).encode()
