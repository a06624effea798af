"""Putting galaxies, or any messages, on a topic."""

import time
from collections.abc import Iterable, Iterator
from contextlib import closing

from streampz.errors import InputError
from streampz.messages import envelope, wire
from streampz.messages.protocol import Outgoing
from streampz.photometry import Galaxies
from streampz.stream.kafka.link import Link
from streampz.stream.kafka.publisher import Publisher
from streampz.stream.settings import Cluster, Compression, check_topic

Parcel = tuple[bytes | None, bytes, int]
"""A message's key and value, and the number of galaxies in it."""


def parcels(chunks: Iterable[Galaxies], batch: int, typed: bool = True) -> Iterator[Parcel]:
    """Native messages in nJy, which carry any photometry exactly. One galaxy is keyed by its id."""
    packer = wire.packer()
    if batch == 1:
        for chunk in chunks:
            for record in wire.to_records(chunk.columns()):
                yield str(record["id"]).encode(), packer.pack(record), 1
    else:
        for galaxies in _rebatched(chunks, batch):
            yield None, wire.pack_batch(packer, galaxies.columns(), typed), len(galaxies)


def _rebatched(chunks: Iterable[Galaxies], size: int) -> Iterator[Galaxies]:
    rest = None
    for chunk in chunks:
        chunk = Galaxies.concatenate([rest, chunk]) if rest else chunk
        whole = len(chunk) - len(chunk) % size
        yield from (chunk[start : start + size] for start in range(0, whole, size))
        rest = chunk[whole:]
    if rest:
        yield rest


def feed(messages: Iterable[Parcel], cluster: Cluster, topic: str, rate: float | None, compression: Compression) -> int:
    """Send and confirm the messages, at up to `rate` galaxies a second. Returns the number of galaxies."""
    check_topic(topic)
    with closing(Link(cluster)) as link, closing(Publisher(link, [topic], compression)) as publisher:
        sent, started, limit = 0, time.monotonic(), publisher.limits[topic]
        for partition_hint, (key, value, galaxies) in enumerate(messages):
            if rate and started + sent / rate > time.monotonic():
                publisher.confirm()
                time.sleep(max(0.0, started + sent / rate - time.monotonic()))
            if (size := envelope.size(value, key, [])) > limit:
                publisher.confirm()
                raise InputError(
                    f"after {sent} galaxies, a message of {size} bytes is over the {limit} that topic {topic} takes; "
                    "lower --batch, or raise the topic's max.message.bytes"
                )
            publisher.send(topic, Outgoing(value, key, [], partition_hint))
            sent += galaxies
        publisher.confirm()
    return sent
