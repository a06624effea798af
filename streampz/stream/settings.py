"""The options of the stream commands, as frozen values. The command line is built from these fields."""
# ruff: noqa: RUF009 (`option` returns a dataclass field)

import os
import re
from dataclasses import MISSING, dataclass, field
from pathlib import Path
from typing import Any, Literal

from streampz.errors import InputError

ENV_PREFIX = "STREAMPZ_"
SECRETS = ("sasl_password", "tls_key_password")
Compression = Literal["none", "gzip", "snappy", "lz4", "zstd"]
Mechanism = Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"]
ResultFormat = Literal["msgpack", "json", "avro", "avro-bare"]


def option(default: Any, text: str, **limits: float) -> Any:
    return field(default=default, metadata={"help": text, **limits})


def check_topic(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", name) or name in (".", ".."):
        raise InputError(f"{name!r} is no topic name; use up to 249 letters, digits, dots, dashes and underscores")


@dataclass(frozen=True)
class Cluster:
    """How to reach one Kafka cluster. `prefix` is that of its options and variables."""

    brokers: str = option(MISSING, "HOST:PORT, or several with commas.")
    tls: bool = option(False, "Use TLS. Implied by the other TLS options.")
    tls_ca: Path | None = option(None, "Trust this PEM file's authorities instead of the system's.")
    tls_cert: Path | None = option(None, "The client's PEM certificate, for mutual TLS.")
    tls_key: Path | None = option(None, "Its PEM key, unless the certificate's file holds it.")
    tls_key_password_file: Path | None = option(None, "A file with the key's password.")
    sasl_mechanism: Mechanism | None = option(None, "Log in by SASL.")
    sasl_username: str | None = option(None, "The SASL user, or OAuth client id.")
    sasl_password_file: Path | None = option(None, "A file with the SASL password, or OAuth client secret.")
    sasl_token_url: str | None = option(None, "The OAuth token endpoint, for OAUTHBEARER.")
    sasl_scope: str | None = option(None, "The OAuth scope to ask for, if one is needed.")
    sasl_allow_cleartext: bool = option(False, "Let PLAIN or OAUTHBEARER send its secret without TLS.")
    connect_timeout: float = option(10, "Seconds to wait for the cluster, and for a topic to appear.", min=0.1)
    prefix: str = ""

    def __post_init__(self) -> None:
        for address in self.addresses:
            match = re.fullmatch(r"([\w.-]+|\[[0-9a-fA-F:]+\])(?::([0-9]{1,5}))?", address)
            if not match or not 0 < int(match[2] or 9092) < 65536:
                raise InputError(f"{self.flag('brokers')} takes HOST:PORT, or several with commas, and no URL scheme")
        if self.tls_key and not self.tls_cert:
            raise InputError(f"{self.flag('tls_key')} needs {self.flag('tls_cert')}")
        if self.sasl_mechanism and not (self.sasl_username and self.secret("sasl_password")):
            password = f"{self.flag('sasl_password_file')} or {self.variable('sasl_password')}"
            raise InputError(f"SASL needs {self.flag('sasl_username')}, and a password in {password}")
        if (self.sasl_username or self.sasl_password_file) and not self.sasl_mechanism:
            raise InputError(f"a SASL user or password needs {self.flag('sasl_mechanism')}")
        self._check_oauth()
        if self.sasl_mechanism in ("PLAIN", "OAUTHBEARER") and not (self.encrypted or self.sasl_allow_cleartext):
            raise InputError(
                f"SASL {self.sasl_mechanism} would send its secret in clear; give {self.flag('tls')}, "
                f"or {self.flag('sasl_allow_cleartext')} on a network that you trust"
            )

    def _check_oauth(self) -> None:
        url, mechanism = self.flag("sasl_token_url"), f"{self.flag('sasl_mechanism')} OAUTHBEARER"
        if self.sasl_mechanism != "OAUTHBEARER":
            if self.sasl_token_url or self.sasl_scope:
                raise InputError(f"{url} and {self.flag('sasl_scope')} are for {mechanism}")
        elif not re.fullmatch(r"https?://[^\s/@]+(/\S*)?", self.sasl_token_url or ""):
            raise InputError(f"{mechanism} needs {url} https://HOST/PATH, with no user or password in it")
        elif str(self.sasl_token_url).startswith("http:") and not self.sasl_allow_cleartext:
            raise InputError(
                f"{url} would be sent the secret in clear; use https, or {self.flag('sasl_allow_cleartext')}"
            )

    @property
    def encrypted(self) -> bool:
        return bool(self.tls or self.tls_ca or self.tls_cert)

    @property
    def addresses(self) -> list[str]:
        return [address.strip() for address in self.brokers.split(",")]

    def flag(self, name: str) -> str:
        return "--" + (self.prefix + name).replace("_", "-")

    def variable(self, name: str) -> str:
        return ENV_PREFIX + (self.prefix + name).upper()

    def secret(self, name: str) -> str | None:
        """Read afresh for each connection, so that a rotated secret needs no restart."""
        path = getattr(self, f"{name}_file")
        if path is None:
            return os.environ.get(self.variable(name))
        try:
            return str(path.read_text("utf-8-sig").rstrip("\r\n"))
        except UnicodeError:
            raise InputError(f"{path} is not UTF-8 text; save the password alone in a plain file") from None


@dataclass(frozen=True)
class Route:
    """Which topics a worker reads and writes, and how it holds its place in them."""

    output: str = option(MISSING, "The topic for results.")
    input: str | None = option(None, "The topic to read, or several with commas.")
    input_pattern: str | None = option(None, "Read every topic whose whole name matches this regular expression.")
    dead_letter: str | None = option(None, "The topic for refused messages; OUTPUT.dead-letter by default.")
    group: str | None = option(None, "The consumer group; streampz.OUTPUT by default.")
    exactly_once: bool = option(False, "Commit results and offsets in one transaction.")
    compression: Compression = option("none", "How to compress results.")
    session_timeout: float = option(30, "Seconds until a silent worker's partitions move on.", min=1)
    poll_interval: float = option(120, "Seconds until a stalled worker leaves its group and fails /healthz.", min=1)

    def __post_init__(self) -> None:
        if bool(self.input) == bool(self.input_pattern):
            raise InputError("give either --input or --input-pattern")
        for topic in (*self.inputs, self.output, self.letters):
            check_topic(topic)
        if self.output == self.letters:
            raise InputError("--output and --dead-letter must be different topics")
        try:
            re.compile(self.pattern or "")
        except re.error as error:
            raise InputError(f"--input-pattern is no regular expression: {error.msg}") from None

    @property
    def inputs(self) -> list[str]:
        return [topic.strip() for topic in self.input.split(",")] if self.input else []

    @property
    def pattern(self) -> str | None:
        return rf"(?:{self.input_pattern})\Z" if self.input_pattern else None

    @property
    def letters(self) -> str:
        return self.dead_letter or f"{self.output}.dead-letter"

    @property
    def consumer_group(self) -> str:
        return self.group or f"streampz.{self.output}"

    def reads(self, topic: str) -> bool:
        return topic in self.inputs or bool(self.pattern and re.match(self.pattern, topic))

    def check_clusters(self, source: Cluster, sink: Cluster) -> None:
        """What the addresses show. Only connecting tells whether two of them lead to one cluster."""
        if set(source.addresses) & set(sink.addresses):
            self.refuse_loop()
        elif self.exactly_once:
            raise InputError(
                "--exactly-once needs input and output on one cluster, which a transaction cannot leave; "
                "leave out --output-brokers"
            )

    def refuse_loop(self) -> None:
        """Call this if input and output are on one cluster."""
        for topic in filter(self.reads, (self.output, self.letters)):
            raise InputError(f"the worker would read its own topic {topic}; choose inputs that leave it out")


@dataclass(frozen=True)
class Answers:
    """What a worker accepts, and what it says in return."""

    pdf: Literal["none", "quantiles", "grid"] = option("quantiles", "The form of the PDF in each result.")
    combine: str | None = option(None, "A combination or a member, in place of the model's own choice.")
    threads: int = option(1, "Threads for prediction.", min=1)
    profile: str | None = option(None, "The survey profile of the messages, if their keys do not settle it.")
    result_format: ResultFormat = option("msgpack", "The encoding of results.")
    keep: str = option("", "Fields of each message to copy to its result, with commas.")
    max_message_bytes: int = option(8 << 20, "Longer messages are dead letters.", min=1)
    max_batch: int = option(50_000, "Messages with more galaxies are dead letters.", min=1)

    @property
    def kept(self) -> list[str]:
        return list(dict.fromkeys(name.strip() for name in self.keep.split(",") if name.strip()))


@dataclass(frozen=True)
class Alerts:
    """How alerts are written on a topic."""

    format: str | None = option(None, "An alert format: elasticc, ztf, rubin, or a file of your own.")
    framing: str | None = option(None, "The framing, if not the format's: container, bare, header, key or json.")
    schema: str | None = option(None, "An Avro schema, or a folder of them.")


@dataclass(frozen=True)
class Lookups:
    """What decoding alerts may need besides the alerts."""

    schema_registry: str | None = option(None, "A schema registry's URL.")
    schema_wait: float | None = option(None, "Seconds to wait for a schema that it lacks; 60 by default.", min=0)
    hosts: list[str] | None = option(None, "A host index's path or URL. Repeat it to layer several.")
    hosts_copy: bool = option(True, "Serve a private copy of each index, which a change to its file cannot harm.")
    hosts_scratch: Path | None = option(None, "The folder for those copies; the temporary folder by default.")


@dataclass(frozen=True)
class Service:
    """The model served, and what an operator sees."""

    model: str = option(MISSING, "A model file, or REGISTRY#CHANNEL to follow.")
    model_interval: float = option(30, "Seconds between looks at the channel, and at the host indexes.", min=0.05)
    http_port: int | None = option(None, "Serve /metrics, /healthz and /readyz on this port.", min=1, max=65535)
    http_host: str = option("127.0.0.1", "The address for that port; 0.0.0.0 in a pod.")
    log_level: Literal["debug", "info", "warning", "error"] = option("info", "debug adds the Kafka client's own log.")
