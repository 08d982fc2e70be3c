/* Rewrites an update in two ways. Where it copies the partition key to another attribute, it must copy the
 * logical key. Where it changes the key of a sharded index, it must change that index's hidden attribute too,
 * in the same write. */
#include "base/json_write.h"
#include "shard/rewrite/rewrite.h"

static bool is_key(const struct table *table, const struct term *term)
{
    return term->path.count == 1 && keys_include(&table->schema.keys, term->path.steps->name);
}

/* The tagged value of a term that does not depend on the stored item, or absent. */
static struct json constant_of(const struct rewrite *r, const struct term *term)
{
    if (term->kind == TERM_VALUE)
        return term->value;
    return term->kind != TERM_COMPUTED && is_key(r->table, term)
               ? json_member(r->access->item, term->path.steps->name)
               : JSON_NONE;
}

bool action_needs_item(const struct table *table, const struct action *action)
{
    const struct term *term = &action->term;
    bool sets_index_key = false;
    for (size_t i = 0; action->kind == ACTION_SET && i < table->hidden_count; i++)
        sets_index_key |= table->hidden[i].written && path_is(&action->path, table->hidden[i].key);
    if (!sets_index_key)
        return false;
    if (term->kind == TERM_IF_NOT_EXISTS && path_is(&term->path, action->path.steps->name))
        term = term->fallback;
    return term->kind != TERM_VALUE && term->kind != TERM_COMPUTED && !is_key(table, term);
}

/* Puts the logical partition key where the term copies the stored one. A computed term is left alone, since
 * arithmetic and list_append() fail on a string with or without its suffix. */
static void substitute_key(struct rewrite *r, const struct term *term, struct splice *edits)
{
    if (term->kind == TERM_VALUE || term->kind == TERM_COMPUTED)
        return;
    if (path_is(&term->path, r->table->schema.keys.partition.name))
        splice_replace(edits, term->source, arena_printf(r->arena, "%s ", rewrite_logical_key(r).data));
    else if (term->kind == TERM_IF_NOT_EXISTS)
        substitute_key(r, term->fallback, edits);
}

static bool stored_source(struct rewrite *r, const struct hidden_index *index, struct json logical,
                          struct str *source)
{
    struct str stored;
    if (!place_in_index(r->arena, r->table, index, &r->placement->key, logical, &stored, r->error))
        return false;
    *source = value_source(r->arena, TYPE_S, stored);
    return true;
}

static bool write_assignment(struct rewrite *r, const struct hidden_index *index, struct json logical,
                             bool if_absent, struct buf *out)
{
    struct str source;
    if (!stored_source(r, index, logical, &source))
        return false;
    struct str name = scope_add_name(&r->scope, index->attribute), value = scope_add_value(&r->scope, source);
    if (if_absent)
        buf_printf(out, "%.*s=if_not_exists(%.*s,%.*s)", STR_ARG(name), STR_ARG(name), STR_ARG(value));
    else
        buf_printf(out, "%.*s=%.*s", STR_ARG(name), STR_ARG(value));
    return true;
}

static bool write_mirror(struct rewrite *r, const struct hidden_index *index, const struct action *action,
                         struct buf *out)
{
    const struct term *term = &action->term;
    if (action->path.count > 1)
        return FAIL(
            r->error,
            "Key attributes must be scalars; list random access '[]' and map lookup '.' are not allowed: "
            "IndexKey: %.*s",
            STR_BRIEF(index->key));
    if (action->kind >= ACTION_ADD || term->kind == TERM_COMPUTED)
        return refuse_index_key_type(
            index, term->kind == TERM_COMPUTED ? term->result : value_of(term->value).type, r->error);
    if (action->kind == ACTION_REMOVE) {
        buf_add(out, scope_add_name(&r->scope, index->attribute));
        return true;
    }
    bool if_absent = term->kind == TERM_IF_NOT_EXISTS && path_is(&term->path, index->key);
    struct json logical = constant_of(r, if_absent ? term->fallback : term);
    if (!json_exists(logical))
        return FAIL(
            r->error,
            "tepid: %.*s is the key of the sharded index %.*s, so a transaction can only set it to a :value, "
            "to a key of the table, or by if_not_exists() on itself; read the item and set the value",
            STR_BRIEF(index->key), STR_ARG(index->name));
    if (value_of(logical).type == TYPE_S && json_text_is(value_of(logical).content, STR("")))
        return FAIL(r->error,
                    "One or more parameter values are not valid. The update expression attempted to "
                    "update a secondary index key to a value that is not supported. The "
                    "AttributeValue for a key attribute cannot contain an empty string value.");
    return write_assignment(r, index, logical, if_absent, out);
}

static void insert(struct splice *edits, struct str near, size_t at, struct str text)
{
    splice_replace(edits, str_slice(near, at, at), text);
}

/* An index that is keyed by one of the table's own keys holds every item. An update may create its item, so
 * it must always set that index's hidden attribute. */
static bool is_always_set(const struct rewrite *r, const struct hidden_index *index)
{
    return keys_include(&r->table->schema.keys, index->key);
}

/* Each action on an index key gets a twin for the hidden attribute. That is inserted just before it, and so
 * lands in the same SET or REMOVE clause. */
static bool mirror_actions(struct rewrite *r, const struct hidden_index *index, const struct update *update,
                           struct splice *edits)
{
    for (size_t i = 0; i < update->count; i++) {
        const struct action *action = &update->actions[i];
        struct buf mirror = {.arena = r->arena};
        if (!path_starts_at(&action->path, index->key))
            continue;
        if (!write_mirror(r, index, action, &mirror))
            return false;
        buf_add_char(&mirror, ',');
        insert(edits, action->source, 0, buf_str(&mirror));
    }
    return true;
}

static void add_assignments(const struct update *update, struct str text, struct str assignments,
                            struct splice *edits)
{
    for (size_t i = 0; i < update->count; i++) {
        if (update->actions[i].kind == ACTION_SET) {
            insert(edits, update->actions[i].source, 0,
                   arena_printf(edits->arena, "%.*s,", STR_ARG(assignments)));
            return;
        }
    }
    insert(edits, text, 0, arena_printf(edits->arena, "SET %.*s ", STR_ARG(assignments)));
}

static bool rewrite_expression(struct rewrite *r, const struct update *update, struct str *text,
                               bool *changed)
{
    struct splice edits = {.arena = r->arena};
    struct buf always = {.arena = r->arena};
    for (size_t i = 0; r->placement->shard != BARE && i < update->count; i++) {
        if (update->actions[i].kind == ACTION_SET)
            substitute_key(r, &update->actions[i].term, &edits);
    }
    for (size_t i = 0; i < r->table->hidden_count; i++) {
        const struct hidden_index *index = &r->table->hidden[i];
        if (!index->written)
            continue;
        if (is_always_set(r, index) && always.len)
            buf_add_char(&always, ',');
        if (is_always_set(r, index)
                ? !write_assignment(r, index, json_member(r->access->item, index->key), false, &always)
                : !mirror_actions(r, index, update, &edits))
            return false;
    }
    if (always.len) {
        *text = text->data ? *text : STR("");
        add_assignments(update, *text, buf_str(&always), &edits);
    }
    *changed = edits.count > 0;
    *text = splice_apply(&edits, *text);
    return true;
}

static bool mirror_legacy(struct rewrite *r, const struct hidden_index *index, struct json updates,
                          struct buf *out)
{
    struct json entry = json_member(updates, index->key), action = json_get(entry, "Action");
    struct json logical =
        is_always_set(r, index) ? json_member(r->access->item, index->key) : json_get(entry, "Value");
    bool removes = json_text_is(action, STR("DELETE")) && !json_exists(logical);
    struct str source;
    if (!index->written || (!json_exists(logical) && !removes))
        return true;
    json_write_name(out, index->attribute);
    if (removes) {
        buf_add_text(out, "{\"Action\":\"DELETE\"}");
        return true;
    }
    if (json_exists(action) && !json_text_is(action, STR("PUT")))
        return refuse_index_key_type(index, value_of(logical).type, r->error);
    if (!stored_source(r, index, logical, &source))
        return false;
    buf_printf(out, "{\"Action\":\"PUT\",\"Value\":%.*s}", STR_ARG(source));
    return true;
}

static bool rewrite_legacy(struct rewrite *r)
{
    struct json updates = json_get(r->access->options, "AttributeUpdates");
    struct buf mirrors = {.arena = r->arena};
    JSON_EACH_MEMBER (name, updates) {
        if (!scope_check_attribute(&r->scope, json_text(r->arena, name), r->error))
            return false;
    }
    for (size_t i = 0; i < r->table->hidden_count; i++) {
        if (!mirror_legacy(r, &r->table->hidden[i], updates, &mirrors))
            return false;
    }
    if (mirrors.len && is_json_object(updates))
        splice_append(r->edits, updates, buf_str(&mirrors));
    else if (mirrors.len && !json_exists(updates))
        splice_set_member(r->edits, r->access->options, STR("AttributeUpdates"),
                          arena_printf(r->arena, "{%.*s}", STR_ARG(mirrors)));
    return true;
}

bool rewrite_update(struct rewrite *r, const struct update *update, struct str *text, bool *changed)
{
    struct json options = r->access->options;
    bool is_legacy =
        json_exists(json_get(options, "AttributeUpdates")) || json_exists(json_get(options, "Expected"));
    *text = update->text;
    return is_legacy && !text->data ? rewrite_legacy(r) : rewrite_expression(r, update, text, changed);
}
