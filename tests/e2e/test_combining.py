"""combine_writes: writes that go as one get the replies that a plain table gives them one at a time."""
import json
import time
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from http.client import HTTPConnection

import pytest

from demo.servers import LOOPBACK, PATIENCE_SECONDS, free_port
from support.admin import admin_get, findings, hot_key, metrics
from support.client import HEADERS, wait_for
from support.endpoint import Endpoint
from support.leases import amend_record
from support.processes import run_tepid
from support.tables import definition, index, item, query, typed, values

KEY = item("post", "counts")
THROTTLE = "ProvisionedThroughputExceededException"
RETURNS = ["NONE", "ALL_OLD", "UPDATED_OLD", "ALL_NEW", "UPDATED_NEW"]
INDEXES = [index("by_state", "phase n:N")]
PLAIN, SHARDED = {}, {"shards": 4, "cache_ttl": "60s", "indexes": {"by_state": {"key": "phase", "shards": 3}}}


def update(expression, condition=None, returns="UPDATED_NEW", **placeholders):
    return {"UpdateExpression": expression, "ExpressionAttributeValues": values(**placeholders),
            "ReturnValues": returns, **({"ConditionExpression": condition} if condition else {})}


def increment(by=1):
    return update("ADD n :by", by=by)


def comparable(value):
    """Sets have no order, and dynalite gives empty Attributes where DynamoDB gives none."""
    if isinstance(value, dict):
        return {name: sorted(part) if name in ("SS", "NS") else comparable(part)
                for name, part in value.items() if (name, part) != ("Attributes", {})}
    return value


class HotItem:
    """One item behind a proxy. Throttling it makes writes gather, in an order that the test knows.

    The groups of one turn are sent side by side, so the proxy gets one connection, on which none can overtake another.
    """

    def __init__(self, tepid, endpoint, table, rules=PLAIN, exists=False, **settings):
        self.endpoint, self.table = endpoint, table
        self.proxy = tepid({table: {**rules, "combine_writes": True}}, endpoint=endpoint, upstream_connections=1,
                           write_timeout="60s", receive_timeout="60s", **settings)
        if not exists:
            self.proxy.create(definition(table, indexes=INDEXES))

    def request(self, members):
        return {"TableName": self.table, "Key": KEY, **members}

    def await_in_flight(self, count):
        """A group on its way counts too, so this many callers are all waiting for the next turn."""
        wait_for(lambda: metrics(self.proxy)["tepid_requests_in_flight"] == count)

    def counts(self):
        """Of the writes that were asked for, and of those that were sent."""
        samples = metrics(self.proxy)
        return [samples[f"tepid_combining_writes_{name}_total"] for name in ("asked", "sent")]

    def gather(self, writes):
        """Gives each write's connection, for reply_on(). The first write must be one that can be combined."""
        asked, sent = self.counts()
        self.endpoint.fault("UpdateItem", error=THROTTLE, times=None)
        connections = []
        for members in writes:
            connections.append(HTTPConnection(LOOPBACK, self.proxy.port, timeout=PATIENCE_SECONDS))
            connections[-1].request("POST", "/", json.dumps(self.request(members)),
                                    {**HEADERS, "X-Amz-Target": "DynamoDB_20120810.UpdateItem"})
            # A second try shows that the proxy has seen a throttle. Only then does every kind of write wait its turn.
            wait_for(lambda: (now := self.counts())[0] == asked + len(connections) and now[1] >= sent + 2)
        return connections

    def send_together(self, writes):
        return self.release(self.gather(writes))

    def release(self, connections):
        """Ends the throttling between two turns, and gives the replies."""
        self.await_in_flight(len(connections))
        self.endpoint.reset_counts()
        self.endpoint.clear_faults()
        return [reply_on(connection) for connection in connections]

    def read(self):
        return self.proxy.get(self.table, KEY)


def reply_on(connection):
    try:
        response = connection.getresponse()
        return response.status, json.load(response)
    finally:
        connection.close()


def check_against_plain_table(hot, twin, start, writes):
    """Gives how many writes the endpoint carried out for the proxy."""
    direct = hot.endpoint.direct
    direct.create(definition(twin, indexes=INDEXES))
    if start:
        direct.put(twin, {**KEY, **start})
        hot.proxy.put(hot.table, {**KEY, **start})
    assert comparable(hot.read()) == comparable(direct.get(twin, KEY))
    replies = hot.send_together(writes)
    carried_out = hot.endpoint.counts()["items_written"]
    for members, (status, body) in zip(writes, replies):
        due = direct.send("UpdateItem", {**hot.request(members), "TableName": twin})
        assert (status, comparable(body)) == (
            due.status, comparable(json.loads(due.body.decode().replace(twin, hot.table)))), members
    assert comparable(hot.read()) == comparable(direct.get(twin, KEY))
    return carried_out


def every_form(rng):
    amount = Decimal(rng.choice(["1", "0.10", "25e-3", "7"]))
    return [
        update("ADD n :by", by=amount),
        update("SET n = n + :by, phase = :phase", "n < :cap", by=amount, cap=1000, phase=rng.choice(["a", "b"])),
        update("SET stock = if_not_exists(stock, :all) - :by ADD tags :tag", by=amount, all=50,
               tag={rng.choice("xyz")}),
        update("SET stock = stock - :by", "stock >= :by", by=amount),
        update("SET born = if_not_exists(born, :now), seen = :now", now=amount),
        update("ADD quota :by", "attribute_not_exists(quota) OR quota < :cap", by=1, cap=10),
        {"AttributeUpdates": {"n": {"Action": "ADD", "Value": typed(amount)}, "who": {"Value": typed("me")}},
         "Expected": {"n": {"ComparisonOperator": "GE", "AttributeValueList": [typed(0)]}}},
    ]


@pytest.mark.parametrize("rules, start", [(PLAIN, None), (SHARDED, item(n=5, other="x" * 100))])
def test_every_form_goes_as_one_write(tepid, endpoint, new_name, rng, rules, start):
    writes = [{**members, "ReturnValues": returns, "ReturnConsumedCapacity": rng.choice(["NONE", "TOTAL", "INDEXES"])}
              for returns in RETURNS for members in every_form(rng)]
    hot = HotItem(tepid, endpoint, new_name(), rules)
    assert check_against_plain_table(hot, new_name(), start, writes) == 1
    assert hot.proxy.items("Query", **query(hot.table, hot.read()["phase"]["S"], "phase", IndexName="by_state"))


def test_values_that_are_compressed_combine_too(tepid, endpoint, new_name, rng):
    writes = [{**members, "ReturnValues": returns} for returns in RETURNS
              for members in [*every_form(rng), update("SET manual = :text ADD m.likes :by", text=returns * 999, by=1)]]
    start = item(n=5, tags={f"tag number {n}" for n in range(300)}, m={"text": "x" * 9000}, other="y" * 9000)
    hot = HotItem(tepid, endpoint, new_name(), {"compress": ["manual", "tags", "m", "other"]})
    assert check_against_plain_table(hot, new_name(), start, writes) == 1
    stored = endpoint.direct.get(hot.table, KEY)
    assert all("B" in stored[name] for name in ("manual", "tags", "m", "other"))


@pytest.mark.parametrize("rules", [SHARDED, {"compress": ["m", "tags"]}], ids=["sharded", "compressed"])
def test_a_group_asks_for_no_more_of_the_item_than_its_callers_do(tepid, endpoint, new_name, rng, rules):
    nested = [update("ADD m.deep.likes :by, m.seen :by", by=1), update("ADD m.deep.fans :fan", fan={"me"}),
              update("SET m.since = if_not_exists(m.since, :now), extra.part = :now", now=2)]
    writes = [{**members, "ReturnValues": returns} for returns in ("UPDATED_NEW", "UPDATED_OLD")
              for members in [*every_form(rng), *nested]]
    start = item(n=5, born=1, tags={*"xyz"}, m={"text": "x" * 9000, "deep": {}, "since": 1}, extra={"rest": 1})
    hot = HotItem(tepid, endpoint, new_name(), rules)
    assert check_against_plain_table(hot, new_name(), start, writes) == 1
    sent = [call.json for call in endpoint.calls("UpdateItem") if call.json["TableName"] == hot.table]
    assert sent[-1]["ReturnValues"] == "UPDATED_OLD"


def test_stock_beside_an_offloaded_value_is_sold_without_s3(tepid, endpoint, moto_s3, table, rng):
    rules = {"compress": ["image"], "offload_to": f"s3://{moto_s3.new_bucket()}/", "offload_above": "10KB"}
    healthy = HotItem(tepid, endpoint, table, rules, s3_endpoint=moto_s3.url)
    healthy.proxy.put(table, {**KEY, **item(stock=3, sold={}, image=rng.randbytes(20_000))})
    hot = HotItem(tepid, endpoint, table, rules, exists=True, s3_endpoint=f"http://{LOOPBACK}:{free_port()}")
    sale = update("SET stock = stock - :by ADD sold.here :by", "stock >= :by", by=1)
    *waiting, needs_s3 = hot.gather([sale] * 5 + [{**increment(), "ReturnValues": "ALL_NEW"}])
    assert reply_on(needs_s3)[0] == 503  # in a turn that the sales shared, since they are tried in every one
    sales = hot.release(waiting)
    assert sales[:3] == [(200, {"Attributes": item(stock=3 - n, sold={"here": n})}) for n in (1, 2, 3)]
    assert all(body["__type"].endswith("#ConditionalCheckFailedException") for _, body in sales[3:])


def test_a_precondition_that_all_share_is_sent_once(tepid, endpoint, new_name):
    condition = "pk = :pk AND (NOT phase IN (:closed, :pk) OR size(phase) BETWEEN :by AND :by) AND attribute_exists(m)"
    writes = [update("ADD m.likes :by", condition, by=1, pk="post", closed="closed")] * 5
    hot = HotItem(tepid, endpoint, new_name(), SHARDED)
    assert check_against_plain_table(hot, new_name(), item(phase="open", m={}), writes) == 1


def test_nobody_fails_for_the_mistake_of_another(tepid, endpoint, new_name):
    mistakes = [update("ADD label :by", by=1), update("SET absent.part = :by", by=1),
                update("ADD n :by", by=1, unused=2), update("SET phase = :by", by=1),
                update("ADD n :by", returns="SOME", by=1), update("SET n = ( (n + :by) )", by=1),
                update("ADD n (:by)", by=1)]
    writes = [members for mistake in mistakes for members in (increment(), mistake)]
    check_against_plain_table(HotItem(tepid, endpoint, new_name()), new_name(), item(label="text"), writes)


@pytest.mark.parametrize("which", ["endpoint", "moto"])
def test_the_last_units_go_to_those_who_fit(tepid, request, table, which):
    hot = HotItem(tepid, request.getfixturevalue(which), table, {"shards": 2})
    hot.proxy.put(table, {**KEY, **item(stock=7)})
    replies = hot.send_together([{**update("SET stock = stock - :by", "stock >= :by", by=by),
                                  "ReturnValuesOnConditionCheckFailure": "ALL_OLD"} for by in (9, 4, 5, 3, 8)])
    assert [body.get("Attributes") for _, body in replies] == [None, item(stock=3), None, item(stock=0), None]
    assert replies[4][1]["__type"].endswith("#ConditionalCheckFailedException")
    assert replies[4][1]["Item"] == {**KEY, **item(stock=7)}


def test_a_group_whose_reply_is_lost_is_a_500_and_is_not_repeated(tepid, endpoint, table):
    hot = HotItem(tepid, endpoint, table)
    endpoint.fault("UpdateItem", '{"N":"10"}', after=True, cut=True)
    assert [reply_on(connection)[0] for connection in hot.gather([increment()] * 10)] == [500] * 10
    assert hot.read()["n"] == typed(10)


def test_sigterm_finishes_waiting_writes_but_not_one_whose_client_left(tepid, endpoint, table):
    hot = HotItem(tepid, endpoint, table)
    leaver, *others = hot.gather([increment(100), increment(), increment()])
    leaver.close()
    hot.await_in_flight(2)
    hot.proxy.process.terminate()
    wait_for(lambda: admin_get(hot.proxy, "/readyz").status == 503)
    endpoint.clear_faults()
    assert [reply_on(connection) for connection in others] == [(200, {"Attributes": item(n=n)}) for n in (1, 2)]
    assert hot.proxy.process.wait(PATIENCE_SECONDS) == 0
    assert endpoint.direct.get(table, KEY)["n"] == typed(2)


def test_many_callers_may_each_want_a_large_item(tepid, endpoint, table):
    hot = HotItem(tepid, endpoint, table, max_buffered="64MB")
    hot.proxy.put(table, {**KEY, **item(text="x" * 390_000)})
    replies = hot.send_together([{**increment(), "ReturnValues": "ALL_NEW"}] * 200)
    assert [(body["Attributes"]["n"], len(body["Attributes"]["text"]["S"])) for _, body in replies] == [
        (typed(n), 390_000) for n in range(1, 201)]


def test_the_advised_yaml_ends_the_throttles_of_a_hot_item(tepid, endpoint, table):
    def refusals(proxy):
        request = {"TableName": table, "Key": KEY, **increment()}
        with ThreadPoolExecutor(32) as pool:
            return sum(pool.map(lambda _: proxy.send("UpdateItem", request).status != 200, range(200)))

    plain = tepid()
    plain.create(definition(table))
    endpoint.limit(writes=10)
    assert refusals(plain)
    wait_for(lambda: [finding["kind"] for finding in findings(plain)] == ["hot_item"])
    assert plain.run("advise", "--yaml").stdout == f'tables:\n  "{table}":\n    combine_writes: true\n'

    combining = tepid({table: {"combine_writes": True}})
    assert refusals(combining) == 0
    wait_for(lambda: (key := hot_key(combining, "post")) and 0 < key["sent_writes_per_s"] < key["writes_per_s"] / 2)
    assert not any(finding["urgent"] for finding in findings(combining))


def test_a_counter_loses_no_step_while_its_item_moves(tepid, table):
    endpoint = Endpoint("--moves")
    try:
        settings = {"endpoint": endpoint, "write_timeout": "500ms", "lease": "2s"}
        proxy = tepid({table: {"combine_writes": True}}, **settings)
        proxy.create(definition(table))
        endpoint.direct.put(table, KEY)
        config = tepid.config({table: {"shards": 8}}, **settings)
        with ThreadPoolExecutor(9) as pool:
            reshard = pool.submit(run_tepid, "reshard", "-c", config, "--table", table)

            def count(_):
                """Gives the value after each write, or None if a stall left its outcome unknown."""
                seen = []
                while not reshard.done():
                    began = time.monotonic()
                    reply = proxy.send("UpdateItem", {"TableName": table, "Key": KEY, **increment()})
                    if reply.status == 500 and time.monotonic() - began >= 0.49:
                        seen.append(None)
                    elif reply.status != 503:
                        assert reply.status == 200, reply
                        seen.append(int(reply.json["Attributes"]["n"]["N"]))
                    time.sleep(0.01)
                return seen

            seen = [value for part in pool.map(count, range(8)) for value in part]
        reshard.result()
        steps, final = [value for value in seen if value is not None], int(proxy.get(table, KEY)["n"]["N"])
        assert len(set(steps)) == len(steps) and set(steps) <= set(range(1, final + 1)) and final <= len(seen)
        assert endpoint.moved() == 1 and endpoint.counts()["calls"]["UpdateItem"] < len(seen)
    finally:
        tepid.finish()
        endpoint.stop()


def test_a_pause_longer_than_write_timeout_fails_no_order_that_the_stock_can_fill(tepid, moving, table):
    proxy = tepid({table: {"shards": 2, "combine_writes": True}}, endpoint=moving, index_settle_time="0s")
    proxy.create(definition(table))
    proxy.put(table, {**KEY, **item(stock=3)})
    epoch = int(moving.direct.get("tepid_layouts", item(table_name=table))["epoch"]["N"])
    amend_record(moving, table, epoch=epoch + 1, state="paused", wait_ms=7000, next={"separator": ".", "shards": 1})
    wait_for(lambda: proxy.get(table, KEY) and "(paused)" in proxy.log())
    order = {"TableName": table, "Key": KEY, **update("SET stock = stock - :one", "stock >= :one", one=1)}
    moving.fault("UpdateItem", contains=table, error=THROTTLE)  # for one of the groups that the pause lets go
    with ThreadPoolExecutor(6) as pool:
        replies = list(pool.map(lambda _: proxy.send("UpdateItem", order), range(6)))
    assert sorted(reply.status for reply in replies) == [200] * 3 + [400] * 3
    assert proxy.get(table, KEY)["stock"] == {"N": "0"}
