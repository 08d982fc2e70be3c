#include "shard/import/infer.h"

#include <search.h>

#include "shard/import/console.h"
#include "shard/item/decimal.h"

enum { MOST_DESCRIBED = 20 };

/* tdestroy() needs a function to free each node with. */
static void leave_to_arena(void *node)
{
    (void)node;
}

static void free_tree(void *context)
{
    tdestroy(((struct inferences *)context)->by_name, leave_to_arena);
}

struct inference *inference_for(struct inferences *inferences, struct str name)
{
    struct inference **found = tfind(&name, &inferences->by_name, str_compare_at);
    if (found)
        return *found;
    struct arena *arena = inferences->arena;
    if (inferences->count == 0)
        arena_defer(arena, free_tree, inferences);
    struct inference *added = ARENA_NEW(arena, struct inference);
    added->name = arena_copy(arena, name);
    *ARENA_PUSH(arena, inferences->list, inferences->count) = added;
    (void)tsearch(added, &inferences->by_name, str_compare_at);
    return added;
}

static bool take_digits(struct str text, size_t *at)
{
    size_t start = *at;
    while (*at < text.len && is_digit(text.data[*at]))
        ++*at;
    return *at > start;
}

static bool take_either(struct str text, size_t *at, char one, char other)
{
    bool found = *at < text.len && (text.data[*at] == one || text.data[*at] == other);
    *at += found;
    return found;
}

/* Only as programs print numbers. 007, +4930 and 12e45 are more likely codes, which would lose their
 * spelling. */
static bool is_number(struct arena *scratch, enum decimal_mark mark, struct str text)
{
    char point = mark == MARK_COMMA ? ',' : '.';
    size_t start = text.data[0] == '-', at = start;
    if (!take_digits(text, &at) || (text.data[start] == '0' && at > start + 1))
        return false;
    size_t point_at = at;
    bool has_point = take_either(text, &at, point, point);
    if (has_point && !take_digits(text, &at))
        return false;
    if (take_either(text, &at, 'e', 'E') && !(take_either(text, &at, '+', '-') && take_digits(text, &at)))
        return false;
    if (at < text.len)
        return false;
    if (has_point && point != '.') {
        text = arena_copy(scratch, text);
        ((char *)text.data)[point_at] = '.';
    }
    struct decimal number;
    struct error ignored;
    return decimal_parse(text, &number, &ignored);
}

static enum value_type type_of_set(struct json members)
{
    size_t strings = 0, numbers = 0;
    JSON_EACH (member, members) {
        strings += is_json_string(member);
        numbers += is_json_number(member);
    }
    if (!json_exists(members))
        return TYPE_S;
    return strings == json_count(members) ? TYPE_SS : numbers == json_count(members) ? TYPE_NS : TYPE_S;
}

static enum value_type type_of_cell(struct arena *scratch, enum decimal_mark mark, struct str text)
{
    if (text.data[0] == '[' || text.data[0] == '{') {
        struct error ignored;
        if (json_exists(json_parse(scratch, text, &ignored)))
            return text.data[0] == '[' ? TYPE_L : TYPE_M;
        return type_of_set(console_set(scratch, text));
    }
    /* In a file with semicolons, 1,5 counts as a number too. Its row is then rejected with a hint to pass
     * --decimal-mark, instead of turning the whole column into strings. */
    if (is_number(scratch, mark, text) || (mark == MARK_LIKELY_POINT && is_number(scratch, MARK_COMMA, text)))
        return TYPE_N;
    return str_is_ignoring_case(text, "true") || str_is_ignoring_case(text, "false") ? TYPE_BOOL : TYPE_S;
}

void inference_observe(struct inference *inference, struct arena *scratch, enum decimal_mark mark,
                       struct str cell)
{
    if (inference->type != TYPE_NONE && inference->misfit_len)
        return;
    cell = cell_trim(cell);
    if (cell.len == 0 || str_is(cell, "null"))
        return;
    enum value_type type = type_of_cell(scratch, mark, cell);
    if (inference->type == TYPE_NONE && type != TYPE_S)
        inference->type = type;
    if (type != inference->type && inference->misfit_len == 0) {
        inference->misfit_len = cell.len < sizeof inference->misfit ? cell.len : sizeof inference->misfit;
        memcpy(inference->misfit, cell.data, inference->misfit_len);
    }
}

enum value_type inferred_type(const struct inference *inference)
{
    return inference->type == TYPE_NONE || inference->misfit_len ? TYPE_S : inference->type;
}

struct str inferences_describe(const struct inferences *inferences)
{
    struct buf out = {.arena = inferences->arena};
    size_t found = 0;
    for (size_t i = 0; i < inferences->count; i++) {
        const struct inference *inference = inferences->list[i];
        if (inferred_type(inference) != TYPE_S && ++found <= MOST_DESCRIBED)
            buf_printf(&out, "%s%.*s=%s", found > 1 ? ", " : "", STR_BRIEF(inference->name),
                       type_name(inference->type));
    }
    if (found > MOST_DESCRIBED)
        buf_printf(&out, " and %zu more", found - MOST_DESCRIBED);
    return buf_str(&out);
}
