"""Turns the stream records of a table that tepid manages into those of a plain table. Needs Python 3.9.

    record = dynamodb.get_item(TableName="tepid_layouts", Key={"table_name": {"S": "orders"}}, ConsistentRead=True)
    for change in Decoder(record.get("Item"), "day").event(event)["Records"]:
        ...

Read the layout record anew for each event. Copy this file into the function's package.
"""
import base64
import calendar
import gzip
import hashlib
import json
import re
from contextlib import suppress
from datetime import datetime
from typing import Any, Callable, Optional

Json = dict[str, Any]

HIDDEN_PREFIX = "tepid_"
MOVE_MARK = "tepid_#moved"
FORMER_APPLIES_S = 1800
ISO_TIME = re.compile(r"([\d-]{10}T[\d:]{8})(?:\.\d+)?(?:Z|([+-]\d\d)(?::?(\d\d))?)?")
PACKED = b"\x89tepid\0"
GZIP, POINTER = b"\1", b"\2"
LAYOUT_MEMBERS = {"separator", "shards", "key_format", "dates_from", "keys", "indexes", "marks_moves", "former",
                  "from_suffixes", "compress", "offload_to", "offload_above", "auto"}
RULE_MEMBERS = {"shards", "from", "steps"}


class Decoder:
    """`layout_record` is the table's item in tepid_layouts, as DynamoDB JSON, or None if there is none.

    A table with `offload_to` needs `fetch`, which takes a bucket and a key, and gives that object's bytes.
    """

    def __init__(self, layout_record: Optional[Json], partition_key: str,
                 fetch: Optional[Callable[[str, str], bytes]] = None):
        self._fetch = fetch
        self._partition_key = partition_key
        self._present: list[Json] = []
        self._former: list[Json] = []
        if not layout_record:
            return
        if layout_record["format"]["N"] not in ("1", "2"):
            raise ValueError("the layout record has a newer format than this decoder knows; upgrade it")
        is_resharding = layout_record["state"]["S"] not in ("ready", "claiming")
        self._present = [json.loads(layout_record[name]["S"]) for name in ("layout", "next")[:1 + is_resharding]]
        self._former = self._present[0].get("former", [])
        for layout in self._layouts_at(0):
            _check_members(layout)
        if layout_record["state"]["S"] == "checking":  # only the next layout's indexes count so far
            self._present[1] = {**self._present[0], "indexes": self._present[1].get("indexes")}

    def event(self, event: Json) -> Json:
        """A Lambda event, from a stream or from Kinesis, without the records that a plain table would not have."""
        return {**event, "Records": [decoded for decoded in map(self.record, event["Records"]) if decoded]}

    def record(self, record: Json) -> Optional[Json]:
        """One of its records, or None for one to pass over. The argument is not changed."""
        if record.get("kinesis"):
            inner = self.record(json.loads(base64.b64decode(record["kinesis"]["data"])))
            data = base64.b64encode(json.dumps(inner).encode()).decode()
            return {**record, "kinesis": {**record["kinesis"], "data": data}} if inner else None
        if not self._present:
            return record
        change = _without_nulls(record["dynamodb"])
        if _is_half_of_move(record, change):
            return None
        layouts = self._layouts_at(_seconds(change.get("ApproximateCreationDateTime")))
        for part in {"Keys", "OldImage", "NewImage"} & set(change):
            change[part] = self._restore(change[part], layouts, from_kinesis="StreamViewType" not in change)
        if _changes_nothing(record["eventName"], change):
            return None
        return {**record, "dynamodb": {**record["dynamodb"], **change}}

    def _layouts_at(self, time: float) -> list[Json]:
        return self._present + [each["layout"] for each in self._former if time < each["until"] + FORMER_APPLIES_S]

    def _restore(self, item: Json, layouts: list[Json], from_kinesis: bool) -> Json:
        hides = any(layout.get("indexes") for layout in layouts)
        restored = {name: value for name, value in item.items()
                    if not (name.startswith(HIDDEN_PREFIX) if hides else name == MOVE_MARK)}
        key = item.get(self._partition_key, {})
        if key.get("S"):
            restored[self._partition_key] = {**key, "S": _logical_key(key["S"], layouts)}
        for name in {name for layout in layouts for name in layout.get("compress", [])} & set(restored):
            restored[name] = self._unpack(restored[name], layouts, from_kinesis)
        return restored

    def _unpack(self, value: Json, layouts: list[Json], from_kinesis: bool) -> Json:
        """Kinesis has every binary in base64 twice."""
        stored = base64.b64decode(value.get("B") or "")
        is_encoded_twice = from_kinesis and stored.startswith(base64.b64encode(PACKED[:6]))
        if is_encoded_twice:
            stored = base64.b64decode(stored)
        if not stored.startswith(PACKED):
            return value
        kind, payload = stored[7:8], stored[8:]
        if kind not in (GZIP, POINTER):
            raise ValueError("a packed value is of a kind that this decoder does not know; upgrade it")
        text = gzip.decompress(payload if kind == GZIP else self._object(json.loads(payload), layouts))
        unpacked: Json = json.loads(text, object_hook=_encode_binaries_again if is_encoded_twice else None)
        return unpacked

    def _object(self, pointer: Json, layouts: list[Json]) -> bytes:
        failure: Exception = ValueError("a value is in S3, so the decoder needs `fetch` and a layout with offload_to")
        for prefix in dict.fromkeys(layout["offload_to"] for layout in layouts if "offload_to" in layout):
            bucket, _, key = f"{prefix}values/{pointer['name']}".removeprefix("s3://").partition("/")
            try:
                if self._fetch:
                    return _verified(self._fetch(bucket, key), pointer)
            except Exception as error:  # it may be under an earlier prefix
                failure = error
        raise failure


def _without_nulls(members: Json) -> Json:
    """Some serializers write null for every member that a record or a value lacks."""
    return {name: member for name, member in members.items() if member is not None}


def _verified(content: bytes, pointer: Json) -> bytes:
    if hashlib.sha256(content).hexdigest() != pointer["sha256"]:
        raise ValueError(f"the object {pointer['name']} has been altered")
    return content


def _encode_binaries_again(value: Json) -> Json:
    if isinstance(value.get("B"), str):
        return {"B": base64.b64encode(value["B"].encode()).decode()}
    if isinstance(value.get("BS"), list):
        return {"BS": [base64.b64encode(member.encode()).decode() for member in value["BS"]]}
    return value


def _check_members(layout: Json) -> None:
    unknown = set(layout) - LAYOUT_MEMBERS
    unknown.update(name for rule in layout.get("keys", {}).values() for name in set(rule) - RULE_MEMBERS)
    if unknown:
        raise ValueError(f"the layout has {min(unknown)}, which this decoder does not know; upgrade it")


def _seconds(time: Any) -> float:
    """The AWS CLI prints ISO 8601, and Kinesis counts in milliseconds or microseconds. 0 is an unknown time."""
    if isinstance(time, str) and (match := ISO_TIME.fullmatch(time)):
        with suppress(ValueError):
            return datetime.fromisoformat(f"{match[1]}{match[2] or '+00'}:{match[3] or '00'}").timestamp()
    if not isinstance(time, (int, float)):
        return 0
    return time / 1e6 if time >= 1e14 else time / 1e3 if time >= 1e11 else time


def _is_half_of_move(record: Json, change: Json) -> bool:
    """A REMOVE with a userIdentity is a TTL expiry, and is real even if the item was marked for a move."""
    if change.get("StreamViewType", "NEW_AND_OLD_IMAGES") != "NEW_AND_OLD_IMAGES":
        return False
    old, new = ((change.get(part, {}).get(MOVE_MARK) or {}).get("S") for part in ("OldImage", "NewImage"))
    return bool((record["eventName"] == "INSERT" and new == "in") or
                (record["eventName"] == "REMOVE" and old == "out" and record.get("userIdentity") is None))


def _changes_nothing(event_name: str, change: Json) -> bool:
    return (event_name == "MODIFY" and "OldImage" in change and "NewImage" in change and
            _comparable({"M": change["OldImage"]}) == _comparable({"M": change["NewImage"]}))


def _comparable(value: Json) -> Any:
    """The members of a set come in any order. A value without one clear type equals nothing, so its change is kept."""
    tags = _without_nulls(value)
    if len(tags) != 1:
        return object()
    (kind, content), = tags.items()
    if kind == "M":
        return kind, {name: _comparable(member) for name, member in content.items()}
    if kind == "L":
        return kind, [_comparable(element) for element in content]
    return kind, sorted(content) if kind in ("SS", "NS", "BS") else content


def _logical_key(stored: str, layouts: list[Json]) -> str:
    for layout in layouts:
        head, _, tail = stored.rpartition(layout["separator"])
        count = _greatest_count(layout, head) if head and re.fullmatch("[0-9]{1,9}", tail) else 1
        if count > 1 and ((tail[0] != "0" and int(tail) <= count) or _was_added_by_hand(layout, tail)):
            return head
    return stored


def _was_added_by_hand(layout: Json, digits: str) -> bool:
    first, _, last = layout.get("from_suffixes", "1..0").partition("..")  # by default an empty range
    width = len(first) if first.startswith("0") else 1
    return int(first) <= int(digits) <= int(last) and digits == str(int(digits)).zfill(width)


def _greatest_count(layout: Json, key: str) -> int:
    rules = layout.get("keys", {})
    names = [] if key.endswith("*") else [key]  # a rule of that name is for a prefix
    names += [key[:length] + "*" for length in range(len(key), -1, -1)]
    rule = next((rules[name] for name in names if name in rules), None)
    if rule:
        return int(max(each["shards"] for each in [rule, *rule.get("steps", [])]))
    dates = [date for date in layout.get("dates_from", {}) if date <= key]
    return int(layout["dates_from"][max(dates)] if dates and _is_date(layout["key_format"], key) else layout["shards"])


def _is_date(key_format: str, key: str) -> bool:
    fields = {"%Y": "([0-9]{4})", "%m": "(0[1-9]|1[0-2])", "%d": "([0-9]{2})", "%H": "(?:[01][0-9]|2[0-3])", "%%": "%"}
    match = re.fullmatch("".join(fields.get(part, re.escape(part)) for part in re.split("(%.)", key_format)), key)
    if not match or len(match.groups()) < 3:
        return bool(match)
    year, month, day = map(int, match.groups())
    return 1 <= day <= calendar.monthrange(2000 + year % 400, month)[1]
