// What a call costs by DynamoDB's rules, which go by the stored items: 1 KB a write unit, of the larger of the old item
// and the new; 4 KB a read unit, halved unless the read is consistent, with a page's items added up before rounding.
// dynalite works that out when asked. It charges nothing for an empty page or a failed condition, so those are added
// here. It also leaves out the writes to indexes, which stay uncounted.
'use strict';
const { encode } = require('./wire');

const READS = new Set(['GetItem', 'BatchGetItem', 'Query', 'Scan']);
const WRITES = new Set(['PutItem', 'UpdateItem', 'DeleteItem', 'BatchWriteItem']);

// A page with no items costs as much as a read of a small one.
const leastRead = (request) => (request.ConsistentRead ? 1 : 0.5);

// Adds `consumed` to replies: a list of {table, units}. A failed condition costs one unit, the least that it can.
function metered(forward) {
  return async (call) => {
    if (!READS.has(call.operation) && !WRITES.has(call.operation)) return forward(call);
    const request = JSON.parse(call.body);
    const isAsked = ['TOTAL', 'INDEXES'].includes(request.ReturnConsumedCapacity);
    const body = isAsked ? call.body : encode({ ...request, ReturnConsumedCapacity: 'TOTAL' });
    const reply = await forward({ ...call, body });
    if (reply.status !== 200) {
      const isCharged = reply.body.includes('#ConditionalCheckFailedException');
      return { ...reply, consumed: isCharged ? [{ table: request.TableName, units: 1 }] : [] };
    }
    const { ConsumedCapacity, ...result } = JSON.parse(reply.body);
    const consumed = [ConsumedCapacity].flat()
      .map(({ TableName, CapacityUnits }) => ({ table: TableName, units: CapacityUnits || leastRead(request) }));
    return { ...reply, body: isAsked ? reply.body : encode(result), consumed };
  };
}

module.exports = { isRead: (operation) => READS.has(operation), metered };
