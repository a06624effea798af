import base64
import json
from itertools import permutations
from types import SimpleNamespace

import pytest

from streampz.alerts import AlertDecoder
from streampz.alerts.framings import FRAMINGS
from streampz.avro import patience
from streampz.errors import InputError, TryLater
from streampz.messages.protocol import BadMessage, Message
from tests.alerts.samples import LSST, bare, container, framed, record, rubin_alert, rubin_schema
from tests.brokers import free_port

ID = rubin_alert()["diaSourceId"]
ABSENT = [None] * 3  # the object id, band and flux, which these schemas lack
VALUES = [ID, 150.0, 2.0, None, *ABSENT]


@pytest.fixture
def decoder(index_path, schema_file):
    def make(framing, **options):
        schema = {"schema": str(schema_file)} if framing in ("bare", "header") else {}
        return AlertDecoder("rubin", framing=framing, hosts=index_path, **schema | options)

    return make


def message(framing, **alert):
    return framed(framing, rubin_schema(), rubin_alert(**alert))


@pytest.mark.parametrize("framing", FRAMINGS)
def test_every_framing_leads_to_the_same_host(decoder, framing):
    alerts = decoder(framing)
    rows = alerts.gather([alerts.decode(message(framing)) for _ in range(2)], LSST)
    assert (rows.ids.tolist(), rows.extra["host_id"].tolist()) == ([ID, ID], [42, 42])
    assert alerts.keeps_key == (framing != "key")


@pytest.mark.parametrize("after_good_ones", [False, True])
@pytest.mark.parametrize(("configured", "sent"), [p for p in permutations(FRAMINGS, 2) if p != ("bare", "key")])
def test_the_wrong_framing_is_an_error_that_names_the_right_one(decoder, configured, sent, after_good_ones):
    alerts = decoder(configured)
    if after_good_ones:
        alerts.decode(message(configured))
    with pytest.raises(BadMessage, match=None if sent == "bare" else f"looks like --framing {sent}"):
        alerts.decode(message(sent))


def test_a_header_is_not_misread_by_a_schema_whose_first_fields_take_any_bytes(decoder, schema_file):
    source = record("s", diaSourceId="long", ssObjectId="long", ra="float", dec="float")
    schema = record("a", diaSource=source, history={"type": "array", "items": "long"})
    alert = {"diaSource": {"diaSourceId": 9, "ssObjectId": 0, "ra": 0, "dec": 0}, "history": [1, 2]}
    schema_file.write_text(json.dumps(schema))
    alerts = decoder("bare")
    assert alerts.decode(framed("bare", schema, alert)) == [9, 0, 0, 0, *ABSENT]
    with pytest.raises(BadMessage, match="looks like --framing header"):
        alerts.decode(framed("header", schema, alert))


def test_decoding_stops_after_the_last_field_needed_once_a_whole_alert_has_passed(decoder):
    alerts, whole = decoder("bare"), message("bare")
    cut = Message(whole.value[:-120])
    with pytest.raises(BadMessage):
        alerts.decode(cut)
    assert alerts.decode(whole) == alerts.decode(cut) == VALUES


def test_bare_avro_of_a_longer_schema_is_refused(decoder):
    longer = rubin_schema()
    longer["fields"].append({"name": "added", "type": "string"})
    with pytest.raises(BadMessage, match="4 bytes are left over"):
        decoder("bare").decode(framed("bare", longer, rubin_alert() | {"added": "new"}))


@pytest.mark.parametrize("framing", ["container", "key", "header"])
def test_two_schema_versions_on_one_topic_are_both_decoded(decoder, tmp_path, framing):
    newer = rubin_schema(visit="int")
    (tmp_path / "12/0").mkdir(parents=True)
    (tmp_path / "12/0/lsst.v12_0.alert.avsc").write_text(json.dumps(newer))
    alerts = decoder(framing, **{"schema": str(tmp_path)} if framing == "header" else {})
    for schema, schema_id in [(rubin_schema(), 1101), (newer, 1200)] * 2:
        assert alerts.decode(framed(framing, schema, rubin_alert(), schema_id)) == VALUES


def test_an_id_keeps_every_digit_in_a_union_that_starts_with_a_double(decoder):
    schema = rubin_schema()
    schema["fields"][2]["type"]["fields"][0]["type"] = ["double", "long"]
    value = bare(schema, rubin_alert() | {"diaSource": rubin_alert(diaSourceId=("long", ID))["diaSource"]})
    assert decoder("key").decode(Message(value, json.dumps(schema).encode())) == VALUES


@pytest.mark.parametrize("codec", ["deflate", "snappy", "bzip2", "xz"])
def test_compressed_containers_are_decoded(decoder, codec):
    assert decoder("container").decode(Message(container(rubin_schema(), rubin_alert(), codec=codec))) == VALUES


@pytest.mark.parametrize("count", [0, 2])
@pytest.mark.parametrize("sync_interval", [1, 16000])
def test_a_container_of_several_alerts_is_refused_rather_than_cut_to_one(decoder, count, sync_interval):
    value = container(rubin_schema(), *[rubin_alert()] * count, sync_interval=sync_interval)
    with pytest.raises(BadMessage, match="must hold one alert"):
        decoder("container").decode(Message(value))


@pytest.mark.parametrize("framing", ["container", "json"])
def test_alerts_of_another_survey_are_an_error(framing):
    with pytest.raises(BadMessage, match="Check --format"):
        AlertDecoder("ztf", framing=framing).decode(message(framing))


@pytest.mark.parametrize(
    "fault",
    [
        {"id": None},
        {"id": 1.5},
        {"id": 2**64},
        {"id": "\ud800"},
        {"ra": "12h"},
        {"ra": True},
        {"ra": None},
        {"dec": 91},
    ],
)
def test_json_with_an_unusable_value_is_refused(decoder, fault):
    with pytest.raises(BadMessage, match=r"diaSource\.|position"):
        decoder("json").decode(message("json", **fault))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"framing": "bare"}, "name its .avsc file with --schema"),
        ({}, "needs --schema-registry URL, or --schema FOLDER"),
        ({"framing": "avro"}, "is none of container"),
        ({"framing": "key", "schema": "x.avsc"}, "--schema is for"),
        ({"framing": "json", "schema_registry": "http://127.0.0.1"}, "--schema-registry is for"),
        ({"schema_registry": "file:///schemas"}, r"must be http\(s\)"),
        ({"schema_registry": "http://me:sec/ret@127.0.0.1"}, "percent-encoded$"),
        ({"framing": "json", "hosts": None}, "give --hosts"),
    ],
)
def test_options_that_cannot_work_are_refused_at_the_start(index_path, options, cause):
    with pytest.raises(InputError, match=cause):
        AlertDecoder("rubin", **{"hosts": index_path} | options)


def test_an_id_that_the_folder_lacks_is_named(decoder):
    with pytest.raises(BadMessage, match=r"add it there as 7\.avsc"):
        decoder("header").decode(framed("header", rubin_schema(), rubin_alert(), 7))


def test_the_registry_is_asked_once_with_the_password_and_follows_references(decoder, registry):
    schema = rubin_schema()
    source, schema["fields"][2]["type"] = schema["fields"][2]["type"] | {"namespace": "test"}, "test.diaSource"
    references = [{"name": "test.diaSource", "subject": "dia/source", "version": 3}]
    registry.routes["/schemas/ids/1101"] = {"schema": json.dumps(schema), "references": references}
    registry.routes["/subjects/dia%2Fsource/versions/3"] = {"schema": json.dumps(source), "references": references}
    alerts = decoder("header", schema=None, schema_registry=registry.url.replace("//", "//me:p%40ss@"))
    assert [alerts.decode(message("header")) for _ in range(3)] == [VALUES] * 3
    assert registry.requests == [(route, "Basic " + base64.b64encode(b"me:p@ss").decode()) for route in registry.routes]


@pytest.mark.parametrize(
    "fault",
    [(503, b"down"), (500, {"error_code": 50001}), (401, {}), (404, {}), (200, b"<html>"), (200, []), (200, {})],
)
def test_a_failing_registry_asks_for_patience_and_then_serves(decoder, registry, fault):
    registry.routes["/schemas/ids/1101"], registry.fault = {"schema": json.dumps(rubin_schema())}, fault
    alerts = decoder("header", schema=None, schema_registry=registry.url.replace("//", "//me:secret@"))
    with pytest.raises(TryLater, match=registry.url) as outage:
        alerts.decode(message("header"))
    assert "secret" not in str(outage.value)
    registry.fault = None
    assert alerts.decode(message("header")) == VALUES


def test_an_unreachable_registry_does_not_hold_up_schemas_in_the_folder(decoder):
    alerts = decoder("header", schema_registry=f"http://127.0.0.1:{free_port()}")
    assert alerts.decode(message("header")) == VALUES
    with pytest.raises(TryLater):
        alerts.decode(framed("header", rubin_schema(), rubin_alert(), 7))


@pytest.fixture
def outcome(decoder, registry, monkeypatch):
    """What becomes of an alert with some schema id, some seconds from the start."""
    alerts, clock = decoder("header", schema=None, schema_registry=registry.url), SimpleNamespace()
    monkeypatch.setattr(patience, "time", clock)

    def decode(seconds, schema_id=1101):
        clock.monotonic = lambda: seconds
        try:
            assert alerts.decode(framed("header", rubin_schema(), rubin_alert(), schema_id)) == VALUES
        except (TryLater, BadMessage) as error:
            assert registry.url in str(error) or "Avro schema" in str(error)
            return "waits" if isinstance(error, TryLater) else "refused"
        return "served"

    return decode


@pytest.mark.parametrize("code", [40401, 40402, 40403])
def test_a_schema_that_is_missing_for_a_while_is_waited_for_at_each_deployment(outcome, registry, code):
    for start, schema_id in [(0, 1101), (100, 1102)]:
        registry.routes[f"/schemas/ids/{schema_id}"] = {"schema": json.dumps(rubin_schema())}
        registry.fault = 404, {"error_code": code}
        assert {outcome(start + second, schema_id) for second in range(60)} == {"waits"}
        registry.fault = None
        assert outcome(start + 60, schema_id) == "served"


def test_a_schema_that_stays_missing_is_refused_seldom_asked_for_and_served_once_it_comes(outcome, registry):
    assert [outcome(tenth / 10) for tenth in range(1200)] == ["waits"] * 600 + ["refused"] * 600
    assert len(registry.requests) == 8
    assert outcome(119, schema_id=7) == "refused"  # the wait is not begun again for each id
    registry.routes["/schemas/ids/1101"] = {"schema": json.dumps(rubin_schema())}
    assert outcome(120) == "served"


def test_an_unusable_schema_is_refused_at_once_and_asked_for_once(outcome, registry):
    registry.routes["/schemas/ids/1101"] = {"schema": '"int"'}
    assert {outcome(second) for second in range(50)} == {"refused"} and len(registry.requests) == 1
