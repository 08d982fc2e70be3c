#include "base/splice.h"

#include <stdlib.h>

#include "base/json_write.h"

enum edit_kind { EDIT_REPLACE, EDIT_REMOVE, EDIT_APPEND };

struct edit {
    enum edit_kind kind;
    struct str part, replacement;
    size_t order;
};

static void add_edit(struct splice *splice, enum edit_kind kind, struct str part, struct str replacement)
{
    size_t order = splice->count;
    *ARENA_PUSH(splice->arena, splice->edits, splice->count) = (struct edit){kind, part, replacement, order};
}

void splice_replace(struct splice *splice, struct str part, struct str replacement)
{
    add_edit(splice, EDIT_REPLACE, part, replacement);
}

void splice_string(struct splice *splice, struct json value, struct str text)
{
    struct buf quoted = {.arena = splice->arena};
    json_write_string(&quoted, text);
    splice_replace(splice, json_source(value), buf_str(&quoted));
}

void splice_remove(struct splice *splice, struct json child)
{
    bool is_name = is_json_string(child) && child.token->span > 1;
    struct str first = json_source(child), last = is_name ? json_source(json_value_of(child)) : first;
    const char *end = last.data + last.len;
    end += strspn(end, " \t\r\n");
    end += *end == ',';
    add_edit(splice, EDIT_REMOVE, (struct str){first.data, (size_t)(end - first.data)}, STR_NONE);
}

void splice_remove_member(struct splice *splice, struct json object, struct str name)
{
    JSON_EACH_MEMBER (member, object) {
        if (json_text_is(member, name))
            splice_remove(splice, member);
    }
}

void splice_append(struct splice *splice, struct json container, struct str source)
{
    struct str whole = json_source(container);
    add_edit(splice, EDIT_APPEND, str_slice(whole, whole.len - 1, whole.len - 1), source);
}

void splice_set_member(struct splice *splice, struct json object, struct str name, struct str source)
{
    struct buf member = {.arena = splice->arena};
    json_write_name(&member, name);
    buf_add(&member, source);
    splice_remove_member(splice, object, name);
    splice_append(splice, object, buf_str(&member));
}

static int compare_edits(const void *left, const void *right)
{
    const struct edit *a = left, *b = right;
    if (a->part.data != b->part.data)
        return a->part.data < b->part.data ? -1 : 1;
    if (a->part.len && b->part.len && a->part.len != b->part.len)
        return a->part.len > b->part.len ? -1 : 1; /* the outer one wins */
    if (!a->part.len != !b->part.len)
        return a->part.len ? 1 : -1;
    return a->order < b->order ? -1 : 1;
}

static void trim_end(struct buf *out, const char *unwanted)
{
    while (out->len && strchr(unwanted, out->data[out->len - 1]))
        out->len--;
}

static void sort_edits(struct splice *splice)
{
    if (splice->count > 1)
        qsort(splice->edits, splice->count, sizeof *splice->edits, compare_edits);
}

static void write_sorted(struct splice *splice, struct str text, struct buf *out)
{
    const char *copied = text.data;
    for (size_t i = 0; i < splice->count; i++) {
        const struct edit *edit = &splice->edits[i];
        if (edit->part.data < copied)
            continue;
        buf_add(out, (struct str){copied, (size_t)(edit->part.data - copied)});
        copied = edit->part.data + edit->part.len;
        if (edit->kind == EDIT_REPLACE) {
            buf_add(out, edit->replacement);
        } else if (edit->kind == EDIT_APPEND) {
            trim_end(out, " \t\r\n");
            json_write(out, edit->replacement);
        } else if (copied[-1] != ',') {
            trim_end(out, " \t\r\n,"); /* the last child went, so the comma before it goes too */
        }
    }
    buf_add(out, (struct str){copied, (size_t)(text.data + text.len - copied)});
    splice->count = 0;
}

void splice_write(struct splice *splice, struct str text, struct buf *out)
{
    sort_edits(splice);
    write_sorted(splice, text, out);
}

/* The buffer is sized for the result, which can be far shorter than the text: a pointer to S3 may replace
 * megabytes. */
struct buf splice_copy(struct splice *splice, struct str text)
{
    sort_edits(splice);
    size_t most = text.len;
    const char *copied = text.data;
    for (size_t i = 0; i < splice->count; i++) {
        const struct edit *edit = &splice->edits[i];
        if (edit->part.data < copied)
            continue;
        copied = edit->part.data + edit->part.len;
        most = most - edit->part.len + edit->replacement.len + 1;
    }
    struct buf out = {.arena = splice->arena};
    buf_reserve(&out, most);
    write_sorted(splice, text, &out);
    return out;
}

struct str splice_apply(struct splice *splice, struct str text)
{
    if (splice->count == 0)
        return text;
    struct buf out = splice_copy(splice, text);
    return buf_str(&out);
}
