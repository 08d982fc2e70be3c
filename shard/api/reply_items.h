/* Finds the items and keys in a reply, or in an error, with the table that each belongs to. A caller picks
 * the roles that it wants, and its function is called for each such item:
 *
 *     call_visit_items(call, reply_json(arena, reply), ROLE_READ | ROLE_UNPROCESSED, count_item, &total);
 *
 * Nothing is kept or changed. To edit items, splice them in the visitor. Items of one list are visited
 * in their order. The results of a vector search are not visited. */
#ifndef SHARD_API_REPLY_ITEMS_H
#define SHARD_API_REPLY_ITEMS_H

#include "shard/api/call.h"

/* Why an item or a key is in a reply. */
enum item_role {
    ROLE_READ = 1 << 0,             /* an item that was asked for: Item, Items or Responses */
    ROLE_ATTRIBUTES = 1 << 1,       /* a write's ReturnValues */
    ROLE_FAILED_CONDITION = 1 << 2, /* in an error: the item that failed a condition */
    ROLE_UNPROCESSED = 1 << 3,    /* the item of a put, or the key of a get or a delete, that a batch left */
    ROLE_LAST_KEY = 1 << 4,       /* LastEvaluatedKey */
    ROLE_COLLECTION_KEY = 1 << 5, /* ItemCollectionKey, which is a partition key alone */
    ROLE_ANY = (1 << 6) - 1,
};

struct reply_item {
    enum item_role role;
    struct json item;            /* an object; one that was folded is indexed for the visit */
    const struct table_use *use; /* among call->uses; NULL if the reply does not tell which */
    size_t position;             /* in its list: for a transaction or statements, that of its action */
    enum access_kind kind;       /* of an unprocessed one */
    struct json options;         /* of an unprocessed get: its table's entry, with the projection */
};

/* `found` lasts only until the function returns. */
typedef void item_visitor(void *context, const struct reply_item *found);

/* `body` may be absent. The call's tables need not be filled in. */
void call_visit_items(const struct call *call, struct json body, unsigned roles, item_visitor *visit,
                      void *context);

/* The same, for a visitor that does not look inside lists, maps and sets, which may stay folded. */
void call_visit_outlines(const struct call *call, struct json body, unsigned roles, item_visitor *visit,
                         void *context);

/* How far call_visit_slice() has come in one reply. It starts zeroed. */
struct visit_progress {
    struct json_progress indexed;
    size_t visited; /* the elements of earlier slices */
};

/* Does reply_outline() and then call_visit_outlines(), a slice at a time. True once none is left. */
bool call_visit_slice(const struct call *call, struct reply *reply, unsigned roles,
                      struct visit_progress *progress, item_visitor *visit, void *context);

/* Visits every slice, and pauses the call's job between them. Then it continues with `reply`, which must last
 * that long. For a small reply or a single item, it continues before it returns. */
void call_visit_in_slices(struct call *call, struct reply *reply, unsigned roles, item_visitor *visit,
                          job_continuation *then, void *context);

/* For the reply to a request of tepid's own, which has no call. Every `use` is NULL. */
void operation_visit_items(enum operation operation, struct json body, unsigned roles, item_visitor *visit,
                           void *context);

/* The writes that a reply to BatchWriteItem hands back. Unlike a visit, this includes malformed ones. */
size_t count_unprocessed_writes(struct json body);

#endif
