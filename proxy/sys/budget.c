#include "proxy/sys/budget.h"

#include "base/json.h"

#include <malloc.h>
#include <sys/param.h>

enum {
    RESERVED_FRACTION = 16,                      /* of the limit, which large holders may not use */
    SMALL_TEXT = 16 * 1024,                      /* too small to reserve memory for its index or a copy */
    MOST_INDEX_PER_BYTE = 16,                    /* of JSON, while the index is growing */
    OUTPUT_RESERVE_FRACTION = 4,                 /* of the limit, which unsent replies may not use */
    OVERDRAFT_FRACTION = 8,                      /* of the limit, by which it may be exceeded */
    MOST_ITEM_INDEX = 32 * 1024 * 1024,          /* of 400 KB of the smallest values */
    LARGEST_HEAP_BLOCK = 2 * 1024 * 1024 + 4096, /* just holds the buffer of a full page */
    SPARE_HEAP = 16 * 1024 * 1024
};

static size_t limit = SIZE_MAX, charged, output;

/* By default glibc raises its mmap threshold as large blocks are freed, up to 32 MB, and keeps smaller ones
 * in its heap. The process could then take twice the limit, so the thresholds are fixed. */
void budget_set_limit(size_t bytes)
{
#ifdef __GLIBC__
    mallopt(M_MMAP_THRESHOLD, LARGEST_HEAP_BLOCK);
    mallopt(M_TRIM_THRESHOLD, SPARE_HEAP);
    mallopt(M_ARENA_MAX, 1); /* or each worker would keep a spare heap of its own */
#endif
    limit = bytes;
}

void budget_charge(size_t bytes)
{
    charged += bytes;
}

void budget_refund(size_t bytes)
{
    charged -= bytes;
}

void budget_charge_output(size_t bytes)
{
    output += bytes;
}

void budget_refund_output(size_t bytes)
{
    output -= bytes;
}

size_t budget_limit(void)
{
    return limit;
}

size_t budget_used(void)
{
    return arena_total() + charged + output;
}

static size_t limit_for(size_t holding)
{
    return holding < LARGE_HOLDING ? limit : limit - limit / RESERVED_FRACTION;
}

bool budget_allows(size_t held, size_t more)
{
    return budget_used() + more <= limit_for(held + more);
}

bool budget_could_allow(size_t bytes)
{
    return bytes <= limit_for(bytes);
}

bool budget_is_tight(void)
{
    return budget_used() > limit_for(LARGE_HOLDING);
}

bool budget_allows_parsing(size_t held, struct str text)
{
    size_t index = MOST_INDEX_PER_BYTE * text.len;
    if (text.len <= SMALL_TEXT || (index <= MOST_ITEM_INDEX && budget_allows(held, index + text.len)))
        return true;
    if (!budget_allows(held, text.len))
        return false;
    index = json_index_size(text);
    return index <= MOST_ITEM_INDEX && budget_allows(held, index + text.len);
}

/* An item's index is freed before the reply is copied, so only the larger of the two must fit. */
bool budget_allows_rewriting(size_t held, struct str reply)
{
    return budget_allows(held, MAX(reply.len, MOST_ITEM_INDEX)) || budget_allows_parsing(held, reply);
}

/* A reply needs room for twice its length, so large ones always leave room for smaller ones. */
static bool has_output_share(size_t len)
{
    return output == 0 || output + 2 * len <= limit - limit / OUTPUT_RESERVE_FRACTION;
}

bool budget_allows_overdraft(size_t waiting, size_t len)
{
    size_t used = budget_used() - MIN(waiting, budget_used());
    return has_output_share(len) && (used <= limit || used - limit <= limit / OVERDRAFT_FRACTION);
}

bool budget_allows_finishing(size_t more)
{
    size_t used = budget_used() + more;
    return used <= limit || used - limit <= 2 * (limit / OVERDRAFT_FRACTION);
}

bool budget_allows_output(size_t held, size_t len)
{
    if (len <= SMALL_TEXT)
        return true;
    return has_output_share(len) && (len <= held || budget_used() - held + len <= limit_for(LARGE_HOLDING));
}
