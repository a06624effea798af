"""Serving on Kafka: the worker's loop, its message formats and its telemetry."""
