#include "shard/table/record.h"

#include <sys/param.h>

static const char *const state_names[] = {"ready", "claiming", "checking", "paused", "moving"};

const char *record_state_name(enum record_state state)
{
    return state_names[state];
}

/* `arming_ms` is the longest lease plus the time for writes to settle; see pause_record(). The pause in force
 * waits only for the second part. */
struct record record_after_pause(const struct record *paused)
{
    struct record next = *paused;
    next.state = paused->arming_ms ? STATE_PAUSED : STATE_MOVING;
    next.wait_ms = paused->arming_ms > paused->lease_ms ? paused->arming_ms - paused->lease_ms : 0;
    next.arming_ms = 0;
    return next;
}

void record_fetch(struct job *job, struct str table_name, job_continuation *then, void *context)
{
    layouts_get(job, table_name, then, context);
}

static bool read_state(struct str name, enum record_state *state, struct error *error)
{
    for (*state = STATE_READY; *state <= STATE_MOVING; (*state)++) {
        if (str_is(name, state_names[*state]))
            return true;
    }
    return FAIL(error, "its state '%.*s' is unknown to this release; upgrade tepid", STR_BRIEF(name));
}

static bool read_layout(struct arena *arena, struct str text, uint64_t version, struct layout *layout,
                        struct error *error)
{
    return (version == 1 || layout_check_members(arena, text, error)) &&
           layout_decode(arena, text, layout, error);
}

static bool read_record(struct arena *arena, const json_t *item, struct record *record, struct error *error)
{
    uint64_t version = 0;
    struct str format = attribute_text(item, "format");
    if (!str_to_u64(format, &version) || version < 1 || version > NEWEST_FORMAT)
        return FAIL(error, "it has format version '%.*s', and this release knows 1 to %d; upgrade tepid",
                    STR_BRIEF(format), NEWEST_FORMAT);
    if (!str_to_u64(attribute_text(item, "epoch"), &record->epoch) || record->epoch == 0)
        return FAIL(error, "it has no epoch");
    record->wait_ms = (unsigned)attribute_number(item, "wait_ms");
    record->lease_ms = (unsigned)attribute_number(item, "lease_ms");
    record->arming_ms = (unsigned)attribute_number(item, "arming");
    record->poll_ms = (unsigned)attribute_number(item, "poll_ms");
    record->identity = attribute_text(item, "table_id");
    return read_state(attribute_text(item, "state"), &record->state, error) &&
           read_layout(arena, attribute_text(item, "layout"), version, &record->layout, error) &&
           (!record_is_resharding(record) ||
            read_layout(arena, attribute_text(item, "next"), version, &record->next, error));
}

struct reply record_failure(struct arena *arena, struct str table_name, struct reply *cause)
{
    struct error error;
    if (reply_is(arena, cause, "AccessDeniedException")) {
        error_format(
            &error,
            "tepid cannot tell how table %.*s is stored. Allow it dynamodb:GetItem on table " LAYOUTS_TABLE
            ", and dynamodb:PutItem and dynamodb:CreateTable there to record a layout; or set "
            "`layouts: false` if no table is sharded. %s",
            STR_BRIEF(table_name), reply_explain(arena, cause));
        return reply_fault(arena, FAULT_ACCESS_DENIED, error.message);
    }
    if (cause->status != 200 && cause->status < 500 && !reply_is_throttle(arena, cause) &&
        !reply_is(arena, cause, "ValidationException"))
        return *cause; /* bad credentials and the like: the app's own call would have met the same */
    error_format(&error, "tepid could not use the layout record of table %.*s in " LAYOUTS_TABLE ": %s",
                 STR_BRIEF(table_name), reply_explain(arena, cause));
    return reply_fault(arena, FAULT_UNAVAILABLE, error.message);
}

bool record_from_reply(struct arena *arena, struct str table_name, struct reply *reply, struct record *record)
{
    *record = (struct record){.layout = plain_layout};
    if (reply_is(arena, reply, "ResourceNotFoundException"))
        return true;
    struct error error;
    const json_t *body = reply->status == 200 ? tree_parse(arena, reply->body, &error) : NULL;
    if (!json_is_object(body)) {
        *reply = record_failure(arena, table_name, reply);
        return false;
    }
    const json_t *item = json_object_get(body, "Item");
    if (!item || json_is_null(item) || read_record(arena, item, record, &error))
        return true;
    error_format(&error, "tepid cannot follow the layout record of table %.*s: %s", STR_BRIEF(table_name),
                 error.message);
    *reply = reply_fault(arena, FAULT_VALIDATION, error.message);
    return false;
}

/* The oldest format that can hold the record, so that older releases go on serving a table that uses nothing
 * new. */
static unsigned format_of(const struct record *record)
{
    bool needs_2 = layout_needs_format_2(&record->layout) ||
                   (record_is_resharding(record) && layout_needs_format_2(&record->next));
    return needs_2 ? 2 : 1;
}

static json_t *record_item(struct arena *arena, struct str table_name, const struct record *record)
{
    json_t *item = layouts_key(table_name);
    json_object_set_new(item, "format", number_attribute(format_of(record)));
    json_object_set_new(item, "epoch", number_attribute(MAX(record->epoch + 1, record->least_epoch)));
    json_object_set_new(item, "state", string_attribute(str_of(state_names[record->state])));
    json_object_set_new(item, "layout", string_attribute(layout_encode(arena, &record->layout)));
    if (record->identity.len)
        json_object_set_new(item, "table_id", string_attribute(record->identity));
    if (record->state == STATE_CLAIMING || record->state == STATE_PAUSED)
        json_object_set_new(item, "wait_ms", number_attribute(record->wait_ms));
    if (record->lease_ms)
        json_object_set_new(item, "lease_ms", number_attribute(record->lease_ms));
    if (record->state == STATE_PAUSED && record->arming_ms)
        json_object_set_new(item, "arming", number_attribute(record->arming_ms));
    if (record->state == STATE_PAUSED && record->poll_ms)
        json_object_set_new(item, "poll_ms", number_attribute(record->poll_ms));
    if (record_is_resharding(record))
        json_object_set_new(item, "next", string_attribute(layout_encode(arena, &record->next)));
    return item;
}

void record_store(struct job *job, struct str table_name, const struct record *record, job_continuation *then,
                  void *context)
{
    const char *condition = record->epoch ? "epoch = :e" : "attribute_not_exists(" LAYOUTS_KEY ")";
    json_t *values = record->epoch ? json_pack("{s:o}", ":e", number_attribute(record->epoch)) : NULL;
    json_t *members = json_pack("{s:o, s:s, s:o*}", "Item", record_item(job->arena, table_name, record),
                                "ConditionExpression", condition, "ExpressionAttributeValues", values);
    layouts_put(job, members, then, context);
}
