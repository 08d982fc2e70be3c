#include "shard/stats/compression.h"

#include <sys/param.h>

#include "base/json_write.h"
#include "shard/values/format.h"

enum { SAMPLE_EVERY_S = 10, MAX_TRIAL_LEN = 1024 * 1024 };

struct compression_trial *compression_trial_open(struct compression_samples *samples, uint64_t id,
                                                 size_t item_bytes)
{
    const struct compression_sample *last = compression_recall(samples, id);
    if (samples->waiting || (last && samples->second < last->second + SAMPLE_EVERY_S))
        return NULL;
    struct arena *arena = arena_new();
    samples->waiting = ARENA_NEW(arena, struct compression_trial);
    *samples->waiting =
        (struct compression_trial){arena, {.arena = arena}, item_bytes, {id, .second = samples->second}};
    buf_add_char(&samples->waiting->item, '{');
    return samples->waiting;
}

/* The TTL attribute must not be packed either, but needs no test of its own: a number is too small. */
void compression_trial_add(struct compression_trial *trial, const struct table *table, struct str name,
                           struct json value)
{
    struct str source = json_source(value);
    if (source.len < WRITE_UNIT_BYTES || trial->item.len + source.len > MAX_TRIAL_LEN ||
        table_has_key(table, name) || schema_has_vectors_in(&table->schema, name) ||
        table_lists_packed(table, name) || str_has_prefix(name, STR(HIDDEN_PREFIX)))
        return;
    json_write_name(&trial->item, name);
    buf_add(&trial->item, source);
}

void compression_trial_run(struct compression_trial *trial)
{
    struct arena *arena = trial->arena;
    struct compression_sample *result = &trial->result;
    struct buf names = {.arena = arena};
    buf_add_char(&names, '[');
    buf_add_char(&trial->item, '}');
    struct str text = {trial->item.data, json_prefer_utf8(trial->item.data, trial->item.len)};
    struct json item = json_parse(arena, text, &(struct error){0});
    JSON_EACH_MEMBER (name, item) {
        size_t size = value_size(arena, value_of(json_value_of(name)));
        size_t packed = PACKED_HEAD_LEN + gzip_payload(arena, json_source(json_value_of(name))).len;
        bool gains = packed + WRITE_UNIT_BYTES / 2 <= size || size > WORTH_OFFLOADING;
        if (!gains || names.len + json_source(name).len + strlen(",]") >= sizeof result->attributes)
            continue;
        json_write(&names, json_source(name));
        result->share += (float)size / (float)trial->item_bytes;
        result->packed_share += (float)MIN(size, packed) / (float)trial->item_bytes;
    }
    buf_add_char(&names, ']');
    memcpy(result->attributes, names.data, names.len);
}

void compression_trial_free(struct compression_trial *trial)
{
    if (trial)
        arena_free(trial->arena);
}

void compression_learn(struct compression_samples *samples, const struct compression_sample *sample)
{
    samples->latest[sample->id % COUNT_OF(samples->latest)] = *sample;
}

const struct compression_sample *compression_recall(const struct compression_samples *samples, uint64_t id)
{
    const struct compression_sample *place = &samples->latest[id % COUNT_OF(samples->latest)];
    return place->id == id ? place : NULL;
}
