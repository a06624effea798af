"""The peers of the streaming benchmark: relays that copy a topic and do nothing else.

They give the worker's guarantee, committing only what was confirmed, and have its tuning.
"""

import gc
import sys
from itertools import chain

from streampz._util.memory import keep_freed_memory
from streampz.stream.kafka.publisher import BATCH_BYTES
from streampz.stream.kafka.transport import MAX_POLL_MESSAGES, POLL_MS, READER_CONFIG


def kafka_python(brokers: str, source: str, sink: str, group: str) -> None:
    from kafka import KafkaConsumer, KafkaProducer

    consumer = KafkaConsumer(source, bootstrap_servers=brokers, group_id=group, **READER_CONFIG)
    producer = KafkaProducer(bootstrap_servers=brokers, batch_size=BATCH_BYTES, linger_ms=1000, metrics_enabled=False)
    keep_freed_memory()
    gc.freeze()
    gc.set_threshold(200_000)
    while True:
        records = chain.from_iterable(consumer.poll(POLL_MS, MAX_POLL_MESSAGES).values())
        if futures := [producer.send(sink, record.value, record.key) for record in records]:
            producer.flush()
            assert all(future.succeeded() for future in futures)
            consumer.commit()


def confluent_kafka(brokers: str, source: str, sink: str, group: str) -> None:
    from confluent_kafka import Consumer, Producer

    reading = {"group.id": group, "enable.auto.commit": False, "auto.offset.reset": "earliest"}
    consumer = Consumer({"bootstrap.servers": brokers, **reading})
    producer = Producer({"bootstrap.servers": brokers, "enable.idempotence": True})
    consumer.subscribe([source])
    while True:
        if records := consumer.consume(MAX_POLL_MESSAGES, POLL_MS / 1000):
            for record in records:
                producer.produce(sink, record.value(), record.key())
            producer.flush()
            consumer.commit(asynchronous=False)


if __name__ == "__main__":
    {"kafka-python": kafka_python, "confluent-kafka": confluent_kafka}[sys.argv[1]](*sys.argv[2:])
