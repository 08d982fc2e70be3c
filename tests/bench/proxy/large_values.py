"""`compress` beside gzip by hand, and values of megabytes. docs/savings.md and docs/performance.md have the method."""
import base64
import gzip
import json
import random
import statistics
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import boto3

from demo.servers import LOOPBACK, REGION, ROOT, Server, free_port, sdk_client
from demo.stage import create_table, set_stage
from tests.bench.proxy.rig import Load, cpu_us, http_request
from tests.soak.usage import memory_mb

MOTO = ROOT / ".tools/moto/bin/moto_server"
MB, CALLS, AT_ONCE, HIT_RATE = 1 << 20, 10, 10, 1000
KEY = {"pk": {"S": "manual"}, "sk": {"S": "1"}}


def prose(size):
    """The project's own manual, repeated if need be."""
    text = "".join(page.read_text() for page in sorted((ROOT / "docs").glob("*.md"))).encode()
    return (text * (size // len(text) + 1))[:size].decode(errors="ignore")


def put_and_get(client, table, text, pack, unpack):
    """Gives the units of each."""
    asked = {"TableName": table, "ReturnConsumedCapacity": "TOTAL"}
    put = client.put_item(Item={**KEY, "body": pack(text)}, **asked)
    got = client.get_item(Key=KEY, ConsistentRead=True, **asked)
    if unpack(got["Item"]["body"]) != text:
        raise RuntimeError("another text came back")
    return [reply["ConsumedCapacity"]["CapacityUnits"] for reply in (put, got)]


def by_hand(level):
    return (lambda text: {"B": gzip.compress(text.encode(), level)}, lambda value: gzip.decompress(value["B"]).decode())


def beside_gzip(turns):
    with set_stage() as stage:
        proxy, text = stage.tepid(tables={"packed": {"compress": ["body"]}}), prose(100 * 1024)
        through, direct = sdk_client(proxy.url), sdk_client(stage.endpoint.url)
        as_it_is = (lambda text: {"S": text}, lambda value: value["S"])
        ways = {"Not compressed": (direct, "plain", text, *as_it_is),
                "gzip.compress in the app, level 9, its default": (direct, "plain", text, *by_hand(9)),
                "gzip.compress in the app, level 6": (direct, "plain", text, *by_hand(6)),
                "tepid": (through, "packed", text, *as_it_is)}
        create_table(through, "packed", *KEY)
        create_table(direct, "plain", *KEY)
        units, spent = {}, {name: [] for name in ways}
        for _ in range(turns):
            for name, way in ways.items():
                put_and_get(*way)  # so that no later put is charged for another way's item
                app, own = time.thread_time(), cpu_us(proxy)
                units[name] = [put_and_get(*way) for _ in range(CALLS)][-1]
                spent[name].append(((time.thread_time() - app) * 1e3 / CALLS, (cpu_us(proxy) - own) / 1e3 / CALLS))
    medians = {name: [statistics.median(each) for each in zip(*spent[name])] for name in ways}
    return [["", "WCU", "RCU", "The app's CPU ms", "tepid's", "Both"],
            *([name, *(f"{each:g}" for each in units[name]), *(f"{each:.1f}" for each in (app, own, app + own))]
              for name, (app, own) in medians.items())]


def status_of(proxy, operation, body):
    """Any error is raised, unless the request was shed."""
    headers = dict(line.split(": ", 1) for line in http_request(operation, {}).split("\r\n")[2:-3])
    request = urllib.request.Request(proxy.url, body, headers)
    try:
        with urllib.request.urlopen(request, timeout=120) as reply:
            reply.read()
            return reply.status
    except urllib.error.HTTPError as error:
        with closing(error):
            if b"ServiceUnavailable" not in (body := error.read()):
                raise RuntimeError(body) from error
            return error.code


def ten_at_once(proxy, value, seconds):
    """Ten puts and then ten gets, with cache hits on another table beside them."""
    client = sdk_client(proxy.url)
    client.put_item(TableName="cached", Item=KEY)
    hits = Load(proxy, http_request("GetItem", {"TableName": "cached", "Key": KEY}), rate=HIT_RATE)
    hits.run(seconds)
    alone, beside, served, before = hits.run(seconds)["p99_us"], [], [], cpu_us(proxy)
    for operation, request in (("PutItem", {"Item": {**KEY, "body": value}}), ("GetItem", {"Key": KEY})):
        body = json.dumps({"TableName": "packed", **request}).encode()
        with ThreadPoolExecutor(AT_ONCE) as pool:
            calls = [pool.submit(status_of, proxy, operation, body) for _ in range(AT_ONCE)]
            beside.append(hits.run(seconds)["p99_us"])
        served.append([call.result() for call in calls].count(200))
    return [*served, f"{(cpu_us(proxy) - before) / 1e6:.1f}", f"{memory_mb(proxy, 'VmHWM'):.0f}",
            *(f"{each / 1000:.1f}" for each in (alone, *beside))]


def megabytes(directory, seconds):
    values = {"A binary of 12 MB": {"B": base64.b64encode(random.Random(1).randbytes(12 * MB - 1024)).decode()},
              "A text of 15 MB": {"S": prose(15 * MB)}}
    rows = [["", "Puts served", "Gets served", "tepid's CPU s", "Peak resident MB", "A hit's p99 ms, alone",
             "Beside the puts", "Beside the gets"]]
    port = free_port()
    s3 = Server([MOTO, "-H", LOOPBACK, "-p", port], [port], directory / "moto.log")
    url = f"http://{LOOPBACK}:{port}"
    try:
        for name, value in values.items():
            with set_stage() as stage:
                bucket = f"values{len(rows)}"
                boto3.client("s3", endpoint_url=url, region_name=REGION).create_bucket(Bucket=bucket)
                tables = {"packed": {"compress": ["body"], "offload_to": f"s3://{bucket}/"},
                          "cached": {"cache_ttl": "1h"}}
                proxy = stage.tepid(tables=tables, s3_endpoint=url, read_timeout="60s", write_timeout="60s")
                for table in tables:
                    create_table(sdk_client(proxy.url), table, *KEY)
                rows.append([name, *ten_at_once(proxy, value, seconds)])
    finally:
        s3.kill()
    return rows
