"""A shop's day with a stock boto3, direct and then through tepid. docs/savings.md has the method."""
import math
import random
import resource
import time
from collections import defaultdict, namedtuple
from concurrent.futures import ThreadPoolExecutor

import boto3
import botocore
from botocore.exceptions import ClientError

from demo.servers import REGION
from demo.stage import create_table, set_stage
from tests.bench.proxy.large_values import prose
from tests.bench.proxy.rig import cpu_us

# Limits and traffic are both a hundredth of the real thing. Sizes, and the SDK's and tepid's timers, are not scaled.
SCALE, KEY_WRITE_UNITS, KEY_READ_UNITS = 100, 1000, 3000
SEED, SECONDS, SALE, SALE_FACTOR = 1, 30, range(10, 20), 4
TODAY, YESTERDAY = "2020-11-25", "2020-11-24"
PRODUCTS, HOT_PRODUCT, HOT_VIEWS, HOT_EDITS = 100, 0, 2 / 3, 0.1
ORDER_BYTES, DESCRIPTION_BYTES = 700, 20_000
PAGES, PAGE_ORDERS = 3, 50
MAX_IN_FLIGHT = 1000
COUNTER = {"pk": {"S": "sales"}, "sk": {"S": "total"}}
TABLES = {"orders": {"shards": 8, "key_format": "%Y-%m-%d"},
          "counters": {"combine_writes": True},
          "products": {"cache_ttl": "60s", "compress": ["description"]}}

# `method` is Shop's, `line` is its line of the model's bill, and `rate` is a second outside the sale, before scaling.
# Orders, the counter and the hot product are then each at half of a key's limit, and in the sale at twice that limit.
Kind = namedtuple("Kind", "name method line rate rises")
KINDS = [Kind("Place an order", "place_order", ("orders", "Write"), 500, True),
         Kind("Add to the counter", "count_sale", ("counters", "Write"), 500, True),
         Kind("View a product", "view_product", ("products", "Read"), 900, True),
         Kind("Edit a description", "edit_description", ("products", "Write"), 100, False),
         Kind(f"List orders, {PAGES} pages", "list_orders", ("orders", "Read"), 100, False)]
Outcome = namedtuple("Outcome", "kind late seconds failed")
Day = namedtuple("Day", "outcomes bill cores")


def schedule():
    """When each operation is due, and its kind. Arrivals are Poisson."""
    rng, due = random.Random(SEED), []
    for kind in KINDS:
        for second in range(SECONDS):
            rate, at = kind.rate / SCALE * (SALE_FACTOR if kind.rises and second in SALE else 1), second
            while (at := at + rng.expovariate(rate)) < second + 1:
                due.append((at, kind))
    return sorted(due)


def require(holds, otherwise):
    if not holds:
        raise RuntimeError(otherwise)


def order(day, number):
    return {"pk": {"S": day}, "sk": {"S": f"order-{number:06}"}, "lines": {"S": f"{number:x<{ORDER_BYTES}}"}}


def product_key(product):
    return {"pk": {"S": f"product-{product}"}, "sk": {"S": "page"}}


def pick_product(rng, hot_share):
    return HOT_PRODUCT if rng.random() < hot_share else rng.randrange(1, PRODUCTS)


class Shop:
    """The app, and what it has been told is stored. An operation gets its number in the schedule, and its own `rng`."""

    def __init__(self, url):
        self.client = boto3.client("dynamodb", endpoint_url=url, region_name=REGION)
        self.text = prose(10 * DESCRIPTION_BYTES).encode("ascii", "ignore").decode()
        self.orders = [order(day, number) for day in (YESTERDAY, TODAY) for number in range(PAGES * PAGE_ORDERS)]
        self.sales, self.edits, rng = [], defaultdict(list), random.Random(SEED)
        self.descriptions = {product: [self.new_description(rng)] for product in range(PRODUCTS)}  # all that were sent
        for table in TABLES:
            create_table(self.client, table, "pk", "sk")
        for item in self.orders:
            self.client.put_item(TableName="orders", Item=item)
        for product, [text] in self.descriptions.items():
            self.client.put_item(TableName="products", Item={**product_key(product), "description": text})

    def new_description(self, rng):
        start = rng.randrange(len(self.text) - DESCRIPTION_BYTES)
        return {"S": self.text[start:start + DESCRIPTION_BYTES]}

    def place_order(self, number, rng):
        item = order(TODAY, PAGES * PAGE_ORDERS + number)
        self.client.put_item(TableName="orders", Item=item)
        self.orders.append(item)

    def count_sale(self, number, rng):
        self.client.update_item(TableName="counters", Key=COUNTER, UpdateExpression="ADD sold :one",
                                ExpressionAttributeValues={":one": {"N": "1"}})
        self.sales.append(number)

    def view_product(self, number, rng):
        product = pick_product(rng, HOT_VIEWS)
        item = self.client.get_item(TableName="products", Key=product_key(product))["Item"]
        require(item["description"] in self.descriptions[product], "a view showed a description that nobody wrote")

    def edit_description(self, number, rng):
        product, text = pick_product(rng, HOT_EDITS), self.new_description(rng)
        self.descriptions[product].append(text)
        self.client.update_item(TableName="products", Key=product_key(product), UpdateExpression="SET description = :d",
                                ExpressionAttributeValues={":d": text})
        self.edits[product].append(text)

    def list_orders(self, number, rng):
        items = self.read_day(rng.choice([YESTERDAY, TODAY]), ScanIndexForward=False,
                              PaginationConfig={"PageSize": PAGE_ORDERS, "MaxItems": PAGES * PAGE_ORDERS})
        ids = [item["sk"]["S"] for item in items]
        require(ids == sorted(set(ids), reverse=True) and len(ids) == PAGES * PAGE_ORDERS, "a list of orders was wrong")

    def read_day(self, day, **options):
        pages = self.client.get_paginator("query").paginate(
            TableName="orders", KeyConditionExpression="pk = :day", ExpressionAttributeValues={":day": {"S": day}},
            **options)
        return [item for page in pages for item in page["Items"]]

    def verify(self):
        """An operation that failed was throttled, so it must have left nothing."""
        def stored(table, key):
            return self.client.get_item(TableName=table, Key=key, ConsistentRead=True)["Item"]

        orders = [item for day in (YESTERDAY, TODAY) for item in self.read_day(day, ConsistentRead=True)]
        require(orders == sorted(self.orders, key=lambda item: (item["pk"]["S"], item["sk"]["S"])),
                "the stored orders are not the acknowledged ones")
        require(int(stored("counters", COUNTER)["sold"]["N"]) == len(self.sales),
                "the counter is not the number of acknowledged adds")
        for product, sent in self.descriptions.items():
            require(stored("products", product_key(product))["description"] in (self.edits[product] or sent[:1]),
                    "a stored description is not an acknowledged one")


def run_day(shop):
    """Open loop: an operation starts when it is due, however many are still being retried."""
    def operate(number, due, kind):
        late, failed = time.monotonic() - due, False
        try:
            getattr(shop, kind.method)(number, random.Random(f"{SEED} {number}"))
        except ClientError as error:
            require(error.response["Error"]["Code"] == "ProvisionedThroughputExceededException", error)
            failed = True
        return Outcome(kind, late, time.monotonic() - due, failed)

    running, operations, began = [], schedule(), time.monotonic()
    with ThreadPoolExecutor(MAX_IN_FLIGHT) as pool:
        for number, (at, kind) in enumerate(operations):
            time.sleep(max(0, began + at - time.monotonic()))
            running.append(pool.submit(operate, number, began + at, kind))
    return [each.result() for each in running]


def measure(through_tepid):
    with set_stage("--meter") as stage:
        servers = [stage.endpoint, *([stage.tepid(tables=TABLES)] if through_tepid else [])]

        def cpu_seconds():
            return sum(resource.getrusage(resource.RUSAGE_SELF)[:2]) + sum(map(cpu_us, servers)) / 1e6

        shop = Shop(servers[-1].url)
        stage.endpoint.limit(writes=KEY_WRITE_UNITS / SCALE, reads=KEY_READ_UNITS / SCALE, burst=1)
        stage.endpoint.reset_counts()
        before = cpu_seconds()
        day = Day(run_day(shop), stage.endpoint.control("/bill"), (cpu_seconds() - before) / SECONDS)
        stage.endpoint.limit()
        shop.verify()
        return day


def percentile_ms(seconds, share):
    return 1000 * sorted(seconds)[math.ceil(len(seconds) * share) - 1] if seconds else 0


def figures(day, kinds, lines):
    """One side of a row. An operation that failed counts with the time until the SDK gave up."""
    outcomes = [outcome for outcome in day.outcomes if outcome.kind in kinds]
    billed = [(side, line) for table, sides in day.bill.items() for side, line in sides.items()
              if lines is None or (table, side) in lines]
    return [sum(line["throttled"] for _, line in billed), sum(outcome.failed for outcome in outcomes),
            *(sum(line["units"] for side, line in billed if side == wanted) for wanted in ("Read", "Write")),
            *(percentile_ms([outcome.seconds for outcome in outcomes], share) for share in (0.5, 0.99))]


def compare():
    """A title, and the rows of a table."""
    direct, through = measure(False), measure(True)

    def row(name, kinds, lines):
        pairs = zip(figures(direct, kinds, lines), figures(through, kinds, lines))
        return [name, f"{sum(outcome.kind in kinds for outcome in direct.outcomes):,}" if kinds else "",
                *(f"{one:,.0f} → {other:,.0f}" if one or other else "0" if kinds else "" for one, other in pairs)]

    late = [percentile_ms([outcome.late for outcome in day.outcomes], 0.99) for day in (direct, through)]
    return [f"A shop's day at 1/{SCALE} scale with botocore {botocore.__version__}, direct → through tepid. "
            f"It kept {direct.cores:.2f} → {through.cores:.2f} cores busy, and 99% of operations began within "
            f"{late[0]:.0f} → {late[1]:.0f} ms of their time.",
            ["", "Operations", "Throttles", "Failed", "Read units", "Write units", "p50 ms", "p99 ms"],
            *(row(kind.name, [kind], [kind.line]) for kind in KINDS),
            row("tepid's own, in `tepid_layouts`", [], [("tepid_layouts", "Read"), ("tepid_layouts", "Write")]),
            row("All", KINDS, None)]
