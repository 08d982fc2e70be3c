/* Every action reads the old item and notes an edit to its text. So none sees what another does, and the
 * positions in a list stay those of the old one. */
#include "shard/expr/apply.h"

#include "base/json_write.h"
#include "shard/item/decimal.h"
#include "shard/item/normal.h"

#define WRONG_TYPE "An operand in the update expression has an incorrect data type"

struct evaluation {
    const struct update *update;
    struct datum_pool pool;
    struct datum *item; /* the old one, or else the key */
    struct splice edits;
    size_t room; /* the bytes of JSON that it may still write */
    struct error *error;
};

/* Where an action writes. */
struct target {
    struct json container; /* a map's members or a list's elements */
    struct json present;   /* the tagged value that is there, or absent */
    struct str name;       /* absent in a list */
    size_t level;
};

static struct json find(struct datum *item, const struct path *path)
{
    struct path parent = {.steps = path->steps, .count = path->count - 1};
    return step_follow(path_follow(&parent, item), path->steps[parent.count]);
}

/* Looks through if_not_exists(). Gives the tagged value, or leaves it absent for a term that is computed. */
static bool resolve(struct evaluation *e, const struct term **term, struct json *tagged)
{
    for (;; *term = (*term)->fallback) {
        *tagged = (*term)->path.count ? find(e->item, &(*term)->path) : (*term)->value;
        if (json_exists(*tagged) || (*term)->kind == TERM_COMPUTED)
            return true;
        if ((*term)->kind == TERM_PATH)
            return FAIL(e->error,
                        "The provided expression refers to an attribute that does not exist in the item");
    }
}

static bool read_number(struct evaluation *e, struct json tagged, struct decimal *number)
{
    struct value value = value_of(tagged);
    return value.type == TYPE_N ? decimal_parse(json_text(e->pool.arena, value.content), number, e->error)
                                : FAIL(e->error, WRONG_TYPE);
}

static bool read_operand(struct evaluation *e, const struct term *term, struct decimal *number)
{
    struct json tagged;
    return resolve(e, &term, &tagged) && read_number(e, tagged, number);
}

static bool write_sum(struct evaluation *e, struct decimal a, struct decimal b, struct buf *out)
{
    if (!decimal_add(&a, &b, &a, e->error))
        return false;
    value_write(out, TYPE_N, decimal_plain(e->pool.arena, &a));
    return true;
}

static bool write_elements(struct evaluation *e, const struct term *term, size_t level, struct buf *out)
{
    struct json tagged;
    if (!resolve(e, &term, &tagged))
        return false;
    if (!json_exists(tagged))
        return write_elements(e, &term->operands[0], level, out) &&
               write_elements(e, &term->operands[1], level, out);
    struct value list = value_of(tagged);
    if (list.type != TYPE_L)
        return FAIL(e->error, WRONG_TYPE);
    JSON_EACH (element, list.content) {
        if (!value_write_normal(out, element, level + 1, e->room, e->error))
            return false;
    }
    return true;
}

static bool write_term(struct evaluation *e, const struct term *term, size_t level, struct buf *out)
{
    struct json tagged;
    struct decimal a, b;
    if (!resolve(e, &term, &tagged))
        return false;
    if (json_exists(tagged))
        return value_write_normal(out, tagged, level, e->room, e->error);
    if (term->result == TYPE_N)
        return read_operand(e, &term->operands[0], &a) && read_operand(e, &term->operands[1], &b) &&
               write_sum(e, a, term->subtracts ? decimal_negated(b) : b, out);
    json_write(out, STR("{\"L\":["));
    if (!write_elements(e, term, level, out))
        return false;
    buf_add_text(out, "]}");
    return true;
}

/* Gives the text that was written, and takes its length from the room that is left. */
static struct str spend(struct evaluation *e, const struct buf *out)
{
    e->room -= out->len < e->room ? out->len : e->room;
    return buf_str(out);
}

/* A position past the end of a list appends. */
static bool set(struct evaluation *e, const struct target *target, const struct term *term)
{
    struct buf out = {.arena = e->pool.arena};
    if (!json_exists(target->present) && target->name.data)
        json_write_name(&out, target->name);
    if (!write_term(e, term, target->level, &out))
        return false;
    if (json_exists(target->present))
        splice_replace(&e->edits, json_source(target->present), spend(e, &out));
    else
        splice_append(&e->edits, target->container, spend(e, &out));
    return true;
}

static void remove_target(struct evaluation *e, const struct target *target)
{
    struct json child = target->present;
    if (target->name.data)
        child.token--; /* a member's name comes just before its value */
    splice_remove(&e->edits, child);
}

static bool set_has(struct evaluation *e, struct value set, struct json member)
{
    return datum_has_member(datum_of(&e->pool, set),
                            datum_of(&e->pool, (struct value){type_of_members(set.type), member}));
}

static bool add(struct evaluation *e, const struct target *target, const struct term *term)
{
    struct value present = value_of(target->present), operand = value_of(term->value);
    struct buf out = {.arena = e->pool.arena};
    struct decimal a, b;
    if (operand.type == TYPE_N) {
        if (!read_number(e, target->present, &a) || !read_number(e, term->value, &b) ||
            !write_sum(e, a, b, &out))
            return false;
        splice_replace(&e->edits, json_source(target->present), spend(e, &out));
        return true;
    }
    if (operand.type == TYPE_L) {
        if (!write_elements(e, term, target->level, &out))
            return false;
    } else {
        JSON_EACH (member, operand.content) {
            if (!set_has(e, present, member))
                scalar_write_normal(&out, (struct value){type_of_members(operand.type), member});
            if (out.len > e->room)
                return FAIL(e->error, ITEM_TOO_LARGE);
        }
    }
    if (out.len)
        splice_append(&e->edits, present.content, spend(e, &out));
    return true;
}

/* A set that would be left empty is removed. */
static void delete_members(struct evaluation *e, const struct target *target, struct value unwanted)
{
    struct json members = value_of(target->present).content;
    size_t left = json_count(members);
    JSON_EACH (member, members) {
        if (set_has(e, unwanted, member)) {
            splice_remove(&e->edits, member);
            left--;
        }
    }
    if (left == 0)
        remove_target(e, target);
}

static bool locate(struct evaluation *e, const struct path *path, struct target *target)
{
    struct path parent = {.steps = path->steps, .count = path->count - 1};
    struct path_step last = path->steps[parent.count];
    struct datum *container = path_follow(&parent, e->item);
    *target = (struct target){container->value.content, step_follow(container, last), last.name, path->count};
    return container->value.type == (last.name.data ? TYPE_M : TYPE_L) ||
           FAIL(e->error, "The document path provided in the update expression is invalid for update");
}

static bool act(struct evaluation *e, const struct action *action)
{
    struct target target;
    if (!locate(e, &action->path, &target))
        return false;
    bool exists = json_exists(target.present);
    if (action->kind == ACTION_SET || (action->kind == ACTION_ADD && !exists))
        return set(e, &target, &action->term);
    if (!exists)
        return true;
    struct value operand = value_of(action->term.value);
    if (action->kind != ACTION_REMOVE && operand.type != value_of(target.present).type)
        return FAIL(e->error, "%s",
                    e->update->text.data ? WRONG_TYPE : "Type mismatch for attribute to update");
    if (action->kind == ACTION_ADD)
        return add(e, &target, &action->term);
    if (action->kind == ACTION_DELETE)
        delete_members(e, &target, operand);
    else
        remove_target(e, &target);
    return true;
}

static bool check_key_untouched(const struct update *update, struct json key, struct error *error)
{
    for (size_t i = 0; i < update->count; i++) {
        struct str name = update->actions[i].path.steps->name;
        if (json_exists(json_member(key, name)))
            return FAIL(error,
                        INVALID_PARAMETER "Cannot update attribute %.*s. This attribute is part of the key",
                        STR_BRIEF(name));
    }
    return true;
}

/* The item that an update starts from where there is none. */
static struct json item_of_key(struct arena *arena, struct json key, struct error *error)
{
    struct buf out = {.arena = arena};
    buf_add_char(&out, '{');
    JSON_EACH_MEMBER (name, key) {
        json_write_name(&out, json_text(arena, name));
        if (!value_check(arena, json_value_of(name), error) ||
            !value_write_normal(&out, json_value_of(name), 1, MAX_UPDATED_LEN, error))
            return JSON_NONE;
    }
    buf_add_char(&out, '}');
    return json_parse(arena, buf_str(&out), error);
}

bool update_apply(struct arena *arena, const struct update *update, struct json key, struct json old,
                  struct str *item, struct error *error)
{
    struct json base = json_exists(old) ? old : item_of_key(arena, key, error);
    if (!json_exists(base) || !check_key_untouched(update, key, error))
        return false;
    struct arena *scratch = arena_new();
    struct evaluation e = {.update = update,
                           .pool = {.arena = scratch},
                           .edits = {.arena = scratch},
                           .room = MAX_UPDATED_LEN,
                           .error = error};
    e.item = datum_of(&e.pool, (struct value){TYPE_M, base});
    bool applied = true;
    for (size_t i = 0; applied && i < update->count; i++)
        applied = act(&e, &update->actions[i]);
    bool creates_nothing = !json_exists(old) && update->count > 0 && e.edits.count == 0;
    e.edits.arena = arena;
    *item = applied && !creates_nothing ? splice_apply(&e.edits, json_source(base)) : STR_NONE;
    arena_free(scratch);
    return applied;
}

struct str term_value(struct arena *arena, const struct term *term, struct json key, struct json old)
{
    struct error ignored;
    struct evaluation e = {.pool = {.arena = arena}, .room = MAX_UPDATED_LEN, .error = &ignored};
    struct buf out = {.arena = arena};
    e.item = datum_of(&e.pool, (struct value){TYPE_M, json_exists(old) ? old : key});
    return write_term(&e, term, 1, &out) ? buf_str(&out) : STR_NONE;
}

bool return_values_read(struct json request, const char *member, enum return_values *wanted)
{
    static const char *const names[] = {"NONE", "ALL_OLD", "UPDATED_OLD", "ALL_NEW", "UPDATED_NEW"};
    struct json name = json_get(request, member);
    *wanted = RETURN_UPDATED_NEW;
    while (*wanted != RETURN_NONE && !json_text_is(name, str_of(names[*wanted])))
        (*wanted)--;
    return !json_exists(name) || json_text_is(name, str_of(names[*wanted]));
}

/* UPDATED_OLD and UPDATED_NEW give whatever the actions' paths lead to, as in DynamoDB. So after a REMOVE
 * from a list they give the element that has moved up into that place, and they leave out an element that was
 * set past the list's end. */
struct str update_attributes(struct arena *arena, const struct update *update, enum return_values wanted,
                             struct json old, struct json new)
{
    struct json item = wanted == RETURN_ALL_OLD || wanted == RETURN_UPDATED_OLD ? old : new;
    if (wanted == RETURN_NONE || !json_exists(item))
        return STR_NONE;
    if (wanted == RETURN_ALL_OLD || wanted == RETURN_ALL_NEW)
        return json_source(item);
    struct buf out = {.arena = arena};
    projection_write(&update->targets, item, &out);
    return str_is(buf_str(&out), "{}") ? STR_NONE : buf_str(&out);
}
