#include "shard/query/view.h"

#include "base/json_write.h"
#include "shard/rewrite/restore.h"

#define INVALID_CURSOR "The provided starting key is invalid"

static void add_cursor_attribute(struct view *view, struct key_attribute attribute)
{
    for (size_t i = 0; i < view->cursor_count; i++) {
        if (str_equal(view->cursor[i].name, attribute.name))
            return;
    }
    if (attribute.name.data && view->cursor_count < MAX_CURSOR_ATTRIBUTES)
        view->cursor[view->cursor_count++] = attribute;
}

static bool find_index(struct view *view, struct error *error)
{
    const struct table *table = view->table;
    const struct hidden_index *hidden = table_hidden_index(table, view->name);
    if (hidden && hidden->readable && hidden->stored) {
        view->hidden = hidden;
        view->index = hidden->stored;
        return true;
    }
    view->index = schema_index(&table->schema, view->name);
    if (!view->index && !(hidden && hidden->stored))
        return FAIL(error, "The table does not have the specified index: %.*s", STR_BRIEF(view->name));
    if (!view->index || str_has_prefix(view->index->keys.partition.name, STR(HIDDEN_PREFIX)))
        return FAIL(
            error,
            "Cannot read from backfilling global secondary index: %.*s. tepid: its sharded key is not "
            "filled in under this name; list it under `indexes` and run `tepid reshard --table %.*s -c FILE`",
            STR_ARG(view->name), STR_ARG(table->name));
    if (view->index->keys.multi_attribute && table->sharded &&
        keys_include(&view->index->keys, table->schema.keys.partition.name))
        return FAIL(
            error,
            "tepid: index %.*s has multi-attribute keys, one of which is the table's sharded partition "
            "key; that is not supported, so key the index by a copy of that attribute",
            STR_ARG(view->name));
    return true;
}

static void add_cursor_attributes(struct arena *arena, struct view *view, const struct key_schema *keys)
{
    add_cursor_attribute(view, view->partition);
    add_cursor_attribute(view, view->sort);
    add_cursor_attribute(view, view->table->schema.keys.partition);
    add_cursor_attribute(view, view->table->schema.keys.sort);
    if (!keys->multi_attribute)
        return;
    JSON_EACH (element, keys->elements)
        add_cursor_attribute(
            view, (struct key_attribute){json_text(arena, json_get(element, "AttributeName")), TYPE_NONE});
}

bool view_open(struct arena *arena, const struct table *table, struct str index_name, struct view *view,
               struct error *error)
{
    struct str table_key = table->schema.keys.partition.name;
    *view = (struct view){.table = table, .name = index_name};
    if (index_name.data && !find_index(view, error))
        return false;
    const struct key_schema *keys = view->index ? &view->index->keys : &table->schema.keys;
    view->partition = keys->partition;
    view->sort = keys->sort;
    view->stored_partition = keys->partition.name;
    view->inverted = table->sharded && str_equal(view->sort.name, table_key);
    if (view->hidden) {
        view->partition.name = view->hidden->key;
        view->from = view->hidden->from;
        view->to = view->hidden->to;
    } else if (str_equal(view->partition.name, table_key) && view->partition.type == TYPE_S &&
               !keys->multi_attribute) {
        view->from = &table->from->table;
        view->to = table_is_moving(table) ? &table->to->table : view->from;
    }
    add_cursor_attributes(arena, view, keys);
    return true;
}

static bool is_in_cursor(const struct view *view, struct str attribute)
{
    for (size_t i = 0; i < view->cursor_count; i++) {
        if (str_equal(view->cursor[i].name, attribute))
            return true;
    }
    return false;
}

bool view_projects(const struct view *view, struct str attribute)
{
    if (!view->index || view->index->projects_all || is_in_cursor(view, attribute))
        return true;
    JSON_EACH (name, view->index->included) {
        if (json_text_is(name, attribute))
            return true;
    }
    return false;
}

void view_write_item(struct arena *scratch, const struct view *view, struct json stored, struct buf *out)
{
    struct splice edits = {.arena = scratch};
    restore_item(view->table, stored, &edits);
    if (view->hidden && !json_exists(json_member(stored, view->hidden->key))) {
        struct str logical;
        split_suffix(view->table->separator,
                     json_text(scratch, value_of(json_member(stored, view->hidden->attribute)).content),
                     &logical);
        splice_set_member(&edits, stored, view->hidden->key, value_source(scratch, TYPE_S, logical));
    }
    json_write(out, STR(""));
    splice_write(&edits, json_source(stored), out);
}

static void copy_member(struct buf *out, struct json object, struct str name)
{
    struct json value = json_member(object, name);
    if (json_exists(value)) {
        json_write_name(out, name);
        buf_add(out, json_source(value));
    }
}

struct str view_stored_cursor(struct arena *arena, const struct view *view, struct json stored)
{
    struct buf out = {.arena = arena};
    buf_add_char(&out, '{');
    for (size_t i = 0; i < view->cursor_count; i++) {
        struct str name = view->cursor[i].name;
        if (!view->hidden || !str_equal(name, view->hidden->key) ||
            keys_include(&view->table->schema.keys, name))
            copy_member(&out, stored, name);
    }
    if (view->hidden)
        copy_member(&out, stored, view->hidden->attribute);
    buf_add_char(&out, '}');
    return buf_str(&out);
}

struct str view_cursor(struct arena *arena, const struct view *view, struct json stored)
{
    if (!json_exists(stored))
        return STR_NONE;
    struct arena *scratch = arena_new();
    struct buf item = {.arena = scratch}, out = {.arena = arena};
    struct error ignored;
    struct str keys = view_stored_cursor(scratch, view, json_unfold(scratch, stored));
    view_write_item(scratch, view, json_parse(scratch, keys, &ignored), &item);
    struct json logical = json_parse(scratch, buf_str(&item), &ignored);
    buf_add_char(&out, '{');
    for (size_t i = 0; i < view->cursor_count; i++)
        copy_member(&out, logical, view->cursor[i].name);
    buf_add_char(&out, '}');
    arena_free(scratch);
    return buf_str(&out);
}

static bool check_cursor(struct arena *arena, const struct view *view, struct cursor *cursor,
                         struct error *error)
{
    struct str bytes;
    if (json_count(cursor->json) != view->cursor_count)
        return FAIL(error, INVALID_CURSOR);
    for (size_t i = 0; i < view->cursor_count; i++) {
        struct key_attribute attribute = view->cursor[i];
        if (attribute.type == TYPE_NONE) /* the endpoint checks the rest of a multi-attribute key */
            attribute.type = value_of(json_member(cursor->json, attribute.name)).type;
        bool is_own = i == 0 || str_equal(attribute.name, view->sort.name); /* a key of the view itself */
        struct json tagged = json_member(cursor->json, attribute.name);
        if (is_own && !json_exists(tagged))
            return FAIL(error, INVALID_CURSOR);
        if (value_of(tagged).type != attribute.type)
            return FAIL(error, INVALID_CURSOR ": " KEY_MISMATCH);
        if (!key_attribute_read(arena, cursor->json, attribute, &bytes, error))
            return FAIL(error, INVALID_CURSOR ": %s", error->message);
    }
    /* A Scan may end a page on an item whose key the layout under check would refuse. That cursor must still
     * work, so it is placed by the layout that the items are stored under. */
    return place_item(arena, view->table->as_stored, cursor->json, &cursor->placement, error) ||
           FAIL(error, INVALID_CURSOR ": %s", error->message);
}

static struct str partition_of(struct arena *arena, const struct view *view, const struct cursor *cursor)
{
    return json_text(arena, value_of(json_member(cursor->json, view->partition.name)).content);
}

bool cursor_read(struct arena *arena, const struct view *view, struct json json, struct cursor *cursor,
                 struct error *error)
{
    *cursor = (struct cursor){.json = json};
    if (!json_exists(json))
        return true;
    if (!check_cursor(arena, view, cursor, error))
        return false;
    if (view->hidden)
        cursor->shard =
            shard_of(cursor->placement.key.hash,
                     spread_rule(view->hidden->written, partition_of(arena, view, cursor)).shards);
    else if (view->from)
        cursor->shard = cursor->placement.shard;
    return true;
}

struct str cursor_stored(struct arena *arena, const struct view *view, const struct cursor *cursor,
                         unsigned shard)
{
    const struct table *table = view->table;
    struct splice edits = {.arena = arena};
    unsigned table_shard = view->from && !view->hidden ? shard : cursor->placement.shard;
    if (table_shard != BARE)
        splice_string(&edits, value_of(json_member(cursor->json, table->schema.keys.partition.name)).content,
                      stored_key(arena, table, cursor->placement.key.partition, table_shard));
    if (view->hidden) {
        struct str stored = stored_key(arena, table, partition_of(arena, view, cursor), shard);
        if (!keys_include(&table->schema.keys, view->hidden->key))
            splice_remove_member(&edits, cursor->json, view->hidden->key);
        splice_set_member(&edits, cursor->json, view->hidden->attribute, value_source(arena, TYPE_S, stored));
    }
    return splice_apply(&edits, json_source(cursor->json));
}
