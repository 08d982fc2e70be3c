#include "shard/values/values.h"

#include "shard/values/layer.h"

/* Whether the update may set an attribute to something other than a :value. Only its text is searched, so
 * that the usual updates of a table with a sharded index are not parsed twice. */
static bool may_copy_index_key(const struct call *call)
{
    if (call->operation != OP_UPDATE_ITEM || call->use_count == 0 || call->uses[0].table->hidden_count == 0)
        return false;
    struct str text = json_text(call->arena, json_get(call->request, "UpdateExpression"));
    for (size_t at = 0; at < text.len; at++) {
        if (text.data[at] == '=' && !str_has_prefix(str_trim(str_slice(text, at + 1, text.len)), STR(":")))
            return true;
    }
    return false;
}

bool values_take_over(struct call *call, layer_entry *below)
{
    bool packs = false;
    for (size_t use = 0; call->needs_tables && use < call->use_count; use++)
        packs |= call->uses[use].table->packs;
    if (!packs)
        return may_copy_index_key(call) && index_copy_start(call, below);
    if (call_has_shape(call, SHAPE_PAGE))
        return packed_page_start(call, below);
    if (call->access_count == 0)
        return false;
    return call->effect == EFFECT_READ ? packed_gets_start(call, below) : packed_writes_start(call, below);
}
