#include "shard/import/write.h"

#include "base/json_write.h"
#include "shard/api/reply_items.h"

struct str batch_request(struct arena *arena, const struct table *table, struct scheduled_row *const *rows,
                         size_t count)
{
    struct buf out = {.arena = arena};
    buf_add_text(&out, "{\"RequestItems\":{");
    json_write_name(&out, table->name);
    buf_add_char(&out, '[');
    for (size_t i = 0; i < count; i++) {
        json_write(&out, rows[i]->label.deletes ? STR("{\"DeleteRequest\":{\"Key\":")
                                                : STR("{\"PutRequest\":{\"Item\":"));
        buf_add(&out, rows[i]->item);
        buf_add_text(&out, "}}");
    }
    buf_add_text(&out, "]}}");
    return buf_str(&out);
}

struct str put_if_absent_request(struct arena *arena, const struct table *table,
                                 const struct scheduled_row *row)
{
    struct buf out = {.arena = arena};
    buf_add_char(&out, '{');
    json_write_string_member(&out, "TableName", table->name);
    json_write_member(&out, "Item", row->item);
    json_write(&out,
               STR("\"ConditionExpression\":\"attribute_not_exists(#k)\",\"ExpressionAttributeNames\":{"));
    json_write_string_member(&out, "#k", table->schema.keys.partition.name);
    buf_add_text(&out, "}}");
    return buf_str(&out);
}

static bool is_any(struct arena *arena, struct reply *reply, const char *const *names)
{
    while (*names && !reply_is(arena, reply, *names))
        names++;
    return *names != NULL;
}

enum write_outcome write_outcome_of(struct arena *arena, struct reply *reply)
{
    static const char *const row_errors[] = {"ValidationException", "SerializationException",
                                             "ItemCollectionSizeLimitExceededException", NULL};
    static const char *const transient[] = {"TransactionConflictException",
                                            "ReplicatedWriteConflictException", NULL};
    if (reply->status == 200)
        return json_exists(reply_json(arena, reply)) ? WRITE_ACCEPTED : WRITE_UNSURE;
    if (reply_is_throttle(arena, reply))
        return WRITE_THROTTLED;
    if (reply_is(arena, reply, "ConditionalCheckFailedException"))
        return WRITE_PRESENT;
    if (reply->status == 413 || is_any(arena, reply, row_errors))
        return WRITE_BAD_ROW;
    return reply->status >= 500 || reply->status == 429 || is_any(arena, reply, transient) ? WRITE_UNSURE
                                                                                           : WRITE_REFUSED;
}

/* Compared by value, since the endpoint may hand the number 1.50 back as 1.5. */
struct primary_key {
    struct str partition, sort;
};

static struct primary_key primary_key_of(struct arena *arena, const struct table *table, struct json item)
{
    const struct key_schema *keys = &table->schema.keys;
    return (struct primary_key){value_sortable(arena, value_of(json_member(item, keys->partition.name))),
                                keys->sort.name.data
                                    ? value_sortable(arena, value_of(json_member(item, keys->sort.name)))
                                    : STR_NONE};
}

struct unprocessed_search {
    struct arena *arena;
    const struct table *table;
    struct scheduled_row *const *rows;
    size_t count, parsed; /* the first `parsed` rows have their key in `sent` */
    struct primary_key sent[BATCH_ROWS];
    bool *unprocessed;
    size_t matched;
};

static void mark_unprocessed(void *context, const struct reply_item *found)
{
    struct unprocessed_search *search = context;
    struct arena *arena = search->arena;
    struct primary_key left = primary_key_of(arena, search->table, found->item);
    for (size_t i = 0; i < search->count; i++) {
        struct error ignored;
        if (i == search->parsed)
            search->sent[search->parsed++] =
                primary_key_of(arena, search->table, json_parse(arena, search->rows[i]->item, &ignored));
        if (str_equal(search->sent[i].partition, left.partition) &&
            str_equal(search->sent[i].sort, left.sort)) {
            search->unprocessed[i] = true;
            search->matched++;
            return;
        }
    }
}

bool find_unprocessed(struct arena *arena, const struct table *table, struct reply *reply,
                      struct scheduled_row *const *rows, size_t count, bool *unprocessed)
{
    struct unprocessed_search search = {arena, table, rows, count, .parsed = 0};
    search.unprocessed = unprocessed;
    operation_visit_items(OP_BATCH_WRITE, reply_json(arena, reply), ROLE_UNPROCESSED, mark_unprocessed,
                          &search);
    /* The visitor passes over a malformed request, whose row must not be taken for written. */
    return search.matched == count_unprocessed_writes(reply_json(arena, reply));
}
