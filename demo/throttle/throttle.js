// A model of DynamoDB's limit for each partition: every partition key of a table or global index gets a rate of its
// own. On AWS the limits are 1,000 write and 3,000 read units a second, and distinct keys can share a partition.
'use strict';
const { charges, isPriced, partitionKeys } = require('./costs');
const { isRead } = require('./meter');
const { encode, errorReply } = require('./wire');

const SCHEMA_CHANGES = new Set(['CreateTable', 'UpdateTable', 'DeleteTable']);

// How to take a batch apart and put the leftovers back.
const BATCHES = {
  BatchWriteItem: {
    unprocessed: 'UnprocessedItems',
    entries: (part) => part,
    withEntries: (part, entries) => entries,
    asCall: (entry) => (entry?.PutRequest ? ['PutItem', entry.PutRequest] : ['DeleteItem', entry?.DeleteRequest]),
  },
  BatchGetItem: {
    unprocessed: 'UnprocessedKeys',
    entries: (part) => part?.Keys,
    withEntries: (part, Keys) => ({ ...part, Keys }),
    asCall: (Key) => ['GetItem', { Key }],
  },
};

function parse(body) {
  try {
    return JSON.parse(body) ?? {};
  } catch {
    return {};
  }
}

const throttledReply = (reasons) => errorReply('ProvisionedThroughputExceededException', {
  message: 'The level of configured provisioned throughput for the table was exceeded.',
  ThrottlingReasons: [...new Map(reasons.map((reason) => [reason.resource, reason])).values()],
});

class Throttle {
  constructor(next) {
    this.next = next;
    this.schemas = new Map();
    this.setLimits({});
    this.resetCounts();
    this.controls = {
      '/limits': (limits) => this.setLimits(limits),
      '/counts': () => this.counts,
      '/bill': () => this.bill,
      '/reset-counts': () => this.resetCounts(),
    };
  }

  // Units a second for each key, unlimited if null. An idle key saves up `burst` seconds' worth.
  // With a `table`, the others have no limit.
  setLimits({ writes = null, reads = null, burst = 0.25, table = null }) {
    this.limitedTable = table;
    this.rates = { Write: writes, Read: reads };
    this.burst = burst;
    this.buckets = new Map();
  }

  resetCounts() {
    this.counts = { calls: {}, items_read: 0, items_written: 0, throttled: 0 };
    this.bill = {};
  }

  // The bill has a line for each table's reads and for its writes. Units come only from a metered endpoint.
  billLine(table, kind) {
    this.bill[table] ??= { Read: { units: 0, throttled: 0 }, Write: { units: 0, throttled: 0 } };
    return this.bill[table][kind];
  }

  async forward(call) {
    const reply = await this.next(call);
    for (const { table, units } of reply.consumed ?? []) {
      this.billLine(table, isRead(call.operation) ? 'Read' : 'Write').units += units;
    }
    return reply;
  }

  async answer(call) {
    const { operation } = call;
    // tepid's own bookkeeping is no app's traffic, so it is billed but neither counted nor throttled.
    if (call.body.includes('"tepid_layouts"')) return this.forward(call);
    this.counts.calls[operation] = (this.counts.calls[operation] ?? 0) + 1;
    const request = parse(call.body);
    if (BATCHES[operation] && request.RequestItems) return this.answerBatch(call, request, BATCHES[operation]);
    const schema = isPriced(operation) ? await this.schema(call, request.TableName) : undefined;
    const due = this.due(schema, operation, request), reasons = this.admit(schema, due);
    if (reasons.length) return throttledReply(reasons);
    const reply = await this.forward(call);
    // The first charge is that of the key that was read or written. It was an estimate, and the meter knows better.
    if (due.length && reply.consumed?.length) due[0].bucket.units += due[0].units - reply.consumed[0].units;
    if (SCHEMA_CHANGES.has(operation)) this.schemas.clear();
    if (reply.status === 200) this.countItems(operation, reply);
    return reply;
  }

  async answerBatch(call, request, batch) {
    const admitted = {}, unprocessed = {}, reasons = [];
    let admittedCount = 0;
    for (const [table, part] of Object.entries(request.RequestItems)) {
      if (!Array.isArray(batch.entries(part))) return this.forward(call);
      const schema = await this.schema(call, table);
      const passed = [], held = [];
      for (const entry of batch.entries(part)) {
        const against = this.admit(schema, this.due(schema, ...batch.asCall(entry)));
        (against.length ? held : passed).push(entry);
        reasons.push(...against);
      }
      if (passed.length) admitted[table] = batch.withEntries(part, passed);
      if (held.length) unprocessed[table] = batch.withEntries(part, held);
      admittedCount += passed.length;
    }
    if (reasons.length && !admittedCount) return throttledReply(reasons);

    const body = reasons.length ? encode({ ...request, RequestItems: admitted }) : call.body;
    const reply = await this.forward({ ...call, body });
    if (reply.status !== 200) return reply;
    this.counts[call.operation === 'BatchGetItem' ? 'items_read' : 'items_written'] += admittedCount;
    if (!reasons.length) return reply;
    const result = JSON.parse(reply.body);
    for (const [table, part] of Object.entries(result[batch.unprocessed] ?? {})) {
      unprocessed[table] = batch.withEntries(part, [...batch.entries(part), ...batch.entries(unprocessed[table]) ?? []]);
    }
    return { status: 200, body: encode({ ...result, [batch.unprocessed]: unprocessed }) };
  }

  countItems(operation, reply) {
    if (operation === 'Query' || operation === 'Scan') this.counts.items_read += JSON.parse(reply.body).ScannedCount;
    else if (operation === 'GetItem') this.counts.items_read++;
    else if (isPriced(operation)) this.counts.items_written++;
  }

  // Undefined if there is no such table, or no limit to apply.
  async schema(call, table) {
    if (this.rates.Write === null && this.rates.Read === null) return undefined;
    if (this.limitedTable !== null && table !== this.limitedTable) return undefined;
    if (!this.schemas.has(table)) {
      const reply = await this.forward({ ...call, operation: 'DescribeTable', body: encode({ TableName: table }) });
      if (reply.status !== 200) return undefined;
      const { Table } = JSON.parse(reply.body);
      this.schemas.set(table, { name: Table.TableName, arn: Table.TableArn, keys: partitionKeys(Table) });
    }
    return this.schemas.get(table);
  }

  // The request's charges that count against a limit, each with its key's bucket.
  due(schema, operation, request) {
    if (!schema) return [];
    return charges(operation, schema.keys, request).filter(({ kind }) => this.rates[kind] !== null)
      .map((charge) => ({ ...charge, bucket: this.refilledBucket(schema.arn, charge) }));
  }

  // Charges every key or none. Returns the ThrottlingReasons against the request.
  admit(schema, due) {
    const spent = due.filter(({ bucket }) => bucket.units < 1);
    if (spent.length) {
      this.counts.throttled++;
      this.billLine(schema.name, spent[0].kind).throttled++;
    } else {
      due.forEach(({ bucket, units }) => (bucket.units -= units)); // a large item leaves a debt
    }
    return spent.map(({ index, kind }) => ({
      reason: `${index ? 'Index' : 'Table'}${kind}KeyRangeThroughputExceeded`,
      resource: index ? `${schema.arn}/index/${index}` : schema.arn,
    }));
  }

  refilledBucket(arn, { index, key, kind }) {
    const id = `${kind} ${arn} ${index} ${key}`;
    const now = performance.now() / 1000;
    const capacity = Math.max(1, this.rates[kind] * this.burst);
    const bucket = this.buckets.get(id) ?? { units: capacity, at: now };
    bucket.units = Math.min(capacity, bucket.units + (now - bucket.at) * this.rates[kind]);
    bucket.at = now;
    this.buckets.set(id, bucket);
    return bucket;
  }
}

module.exports = { Throttle };
