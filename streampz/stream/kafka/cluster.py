"""Kafka clients for a cluster, and one-line causes when it cannot be reached."""

import logging
import ssl
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from kafka import errors

from streampz.errors import InputError, StreampzError
from streampz.messages.protocol import Disconnected
from streampz.stream.kafka import oauth
from streampz.stream.kafka.internals import patches
from streampz.stream.settings import Cluster

REQUEST_TIMEOUT_S = 10
HUNG_UP = "socket disconnected"
TIMEOUTS = (errors.KafkaTimeoutError, errors.RequestTimedOutError)
GROUP_CURE = "give --group a name that this user's ACLs allow, often one with the user's prefix"
CURES: dict[type, str] = {
    errors.GroupAuthorizationFailedError: GROUP_CURE,
    errors.TransactionalIdAuthorizationFailedError: f"{GROUP_CURE}, as a transactional id too",
    errors.TopicAuthorizationFailedError: "check this user's ACLs",
    errors.InvalidSessionTimeoutError: "choose a --session-timeout that the broker allows",
    errors.InconsistentGroupProtocolError: "another program uses it; choose another --group",
    errors.GroupMaxSizeReachedError: "run fewer workers, or raise the broker's group.max.size",
}

patches.install()


def tls_context(cluster: Cluster) -> ssl.SSLContext | None:
    if not cluster.encrypted:
        return None
    try:
        context = ssl.create_default_context(cafile=cluster.tls_ca)
    except OSError as error:
        raise InputError(f"cannot read PEM certificates from {cluster.tls_ca}: {error.strerror}") from None
    if cluster.tls_cert:
        try:
            # With no password at all, OpenSSL would prompt for one and wait.
            context.load_cert_chain(cluster.tls_cert, cluster.tls_key, cluster.secret("tls_key_password") or "")
        except OSError as error:
            raise InputError(
                f"cannot load the client certificate {cluster.tls_cert} ({error.strerror}); "
                f"check {cluster.flag('tls_key')} and its password"
            ) from None
    return context


class LastFailure(logging.Handler):
    """kafka-python raises "Unable to bootstrap" whatever the cause, which it only logs."""

    cause = "no answer"

    def emit(self, record: logging.LogRecord) -> None:
        for argument in record.args or ():
            if isinstance(argument, Exception) and not isinstance(argument, TIMEOUTS):
                telling = HUNG_UP not in str(argument) or self.cause == LastFailure.cause
                self.cause = str(argument) if telling else self.cause


def advice(cluster: Cluster, cause: str) -> str:
    if "CERTIFICATE_VERIFY_FAILED" in cause:
        return f"check {cluster.flag('tls_ca')}, and that the broker's certificate names this host"
    if "CERTIFICATE" in cause or "UNKNOWN_CA" in cause:
        return f"the broker wants a client certificate that it trusts, in {cluster.flag('tls_cert')}"
    if "Sasl" in cause:
        return f"check the password, {cluster.flag('sasl_username')} and {cluster.flag('sasl_mechanism')}"
    if "refused" in cause or "ECONNREFUSED" in cause or "DNS" in cause:
        return f"check {cluster.flag('brokers')}, and that Kafka is running"
    # A broker's last words are often lost when it hangs up, so name each thing that it may have refused.
    password = "the password and user, " if cluster.sasl_mechanism else ""
    needs = ", ".join(map(cluster.flag, ("tls", "tls_cert")))
    return f"check {password}the port, and whether it needs {needs} or {cluster.flag('sasl_mechanism')}"


def connect(client: Callable[..., Any], cluster: Cluster, **config: Any) -> Any:
    """A bootstrapped consumer, producer or admin client."""
    context, networks, failure = tls_context(cluster), [], LastFailure()
    tokens = oauth.tokens(cluster) if cluster.sasl_token_url else None
    if tokens:
        tokens.token()  # inside the client, a failure would be only "Unable to bootstrap"

    def network(**settings: Any) -> patches.NetClient:
        networks.append(patches.NetClient(**settings))
        return networks[-1]

    logger = logging.getLogger("kafka.net.manager")
    logger.addHandler(failure)
    try:
        return client(
            bootstrap_servers=cluster.addresses,
            client_id="streampz",
            security_protocol=("SASL_" if cluster.sasl_mechanism else "") + ("SSL" if context else "PLAINTEXT"),
            ssl_context=context,
            sasl_mechanism=cluster.sasl_mechanism,
            sasl_plain_username=cluster.sasl_username,
            sasl_plain_password=cluster.secret("sasl_password"),
            sasl_oauth_token_provider=tokens,
            bootstrap_timeout_ms=cluster.connect_timeout * 1000,
            reconnect_backoff_max_ms=1000,
            kafka_client=network,
            **{"request_timeout_ms": REQUEST_TIMEOUT_S * 1000} | config,
        )
    except errors.KafkaError as error:
        # A client that fails to start leaves its thread and sockets open.
        for abandoned in networks:
            abandoned.close()
        cause = failure.cause if isinstance(error, errors.KafkaTimeoutError) else str(error)
        raise Disconnected(
            f"cannot connect to Kafka at {cluster.brokers} ({cause}); {advice(cluster, cause)}"
        ) from None
    finally:
        logger.removeHandler(failure)


@contextmanager
def failing_as(what: str) -> Iterator[None]:
    try:
        yield
    except StreampzError:
        raise
    except Exception as error:  # a race in the client can raise anything, and a new client mends it
        cause = error if isinstance(error, errors.KafkaError) else repr(error)
        cure = f"; {CURES[type(error)]}" if type(error) in CURES else ""
        raise Disconnected(f"cannot {what}: {cause}{cure}") from error
