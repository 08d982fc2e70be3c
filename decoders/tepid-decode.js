// Turns the stream records of a table that tepid manages into those of a plain table. Needs Node.js 18.
//
//     const { Item } = await dynamodb.getItem(
//       { TableName: 'tepid_layouts', Key: { table_name: { S: 'orders' } }, ConsistentRead: true });
//     const { Records } = await new Decoder(Item, 'day').event(event);
//
// Read the layout record anew for each event. Copy this file into the function's package.
'use strict';
const { createHash } = require('node:crypto');
const { isDeepStrictEqual } = require('node:util');
const { gunzipSync } = require('node:zlib');

const HIDDEN_PREFIX = 'tepid_';
const MOVE_MARK = 'tepid_#moved';
const FORMER_APPLIES_S = 1800;
const ISO_TIME = /^([\d-]{10}T[\d:]{8})(?:\.\d+)?(?:Z|([+-]\d\d)(?::?(\d\d))?)?$/;
const PACKED = Buffer.from('\x89tepid\0', 'latin1');
const [GZIP, POINTER] = [1, 2];
const LAYOUT_MEMBERS = ['separator', 'shards', 'key_format', 'dates_from', 'keys', 'indexes', 'marks_moves', 'former',
  'from_suffixes', 'compress', 'offload_to', 'offload_above', 'auto'];
const RULE_MEMBERS = ['shards', 'from', 'steps'];

class Decoder {
  #partitionKey;
  #fetch;
  #present = [];
  #former = [];

  // `layoutRecord` is the table's item in tepid_layouts, as DynamoDB JSON, or undefined if there is none.
  // A table with `offload_to` needs `fetch`, which takes a bucket and a key, and resolves to that object's bytes.
  constructor(layoutRecord, partitionKey, fetch) {
    this.#fetch = fetch;
    this.#partitionKey = partitionKey;
    if (!layoutRecord) return;
    if (!['1', '2'].includes(layoutRecord.format.N)) {
      throw new Error('the layout record has a newer format than this decoder knows; upgrade it');
    }
    const names = ['ready', 'claiming'].includes(layoutRecord.state.S) ? ['layout'] : ['layout', 'next'];
    this.#present = names.map((name) => JSON.parse(layoutRecord[name].S));
    this.#former = this.#present[0].former ?? [];
    this.#layoutsAt(0).forEach(checkMembers);
    if (layoutRecord.state.S === 'checking') { // only the next layout's indexes count so far
      this.#present[1] = { ...this.#present[0], indexes: this.#present[1].indexes };
    }
  }

  // A Lambda event, from a stream or from Kinesis, without the records that a plain table would not have.
  async event(event) {
    const records = [];
    for (const record of event.Records) records.push(await this.record(record));
    return { ...event, Records: records.filter(Boolean) };
  }

  // One of its records, or null for one to pass over. The argument is not changed.
  async record(record) {
    if (record.kinesis) {
      const inner = await this.record(JSON.parse(Buffer.from(record.kinesis.data, 'base64')));
      const data = Buffer.from(JSON.stringify(inner)).toString('base64');
      return inner && { ...record, kinesis: { ...record.kinesis, data } };
    }
    if (!this.#present.length) return record;
    if (isHalfOfMove(record)) return null;
    const change = { ...record.dynamodb };
    const layouts = this.#layoutsAt(seconds(change.ApproximateCreationDateTime));
    for (const part of ['Keys', 'OldImage', 'NewImage']) {
      if (change[part]) change[part] = await this.#restore(change[part], layouts, !change.StreamViewType);
    }
    return changesNothing(record.eventName, change) ? null : { ...record, dynamodb: change };
  }

  #layoutsAt(time) {
    const former = this.#former.filter(({ until }) => time < until + FORMER_APPLIES_S);
    return [...this.#present, ...former.map(({ layout }) => layout)];
  }

  async #restore(item, layouts, fromKinesis) {
    const hides = layouts.some((layout) => layout.indexes);
    const restored = [];
    for (const [name, value] of Object.entries(item)) {
      if (hides ? name.startsWith(HIDDEN_PREFIX) : name === MOVE_MARK) continue;
      if (name === this.#partitionKey && value.S) {
        restored.push([name, { ...value, S: logicalKey(value.S, layouts) }]);
      } else {
        const isListed = layouts.some((layout) => layout.compress?.includes(name));
        restored.push([name, isListed ? await this.#unpack(value, layouts, fromKinesis) : value]);
      }
    }
    return Object.fromEntries(restored);
  }

  // Kinesis has every binary in base64 twice.
  async #unpack(value, layouts, fromKinesis) {
    let stored = Buffer.from(value.B ?? '', 'base64');
    const isEncodedTwice = fromKinesis && stored.toString('latin1', 0, 8) === PACKED.toString('base64', 0, 6);
    if (isEncodedTwice) stored = Buffer.from(stored.toString('latin1'), 'base64');
    if (!stored.subarray(0, PACKED.length).equals(PACKED)) return value;
    const [kind, payload] = [stored[PACKED.length], stored.subarray(PACKED.length + 1)];
    if (kind !== GZIP && kind !== POINTER) {
      throw new Error('a packed value is of a kind that this decoder does not know; upgrade it');
    }
    const text = gunzipSync(kind === GZIP ? payload : await this.#object(JSON.parse(payload), layouts));
    return JSON.parse(text, isEncodedTwice ? encodeBinariesAgain : undefined);
  }

  async #object({ name, sha256 }, layouts) {
    let failure = new Error('a value is in S3, so the decoder needs `fetch` and a layout with offload_to');
    for (const prefix of new Set(this.#fetch ? layouts.flatMap((layout) => layout.offload_to ?? []) : [])) {
      const [, bucket, key] = /^s3:\/\/([^/]+)\/(.*)$/s.exec(`${prefix}values/${name}`);
      try {
        const content = await this.#fetch(bucket, key);
        if (createHash('sha256').update(content).digest('hex') === sha256) return content;
        failure = new Error(`the object ${name} has been altered`);
      } catch (error) { // it may be under an earlier prefix
        failure = error;
      }
    }
    throw failure;
  }
}

function encodeBinariesAgain(name, content) {
  const encode = (text) => Buffer.from(text).toString('base64');
  if (name === 'B' && typeof content === 'string') return encode(content);
  return name === 'BS' && Array.isArray(content) ? content.map(encode) : content;
}

function checkMembers(layout) {
  const others = (object, known) => Object.keys(object).filter((name) => !known.includes(name));
  const [unknown] = [...others(layout, LAYOUT_MEMBERS),
    ...Object.values(layout.keys ?? {}).flatMap((rule) => others(rule, RULE_MEMBERS))];
  if (unknown) throw new Error(`the layout has ${unknown}, which this decoder does not know; upgrade it`);
}

// The AWS CLI prints ISO 8601, and Kinesis counts in milliseconds or microseconds. 0 is an unknown time.
function seconds(time) {
  if (typeof time !== 'number') {
    const [, clock, zoneHours = '+00', zoneMinutes = '00'] = ISO_TIME.exec(time) ?? [];
    return clock ? Date.parse(`${clock}${zoneHours}:${zoneMinutes}`) / 1e3 || 0 : 0;
  }
  return time >= 1e14 ? time / 1e6 : time >= 1e11 ? time / 1e3 : time;
}

// A REMOVE with a userIdentity is a TTL expiry, and is real even if the item was marked for a move.
function isHalfOfMove({ eventName, userIdentity, dynamodb: { StreamViewType, OldImage, NewImage } }) {
  if (StreamViewType && StreamViewType !== 'NEW_AND_OLD_IMAGES') return false;
  return (eventName === 'INSERT' && NewImage?.[MOVE_MARK]?.S === 'in') ||
    (eventName === 'REMOVE' && OldImage?.[MOVE_MARK]?.S === 'out' && !userIdentity);
}

function changesNothing(eventName, { OldImage, NewImage }) {
  return eventName === 'MODIFY' && OldImage && NewImage &&
    isDeepStrictEqual(comparable({ M: OldImage }), comparable({ M: NewImage }));
}

// The members of a set come in any order. A value without one clear type equals nothing, so its change is kept.
function comparable(value) {
  // Some serializers write null for every type that a value does not have.
  const tags = Object.entries(value).filter(([, each]) => each !== null);
  if (tags.length !== 1) return Symbol();
  const [[kind, content]] = tags;
  if (kind === 'M') return new Map(Object.entries(content).map(([name, member]) => [name, comparable(member)]));
  if (kind === 'L') return [kind, content.map(comparable)];
  return [kind, Array.isArray(content) ? [...content].sort() : content];
}

function logicalKey(stored, layouts) {
  for (const layout of layouts) {
    const at = stored.lastIndexOf(layout.separator);
    const [head, tail] = [stored.slice(0, at), stored.slice(at + layout.separator.length)];
    const count = at > 0 && /^\d{1,9}$/.test(tail) ? greatestCount(layout, head) : 1;
    if (count > 1 && ((tail[0] !== '0' && Number(tail) <= count) || wasAddedByHand(layout, tail))) return head;
  }
  return stored;
}

function wasAddedByHand(layout, digits) {
  const [first, last] = (layout.from_suffixes ?? '1..0').split('..'); // by default an empty range
  const [number, width] = [Number(digits), first.startsWith('0') ? first.length : 1];
  return Number(first) <= number && number <= Number(last) && digits === String(number).padStart(width, '0');
}

function ruleFor(rules, key) {
  if (!key.endsWith('*') && Object.hasOwn(rules, key)) return rules[key]; // with a star, the rule is for a prefix
  for (let length = key.length; length >= 0; length--) {
    const rule = rules[`${key.slice(0, length)}*`];
    if (rule) return rule;
  }
  return null;
}

function greatestCount(layout, key) {
  const rule = ruleFor(layout.keys ?? {}, key);
  if (rule) return Math.max(...[rule, ...rule.steps ?? []].map(({ shards }) => shards));
  const date = Object.keys(layout.dates_from ?? {}).filter((each) => each <= key).sort().pop();
  return date && isDate(layout.key_format, key) ? layout.dates_from[date] : layout.shards;
}

function isDate(keyFormat, key) {
  const fields = { '%Y': '(\\d{4})', '%m': '(0[1-9]|1[0-2])', '%d': '(\\d{2})', '%H': '(?:[01]\\d|2[0-3])', '%%': '%' };
  const pattern = keyFormat.replace(/%.|[\\^$.*+?()[\]{}|]/g, (part) => fields[part] ?? `\\${part}`);
  const [whole, year, month, day] = new RegExp(`^${pattern}$`).exec(key) ?? [];
  if (day === undefined) return whole !== undefined;
  return Number(day) >= 1 && Number(day) <= new Date(Date.UTC(2000 + year % 400, Number(month), 0)).getUTCDate();
}

module.exports = { Decoder };
