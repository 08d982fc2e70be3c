/* The counts that proxies have raised by themselves, under auto_shards. A raise is an ordinary rule or step
 * of the stored layout; the list of raises marks it as tepid's, and says why it was made. */
#ifndef SHARD_LAYOUT_RAISES_H
#define SHARD_LAYOUT_RAISES_H

#include "base/json.h"
#include "shard/layout/rule.h"

enum { MAX_RAISES = 256 }; /* of one table */

struct raise {
    struct str key;
    struct count_step step; /* `from` is absent if the whole key is raised, as a future date is */
    uint64_t at;            /* seconds since 1970 */
    uint64_t wcu;           /* the write units a second that the hot key was sent */
    uint64_t throttled_percent;
};

struct raises {
    struct raise *list; /* the oldest first */
    size_t count;
};

struct layout;

/* The key's latest, or NULL. */
const struct raise *raises_find(const struct raises *raises, struct str key);

/* False if a later raise has taken its place. Such a raise stays in the list all the same, because
 * record_is_tuning() recognises a proxy's change by the list getting longer. */
bool raise_is_in_force(const struct raise *raise, const struct layout *layout);

/* Adds a step to the rule, for a raise or for advice. It never lowers a count: the steps after it give way to
 * it, up to the first that has more shards. False, with the rule unchanged, if the step raises nothing, is no
 * sort key of that type, or is one too many. The rule gets a new array in the arena. */
bool rule_raise_from(struct arena *arena, struct key_rule *rule, struct count_step added,
                     enum value_type sort_type);

/* Applies each of the raises that still raises a count in `layout`, and adds it to the layout's own list. A
 * rule that names the key exactly, and is no raise, outranks them. The layout gets new arrays in the arena,
 * so one that it was copied from does not change. */
void layout_apply_raises(struct arena *arena, struct layout *layout, struct raises raises,
                         enum value_type sort_type);

/* Their member in a layout's JSON. The result of reading borrows from that. */
void raises_write(struct buf *out, const struct raises *raises);
bool raises_read(struct arena *arena, struct json layout, struct raises *raises, struct error *error);

#endif
