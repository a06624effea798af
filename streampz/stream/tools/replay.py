"""Sending dead letters round again, once whatever refused them is put right."""

from collections.abc import Callable
from contextlib import ExitStack, closing

from kafka import TopicPartition

from streampz.errors import InputError
from streampz.messages import envelope
from streampz.messages.protocol import Message
from streampz.stream.kafka.link import Link
from streampz.stream.kafka.publisher import Publisher
from streampz.stream.kafka.reader import TopicReader
from streampz.stream.settings import Cluster


def replay(
    source: Cluster, sink: Cluster, topic: str, to: str | None, group: str | None, note: Callable[[str], None]
) -> int:
    """Send each letter now in `topic`, and not yet replayed by `group`, to `to` or to where it came from.

    Letters that arrive meanwhile are left, or a message that is refused again would circle for ever.
    """
    with ExitStack() as stack:
        reader = stack.enter_context(closing(TopicReader(source, topic, note, group or f"streampz.replay.{topic}")))
        link = stack.enter_context(closing(Link(sink)))
        publishers: dict[str, Publisher] = {}
        originals, seen, sent = envelope.Originals(), set(), 0
        offsets: dict[TopicPartition, int] = {}
        while not reader.caught_up():
            for letter in reader.poll():
                partition = TopicPartition(letter.topic, letter.partition)
                if letter.offset >= reader.ends.get(partition, 0):
                    continue
                offsets[partition] = letter.offset + 1
                if letter.value is None and not letter.headers:  # a tombstone
                    continue
                origin = _origin(letter)
                # An input topic that was made anew uses its offsets again, so the bytes count too.
                if (original := originals.add(letter)) is None or (mark := (origin, hash(original[:2]))) in seen:
                    continue
                seen.add(mark)
                target = to or origin[0]
                if target not in publishers:
                    link.require([target], "write")
                    publishers[target] = stack.enter_context(closing(Publisher(link, [target])))
                if (size := envelope.size(*original[:3])) > publishers[target].limits[target]:
                    raise InputError(
                        f"a letter of {size} bytes is too large for topic {target}; raise its max.message.bytes"
                    )
                publishers[target].send(target, original)
                sent += 1
            for publisher in publishers.values():
                publisher.confirm()
            if not originals.unfinished:
                reader.commit(offsets)
        if originals.unfinished:
            note(f"{len(originals.unfinished)} letters lack some pieces, so the next replay starts from before them")
        return sent


def _origin(letter: Message) -> tuple[str, int, int]:
    headers = dict(letter.headers)
    try:
        if envelope.REASON in headers:
            return envelope.parse_source(headers.get(envelope.SOURCE) or b"")
    except ValueError:
        pass
    raise InputError(f"message {letter.offset} of {letter.topic} is not a dead letter; check --topic")
