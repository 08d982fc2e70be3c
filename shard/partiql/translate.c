#include "shard/partiql/translate.h"

#include "base/json_write.h"
#include "shard/dispatch.h"
#include "shard/partiql/next_token.h"
#include "shard/partiql/prepared.h"

#include <sys/param.h>

enum {
    TREE_BYTES_PER_CHAR = 200,
    MAX_INSPECTION_BYTES = 8 * 1024 * 1024, /* no memory is reserved for a call that passes through */
};

static struct json statement_list(const struct call *call)
{
    const char *member = operations[call->operation].list_member;
    return member ? json_get(call->request, member) : JSON_NONE;
}

static size_t text_len(struct json entry)
{
    size_t len = json_source(json_get(entry, "Statement")).len;
    return MIN(len, MAX_STATEMENT_CHARS);
}

size_t partiql_tree_size(const struct call *call)
{
    struct json list = statement_list(call);
    size_t len = text_len(call->request);
    JSON_EACH (entry, list)
        len += text_len(entry);
    return len < MAX_TREE_BYTES / TREE_BYTES_PER_CHAR ? len * TREE_BYTES_PER_CHAR : MAX_TREE_BYTES;
}

bool partiql_must_translate(const struct call *call)
{
    for (size_t i = 0; call_has_shape(call, SHAPE_STATEMENT) && i < call->use_count; i++) {
        const struct table_use *use = &call->uses[i];
        if (use->table->failure.status ? call_may_write_around_shards(call, use) : !use->table->plain)
            return true;
    }
    return false;
}

struct single_write {
    struct prepared_statement prepared;
    struct job *job;
};

static void after_write(void *context, struct reply *reply)
{
    struct single_write *write = context;
    struct buf out = {.arena = write->job->arena};
    struct json body = child_reply_json(out.arena, reply);
    if (!json_exists(body)) {
        job_finish(write->job, prepared_error(&write->prepared, reply));
        return;
    }
    json_write(&out, STR("{\"Items\":["));
    prepared_write_result(&write->prepared, body, NULL, &out);
    buf_add_char(&out, ']');
    json_write_member(&out, "ConsumedCapacity", json_source(json_get(body, "ConsumedCapacity")));
    buf_add_char(&out, '}');
    job_finish(write->job, reply_with_body(reply, buf_str(&out)));
}

static void start_single(const struct call *call, struct job *job)
{
    struct single_write *write = ARENA_NEW(call->arena, struct single_write);
    struct prepared_statement *prepared = &write->prepared;
    write->job = job;
    if (prepare_statement(prepared, call, call->request)) {
        if (prepared->statement.verb == VERB_SELECT)
            partiql_start_select(prepared, job);
        else if (json_exists(json_get(call->request, "NextToken")))
            prepared_refuse(prepared, INVALID_NEXT_TOKEN);
        else if (prepared_find_item(prepared))
            prepared_send(prepared, job, after_write, write);
    }
    if (prepared->refusal.status)
        job_finish(job, prepared->refusal);
}

void partiql_start(const struct call *call, struct job *job)
{
    if (call->operation == OP_BATCH_EXECUTE)
        partiql_start_batch(call, job);
    else if (call->operation == OP_EXECUTE_TRANSACTION)
        partiql_start_transaction(call, job);
    else
        start_single(call, job);
}

static bool find_written_item(const struct call *call, struct json entry, struct access *access)
{
    struct prepared_statement prepared;
    if (!prepare_statement(&prepared, call, entry) || prepared.statement.verb == VERB_SELECT ||
        !prepared_find_item(&prepared))
        return false;
    struct error ignored;
    *access = (struct access){prepared_access(&prepared), (size_t)(prepared.use - call->uses),
                              .item = json_parse(call->arena, prepared.item.key, &ignored)};
    return true;
}

size_t partiql_written_items(const struct call *call, struct access **items)
{
    struct json list = statement_list(call);
    size_t count = 0;
    *items = NULL;
    if (!call_has_shape(call, SHAPE_STATEMENT) ||
        call->body.len + json_held(call->request) + partiql_tree_size(call) > MAX_INSPECTION_BYTES)
        return 0;
    if (call->operation == OP_EXECUTE_STATEMENT)
        return find_written_item(call, call->request, ARENA_PUSH(call->arena, *items, count));
    JSON_EACH (entry, list) {
        if (!find_written_item(call, entry, ARENA_PUSH(call->arena, *items, count)))
            return 0;
    }
    return count;
}
