"""How the order of sending decides the time of a load, on the throttling model.

python3 -m tests.bench.import_order
"""
from functools import partial

import boto3

from demo.history import LAYOUT, measure, past_orders, run_import, save
from demo.orders import KEYS
from demo.servers import REGION
from demo.stage import print_table, set_stage

SIZES = [2400, 600, 600, 450, 300, 300] + [75] * 10
WRITES_PER_KEY = 100


def batch_writer(url, rows, table):
    with boto3.resource("dynamodb", endpoint_url=url, region_name=REGION).Table(table).batch_writer() as writer:
        for row in rows:
            writer.put_item(dict(zip(KEYS, row)))


def tepid_import(proxy, path, order, table):
    run_import(proxy, table, path, "--order", order)


def compare(stage, proxy, rising_ids):
    rows = past_orders(SIZES, rising_ids)
    path = save(rows, stage.directory / "orders.csv")
    loaders = {"boto3 batch_writer": partial(batch_writer, proxy.url, rows),
               **{f"--order {order}": partial(tepid_import, proxy, path, order)
                  for order in ("file", "sort-key", "interleaved")}}
    lines = [[f"{len(rows):,} rows, {'rising' if rising_ids else 'random'} sort keys", "seconds", "pace",
              "throttled"]]
    for number, (name, load) in enumerate(loaders.items()):
        result = measure(stage, proxy, f"history_{rising_ids}_{number}", rows, WRITES_PER_KEY, load)
        lines.append([name, f"{result.seconds:.1f}", f"{result.share:.0%}", f"{result.throttled:,}"])
    print_table(lines)


def main():
    with set_stage() as stage:
        proxy = stage.tepid(tables=LAYOUT)
        for rising_ids in (True, False):
            compare(stage, proxy, rising_ids)


if __name__ == "__main__":
    main()
