"""`tepid decode`, and the decoders for Python and JavaScript, which must agree with it."""
import base64
import gzip
import json
import re
import subprocess

import pytest

from decoders.tepid_decode import Decoder
from demo.servers import ROOT
from support.exports import NOON_US, change, export, lines, save
from support.processes import run_tepid
from support.tables import definition, item

VECTORS = json.loads((ROOT / "tests/vectors/stream_records.json").read_text())
FOUR_SHARDS = {"separator": ".", "shards": 4}


@pytest.fixture
def store(tepid, endpoint, table):
    """Makes the table, and gives a function that stores a layout record for it."""
    tepid({table: {"shards": 4}}).create(definition(table))
    record = endpoint.direct.get("tepid_layouts", item(table_name=table))

    def store_layouts(layout, following=None, state="moving"):
        record.update(item(format=2, layout=json.dumps(layout)))
        if following:
            record.update(item(state=state, next=json.dumps(following)))
        endpoint.direct.put("tepid_layouts", record)
        return record

    return store_layouts


@pytest.fixture
def decode(tepid, moto_s3, table):
    config = tepid.config(s3_endpoint=moto_s3.url)
    return lambda text, *files, **options: run_tepid("decode", "-c", config, "--table", table, *(files or ["-"]),
                                                     input=text, **options)


def in_javascript(layout_record, event, objects=None):
    done = subprocess.run(["node", ROOT / "tests/e2e/apps/decode_event.js"],
                          input=json.dumps([layout_record, event, objects]), capture_output=True, text=True)
    if done.returncode:
        raise ValueError(done.stderr)
    return json.loads(done.stdout)


def removal(partition):
    change = {"Keys": item(partition, "s"), "ApproximateCreationDateTime": 1800000000}
    return {"eventName": "REMOVE", "dynamodb": change}


def in_base64(record):
    return base64.b64encode(json.dumps(record).encode()).decode()


@pytest.mark.parametrize("vector", VECTORS, ids=lambda vector: vector["about"])
def test_all_three_decoders_give_a_plain_tables_records(store, decode, moto_s3, vector):
    for path, content in vector.get("objects", {}).items():
        bucket, _, key = path.partition("/")
        moto_s3.sdk.create_bucket(Bucket=bucket)
        moto_s3.put(bucket, key, base64.b64decode(content))
    layout_record = store(vector["layout"], vector.get("next"), vector.get("state", "moving"))
    stored = [*map(removal, vector["keys"]), *(case["stored"] for case in vector["records"])]
    plain = [*map(removal, vector["keys"].values()), *(case["plain"] for case in vector["records"] if case["plain"])]
    from_kinesis = {"Records": [{"kinesis": {"data": in_base64(record)}} for record in stored]}
    for decoder in (lambda event: json.loads(decode(json.dumps(event)).stdout),
                    Decoder(layout_record, "pk", moto_s3.get).event,
                    lambda event: in_javascript(layout_record, event, vector.get("objects"))):
        assert decoder({"Records": stored, "window": 1}) == {"Records": plain, "window": 1}
        assert [json.loads(base64.b64decode(record["kinesis"]["data"]))
                for record in decoder(from_kinesis)["Records"]] == plain


def test_the_vectors_have_every_member_that_a_layout_may_have():
    """The decoders refuse a member that they do not know, so a new one must reach them too."""
    source = (ROOT / "shard/layout/layout_members.c").read_text()
    allowed = re.findall(r'"(\w+)"', source.partition(" layout[] = ")[2].partition(";")[0])
    layouts = [vector.get(name, {}) for vector in VECTORS for name in ("layout", "next")]
    assert {member for layout in layouts for member in layout} == set(allowed)


@pytest.mark.parametrize("state", ["ready", "checking", "moving"])
def test_all_three_refuse_a_layout_that_they_do_not_know(store, decode, state):
    unknown = {**FOUR_SHARDS, "salted": True}
    layout_record = store(unknown) if state == "ready" else store(FOUR_SHARDS, unknown, state)
    assert "salted" in decode("{}", status=1).stderr
    with pytest.raises(ValueError, match="salted"):
        Decoder(layout_record, "pk")
    with pytest.raises(ValueError, match="salted"):
        in_javascript(layout_record, {"Records": []})


def test_all_three_refuse_an_altered_object(store, decode, moto_s3):
    vector = VECTORS[-1]
    layout_record, event = store(vector["layout"]), {"Records": [case["stored"] for case in vector["records"]]}
    moto_s3.sdk.create_bucket(Bucket="vectors")
    for path in vector["objects"]:
        moto_s3.put(*path.split("/", 1), b"other")
    assert "altered" in decode(json.dumps(event), status=1).stderr
    with pytest.raises(ValueError, match="altered"):
        Decoder(layout_record, "pk", lambda bucket, key: b"other").event(event)
    with pytest.raises(ValueError, match="altered"):
        in_javascript(layout_record, event, {f"vectors/{prefix}/values/{'1' * 32}": "" for prefix in ("new", "old")})


@pytest.mark.parametrize("command, status", [("decode", 1), ("import", 2)])
def test_standard_input_cannot_be_named_twice(store, tepid, table, command, status):
    result = run_tepid(command, "-c", tepid.config(), "--table", table, "-", "-", input="", status=status)
    assert "standard input can be read only once" in result.stderr


def test_each_form_of_input_keeps_its_form(store, decode, table):
    store(FOUR_SHARDS)

    def forms(key):
        record, stored = removal(key), item(key, "s")
        return [{"NextShardIterator": "x", "Records": [record, record], "More": [{"Records": 1}]}, {"Records": []},
                [record], record, {"Records": [{"Data": in_base64(record)}]},
                {"records": [{"data": in_base64(record)}]}, {"Item": stored},
                {"Metadata": {"WriteTimestampMicros": {"N": "1"}}, "Keys": stored, "NewImage": stored},
                {**removal("a.2"), "tableName": "another"},
                {**record, "eventSourceARN": f"arn:aws:dynamodb:us-east-1:1:table/{table}/stream/2027"}]

    done = decode("".join(map(json.dumps, forms("a.2"))))
    assert [json.loads(line) for line in done.stdout.splitlines()] == forms("a")
    assert "other tables were left as they are: 1" in done.stderr
    assert json.loads(decode(json.dumps({"Records": [removal("a.2")]}, indent=4)).stdout) == {"Records": [removal("a")]}


def test_an_ion_export_gives_the_lines_of_a_json_export(store, decode, tmp_path, monkeypatch):
    store(FOUR_SHARDS)
    monkeypatch.chdir(tmp_path)
    full = '{Item:{pk:"a.2",sk:"s",n:6d2,b:{{aGk=}}}}\n'
    time = f"Metadata:{{WriteTimestampMicros:{NOON_US // 10**6}d6}}"
    keys = 'pk:"a.2",sk:"s"'
    export("1-full", f"$ion_1_0 {full}" * 2, "ion", exportTime="2026-01-01T12:00:00Z")
    export("2-changes", f"$ion_1_0 {{Record:{{{time},Keys:{{{keys}}},NewImage:{{{keys},n:1.}}}}}}\n"
                        f"$ion_1_0 {{Record:{{{time},Keys:{{{keys}}}}}}}\n", "ion")
    row = {"Item": item("a.2", "s", n=600, b=b"hi")}
    from_json = decode(lines(row, row, change(0, "a.2", "s", n=1), change(0, "a.2", "s")).replace(" ", "")).stdout
    assert from_json.count("\n") == 4 and "a.2" not in from_json
    assert decode("", tmp_path / "AWSDynamoDB").stdout == from_json
    for done in decode(f"$ion_1_0\n{full}{full}"), decode("", tmp_path / save("unmarked.ion", full * 2)):
        assert done.stdout.splitlines() == from_json.splitlines()[:2]


def test_json_after_ion_is_not_taken_for_ion(store, decode):
    store(FOUR_SHARDS)
    both = '$ion_1_0 {Item:{pk:"a.2",sk:"s"}}\n' + lines({"Item": item("a.2", "s")})
    assert list(map(json.loads, decode(both * 2).stdout.splitlines())) == [{"Item": item("a", "s")}] * 4


def test_a_list_may_be_far_larger_than_a_record_and_zipped(store, decode, tmp_path):
    store(FOUR_SHARDS)
    path = tmp_path / "event.json.gz"
    event = {"Records": [{**removal("a.1"), "pad": "x" * 10_000}] * 2000}
    path.write_bytes(gzip.compress(json.dumps(event).encode(), 1))
    assert decode("", path, path).stdout.count('{"S": "a"}') == 4000


@pytest.mark.parametrize("text, cause", [
    ('{"Item": {"pk": {"S": "a"}}}\n{"Records": [{"dynamodb": ', "2: the JSON is cut off"),
    ('{"Records": [] "More": 1}', "cut off or malformed"),
    ("pk,sk", "neither JSON nor"),
    ('$ion_1_0 {Item:{pk:"a"}}\n$ion_1_0 {Item:{pk:"a', "2: the Ion is cut off"),
    ("$ion_1_0 {Item:{pk:symbol}}", "not Ion as DynamoDB exports it"),
    ('$ion_1_0 {Item:{id:"a.1"}}', "another table"),
    ('{"Records": [{"kinesis": {"data": "e30="}}]}', "not one of DynamoDB's"),
    ('{"pk": "a.1"}', "neither a stream's record nor"),
    ('{"Item": {"id": {"S": "a.1"}}}', "another table"),
])
def test_bad_input_is_named(store, decode, text, cause):
    assert cause in decode(text, status=1).stderr
