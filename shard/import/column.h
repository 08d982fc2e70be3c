/* The attributes whose type is known, and how text and plain JSON become attribute values. */
#ifndef SHARD_IMPORT_COLUMN_H
#define SHARD_IMPORT_COLUMN_H

#include "shard/table/table.h"

/* The keys come first, so `role <= ROLE_INDEX_KEY` holds for any key. */
enum column_role {
    ROLE_TABLE_KEY,
    ROLE_INDEX_KEY,
    ROLE_TTL,
    ROLE_CHOSEN,  /* by --type */
    ROLE_SKIPPED, /* by --skip-column: read as NULL whatever it holds, and removed by row_prepare() */
    ROLE_TITLED,  /* its title in the file has a type */
    ROLE_OTHER,
};

struct column {
    struct str name;
    enum value_type type;
    enum column_role role;
};

#define NULL_VALUE STR("{\"NULL\":true}")

/* The partition key is first, then the sort key if there is one. The list is in an arena, and borrows its
 * names. */
struct columns {
    struct column *list;
    size_t count, key_count;
};

enum decimal_mark {
    MARK_POINT,
    MARK_COMMA,
    MARK_LIKELY_POINT, /* a point, but 1.234 may mean 1234 */
};

/* The keys of the table and its indexes, as apps know them, and the TTL attribute unless that is absent. */
struct columns columns_of(struct arena *arena, const struct table *table, struct str ttl_attribute);

/* Adds one that the user gives as "price=N". */
bool columns_choose(struct arena *arena, struct columns *columns, struct str choice, struct error *error);

/* Adds one to leave out. */
bool columns_skip(struct arena *arena, struct columns *columns, struct str name, struct error *error);

const struct column *columns_find(const struct columns *columns, struct str name);

/* Without ASCII white space and no-break spaces at its ends. */
struct str cell_trim(struct str text);

/* Writes a cell's text as an attribute value. */
bool cell_convert(struct buf *out, const struct column *column, enum decimal_mark mark, struct str text,
                  struct error *error);

/* Writes a plain JSON object as an item. */
bool plain_convert(struct buf *out, const struct columns *columns, struct json object, struct error *error);

#endif
