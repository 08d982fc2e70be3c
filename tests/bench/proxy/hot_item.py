"""One counter at 100 times its partition's limit. docs/savings.md has the method."""
import json
import os
import subprocess
import time

from demo.servers import TEPID, sdk_client
from demo.stage import create_table, set_stage
from tests.bench.proxy.rig import Load, finish, http_request

TIMES, SECONDS, GENERATORS = 100, 5, 50
SCALED_LIMIT, REAL_LIMIT = 50, 1000
KEY = {"pk": {"S": "post"}, "sk": {"S": "likes"}}
INCREMENT = http_request("UpdateItem", {"TableName": "counts", "Key": KEY, "UpdateExpression": "ADD n :one",
                                        "ExpressionAttributeValues": {":one": {"N": "1"}},
                                        "ReturnValues": "UPDATED_NEW"})
HEADINGS = ["Proxies", "Item's limit", "Accepted a second ÷ limit", "Refused", "Sent a second", "p50 ms", "p99 ms"]


def with_processes(count):
    """A generator fails at the first reply that is not a 200. Latencies are those of the slowest generator."""
    with set_stage() as stage:
        proxies = [stage.tepid(tables={"counts": {"combine_writes": True}}) for _ in range(count)]
        client = sdk_client(proxies[0].url)
        create_table(client, "counts", *KEY)
        stage.endpoint.limit(writes=SCALED_LIMIT)
        began = time.monotonic()
        loads = [Load(proxies[n % count], INCREMENT, rate=TIMES * SCALED_LIMIT // GENERATORS).start(SECONDS)
                 for n in range(GENERATORS)]
        results = [finish(load) for load in loads]
        seconds, accepted = time.monotonic() - began, sum(result["count"] for result in results)
        if client.get_item(TableName="counts", Key=KEY, ConsistentRead=True)["Item"]["n"]["N"] != str(accepted):
            raise RuntimeError("the counter is not the number of accepted writes")
        return [count, SCALED_LIMIT, f"{accepted / seconds / SCALED_LIMIT:.0f}", 0,
                f"{stage.endpoint.counts()['calls']['UpdateItem'] / seconds:.0f}",
                *(f"{max(result[name] for result in results) / 1000:.0f}" for name in ("p50_us", "p99_us"))]


def simulated():
    output = subprocess.run([TEPID.parent / "tests/unit/simulation/hot_item_test", "a_hundred_times*"], check=True,
                            env={**os.environ, "TEPID_ITEM_LIMIT": str(REAL_LIMIT)}, capture_output=True).stdout
    runs = [json.loads(line) for line in output.splitlines() if line.startswith(b"{")]
    return [[f"{run['proxies']}, simulated", REAL_LIMIT, f"{run['times']:.0f}", run["refused"], run["sent_per_s"],
             run["p50_ms"], run["p99_ms"]] for run in runs]
