/* JSON that is indexed once and read in place. A value borrows its text, and its index from an arena.
 * Every reader takes an absent or wrongly typed value and gives an absent or empty result, so
 * look-ups chain. */
#ifndef BASE_JSON_H
#define BASE_JSON_H

#include "base/buf.h"
#include "base/error.h"

enum {
    JSON_MAX_DEPTH = 100,              /* an item's 32 levels take 64, and a request adds 6 */
    JSON_MAX_VALUES = 6 * 1024 * 1024, /* 16 MB of the smallest attribute values hold 5 million */
};

enum json_kind { JSON_KIND_OBJECT, JSON_KIND_ARRAY, JSON_KIND_STRING, JSON_KIND_PRIMITIVE };

/* A value or a member's name. Tokens are in the order of the text. */
struct json_token {
    uint32_t start, len; /* with a string's quotes */
    uint32_t span;       /* its tokens, with all inside it; a name's include its value's */
    unsigned children : 29;
    unsigned kind : 2;
    unsigned escaped : 1; /* a string with a backslash */
};

struct json {
    const char *text;               /* the whole document */
    const struct json_token *token; /* NULL when absent */
};

#define JSON_NONE ((struct json){NULL, NULL})

/* Indexes one object or array, or gives an absent value and the cause. The bytes inside strings are not
 * checked for UTF-8: whoever depends on one checks it. */
struct json json_parse(struct arena *arena, struct str text, struct error *error);

/* The same, but objects inside arrays are folded: checked, and then indexed as if they were empty. The index
 * of a page of items is then small, whatever they hold. */
struct json json_parse_folded(struct arena *arena, struct str text, struct error *error);

/* The same, but every container deeper than `depth` is folded. At 1, only the root's children are indexed. */
struct json json_parse_shallow(struct arena *arena, struct str text, int depth, struct error *error);

/* The objects that earlier slices have checked, in order. Start with all members zero. */
struct json_progress {
    struct json_token *folded;
    size_t count;
};

/* json_parse_folded() for a long text with few folded objects, a slice at a time. Each call checks about
 * `slice_len` more bytes of those objects. True once `root` has the result, which is absent if the text is
 * malformed. */
bool json_parse_slice(struct arena *arena, struct str text, size_t slice_len, struct json_progress *progress,
                      struct json *root);

/* An object with its members, which are indexed in `arena` if it was folded. */
struct json json_unfold(struct arena *arena, struct json object);

/* Copies a value's text and index into the arena, so that it can outlive its document. json_clone_size()
 * gives the bytes that this takes. */
struct json json_clone(struct arena *arena, struct json value);
size_t json_clone_size(struct json value);

/* A parsed document's index, copied into the arena to serve a copy of its text. The result may be passed to
 * json_held() and json_release(), like that of a parse. */
struct json json_for_copy(struct arena *arena, struct json root, struct str copy);

/* The bytes that the index of a parsed document takes. */
size_t json_held(struct json root);

/* The most that json_parse() would allocate for the text. */
size_t json_index_size(struct str text);

/* Gives the index of a parsed document back early. `root` must be what a parse returned, not a clone or a
 * part. */
void json_release(struct arena *arena, struct json root);

static inline bool json_exists(struct json value)
{
    return value.token != NULL;
}

static inline bool is_json_object(struct json value)
{
    return value.token && value.token->kind == JSON_KIND_OBJECT;
}

static inline bool is_json_array(struct json value)
{
    return value.token && value.token->kind == JSON_KIND_ARRAY;
}

static inline bool is_json_string(struct json value)
{
    return value.token && value.token->kind == JSON_KIND_STRING;
}

bool is_json_number(struct json value);
bool is_json_bool(struct json value);
bool is_json_true(struct json value);
bool is_json_null(struct json value);

/* The members of an object, or the elements of an array. */
static inline size_t json_count(struct json value)
{
    return value.token ? value.token->children : 0;
}

/* Whether it is an object that may have members which were not indexed. */
static inline bool is_json_folded(struct json value)
{
    return is_json_object(value) && value.token->children == 0 && value.token->len > 2;
}

/* The value as it is written, with the quotes of a string. */
static inline struct str json_source(struct json value)
{
    return value.token ? (struct str){value.text + value.token->start, value.token->len} : STR_NONE;
}

/* A string's text. It points into the document unless escapes had to be decoded. */
struct str json_text(struct arena *arena, struct json value);
bool json_text_is(struct json value, struct str text);

/* Whether every string and name in it is valid UTF-8 once decoded. Any other would be changed by decoding it
 * and writing it again. */
bool json_is_utf8(struct arena *arena, struct json value);

/* Rewrites valid JSON in place, with UTF-8 for every escaped character beyond ASCII. Gives its new length. */
size_t json_prefer_utf8(char *text, size_t len);

/* A number's value, or `otherwise`. */
double json_number(struct json value, double otherwise);

/* As DynamoDB reads a request: of repeated names the last counts, and null is absent. */
struct json json_member(struct json object, struct str name);

static inline struct json json_get(struct json object, const char *name)
{
    return json_member(object, str_of(name));
}

struct json json_at(struct json array, size_t position);

/* A member is represented by its name, a string. This gives its value. */
static inline struct json json_value_of(struct json name)
{
    return name.token ? (struct json){name.text, name.token + 1} : JSON_NONE;
}

static inline struct json json_first(struct json container, enum json_kind type)
{
    bool has_first = container.token && container.token->kind == type && json_count(container);
    return has_first ? json_value_of(container) : JSON_NONE;
}

static inline struct json json_next(struct json container, struct json child)
{
    const struct json_token *next = child.token + child.token->span;
    return next < container.token + container.token->span ? (struct json){child.text, next} : JSON_NONE;
}

/* These evaluate the container at every step, so pass a variable. */
#define JSON_EACH(element, array)                                                   \
    for (struct json element = json_first(array, JSON_KIND_ARRAY); (element).token; \
         (element) = json_next(array, element))
#define JSON_EACH_MEMBER(name, object)                                          \
    for (struct json name = json_first(object, JSON_KIND_OBJECT); (name).token; \
         (name) = json_next(object, name))

#endif
