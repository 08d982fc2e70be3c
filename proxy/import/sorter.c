#include "proxy/import/sorter.h"

#include <endian.h>
#include <stdlib.h>

#include "base/heap.h"

/* Sorting moves these references and leaves the records where they are. Most comparisons end at the key's
 * prefix, without fetching the record. */
struct record_ref {
    uint64_t prefix;
    const char *packed;
};

enum {
    REF_COST = 2 * sizeof(struct record_ref), /* sorting takes a copy */
    PREFIX_LEN = sizeof(uint64_t),
    LEAST_FOR_RADIX = 64,
    MAX_RADIX_DEPTH = 256, /* bytes into the keys */
    CACHE_LINE = 64,
    SMALL_RECORD_LEN = 3 * CACHE_LINE,
    FETCH_AHEAD = 8, /* records */
};

/* A sorted stretch of the spool, while it is merged. */
struct sorted_run {
    struct heap_node node;
    struct spool_cursor cursor;
    struct record_ref head;
};

struct sorter {
    size_t memory, longest;
    char *block; /* records from the start, their references from the end */
    size_t block_len, used, count, next;
    bool is_sorted; /* the block can be sorted only once, since that overwrites the prefixes */
    struct spool spool;
    uint64_t *run_ends;
    size_t run_count;
    struct sorted_run *runs;
    size_t open_runs;
    struct heap merge;
    struct sorted_run *lent; /* the run whose head was returned last; it advances at the next call */
};

/* Eight bytes of the key as a number, with zeros past its end. */
static uint64_t prefix_at(struct str key, size_t depth)
{
    uint64_t bytes = 0;
    if (key.len >= depth + PREFIX_LEN)
        memcpy(&bytes, key.data + depth, PREFIX_LEN);
    else if (key.len > depth)
        memcpy(&bytes, key.data + depth, key.len - depth);
    return be64toh(bytes);
}

static struct record_ref ref_of(const char *packed)
{
    return (struct record_ref){prefix_at(spool_unpack(packed).key, 0), packed};
}

static int compare_keys(const struct record_ref *a, const struct record_ref *b)
{
    if (a->prefix != b->prefix)
        return a->prefix < b->prefix ? -1 : 1;
    return str_compare(spool_unpack(a->packed).key, spool_unpack(b->packed).key);
}

static int compare_refs(const void *left, const void *right)
{
    const struct record_ref *a = left, *b = right;
    int order = compare_keys(a, b);
    return order ? order : (a->packed > b->packed) - (a->packed < b->packed);
}

static bool run_before(const void *left, const void *right)
{
    const struct sorted_run *a = left, *b = right;
    int order = compare_keys(&a->head, &b->head);
    return order ? order < 0 : a < b;
}

struct sorter *sorter_new(const char *directory, size_t memory)
{
    struct sorter *sorter = must_malloc(sizeof *sorter);
    *sorter = (struct sorter){.memory = memory, .spool.directory = directory, .merge.before = run_before};
    return sorter;
}

static void close_runs(struct sorter *sorter)
{
    for (size_t i = 0; i < sorter->open_runs; i++)
        spool_cursor_release(&sorter->runs[i].cursor);
    free(sorter->runs);
    heap_release(&sorter->merge);
    sorter->runs = sorter->lent = NULL;
    sorter->open_runs = 0;
}

void sorter_free(struct sorter *sorter)
{
    if (!sorter)
        return;
    close_runs(sorter);
    spool_close(&sorter->spool);
    free(sorter->run_ends);
    free(sorter->block);
    free(sorter);
}

static struct record_ref *refs_of(const struct sorter *sorter)
{
    return (struct record_ref *)(void *)(sorter->block + sorter->block_len) - sorter->count;
}

/* A radix sort, which passes over the bytes in which all prefixes agree. */
static void sort_by_prefix(struct record_ref *refs, struct record_ref *spare, size_t count)
{
    uint64_t differing = 0;
    for (size_t i = 1; i < count; i++)
        differing |= refs[i].prefix ^ refs[0].prefix;
    struct record_ref *from = refs, *to = spare;
    for (unsigned shift = 0; shift < 64; shift += 8) {
        if ((uint8_t)(differing >> shift) == 0)
            continue;
        size_t starts[UINT8_MAX + 2] = {0};
        for (size_t i = 0; i < count; i++)
            starts[(uint8_t)(from[i].prefix >> shift) + 1]++;
        for (size_t byte = 1; byte <= UINT8_MAX; byte++)
            starts[byte] += starts[byte - 1];
        for (size_t i = 0; i < count; i++)
            to[starts[(uint8_t)(from[i].prefix >> shift)]++] = from[i];
        struct record_ref *sorted = to;
        to = from;
        from = sorted;
    }
    if (from != refs)
        memcpy(refs, from, count * sizeof *refs);
}

/* Gives the references their prefixes at `depth`. False if no key is that long. */
static bool deepen(struct record_ref *refs, size_t count, size_t depth)
{
    bool reached = false;
    for (size_t i = 0; i < count; i++) {
        struct str key = spool_unpack(refs[i].packed).key;
        refs[i].prefix = prefix_at(key, depth);
        reached = reached || key.len > depth;
    }
    return reached;
}

/* Sorts records whose keys agree up to `depth`. The rows of a hot key have long keys that start alike, and
 * comparing those in pairs would miss the cache at every step. This fetches a record once for each eight
 * bytes. */
static void sort_refs(struct record_ref *refs, size_t count, size_t depth)
{
    if (count < LEAST_FOR_RADIX || depth > MAX_RADIX_DEPTH || (depth > 0 && !deepen(refs, count, depth))) {
        qsort(refs, count, sizeof *refs, compare_refs);
        return;
    }
    struct record_ref *spare = must_malloc(count * sizeof *spare);
    sort_by_prefix(refs, spare, count);
    free(spare);
    for (size_t start = 0, end = 1; start < count; start = end++) {
        while (end < count && refs[end].prefix == refs[start].prefix)
            end++;
        if (end - start > 1)
            sort_refs(refs + start, end - start, depth + PREFIX_LEN);
    }
}

static void sort_block(struct sorter *sorter)
{
    if (sorter->count)
        sort_refs(refs_of(sorter), sorter->count, 0);
}

/* Sorted records lie all over the block, so those that come next are fetched early. */
static const char *sorted_record(const struct sorter *sorter, size_t position)
{
    const struct record_ref *refs = refs_of(sorter);
    if (position + FETCH_AHEAD < sorter->count)
        for (size_t at = 0; at < SMALL_RECORD_LEN; at += CACHE_LINE)
            __builtin_prefetch(refs[position + FETCH_AHEAD].packed + at);
    return refs[position].packed;
}

/* Writes the block to the spool as one sorted run. The block is then freed: records and references fill it
 * from opposite ends, so reusing it would in time make more of its pages resident. */
static void spill(struct sorter *sorter)
{
    sort_block(sorter);
    for (size_t i = 0; i < sorter->count; i++)
        spool_write(&sorter->spool, sorted_record(sorter, i));
    sorter->run_ends = must_realloc(sorter->run_ends, (sorter->run_count + 1) * sizeof(uint64_t));
    sorter->run_ends[sorter->run_count++] = sorter->spool.len;
    free(sorter->block);
    sorter->block = NULL;
    sorter->used = sorter->count = 0;
}

void sorter_add(struct sorter *sorter, struct str key, struct str head, struct str rest)
{
    size_t len = SPOOL_RECORD_OVERHEAD + key.len + head.len + rest.len;
    if (sorter->count && sorter->used + len + (sorter->count + 1) * REF_COST > sorter->block_len)
        spill(sorter);
    if (!sorter->block) {
        size_t least = len > sorter->memory ? len : sorter->memory;
        sorter->block_len = (least / REF_COST + 2) * REF_COST;
        sorter->block = must_malloc(sorter->block_len);
    }
    char *packed = sorter->block + sorter->used;
    spool_pack(packed, key, head, rest);
    sorter->used += len;
    sorter->count++;
    *refs_of(sorter) = ref_of(packed);
    sorter->longest = len > sorter->longest ? len : sorter->longest;
}

static void advance(struct sorter *sorter, struct sorted_run *run)
{
    const char *packed = spool_next(&run->cursor);
    if (!packed) {
        heap_remove(&run->node);
        return;
    }
    run->head = ref_of(packed);
    heap_put(&sorter->merge, &run->node);
}

static void open_runs(struct sorter *sorter, const uint64_t *ends, uint64_t start, size_t count)
{
    close_runs(sorter);
    sorter->runs = must_calloc(count, sizeof *sorter->runs);
    sorter->open_runs = count;
    for (size_t i = 0; i < count; i++) {
        sorter->runs[i].cursor =
            (struct spool_cursor){.spool = &sorter->spool, .at = i ? ends[i - 1] : start, .end = ends[i]};
        advance(sorter, &sorter->runs[i]);
    }
}

static const char *next_merged(struct sorter *sorter)
{
    if (sorter->lent)
        advance(sorter, sorter->lent);
    sorter->lent = heap_top(&sorter->merge);
    return sorter->lent && !sorter->spool.failure ? sorter->lent->head.packed : NULL;
}

/* Merges each `width` runs into one, in a new spool. */
static void merge_pass(struct sorter *sorter, size_t width)
{
    struct spool merged = {.directory = sorter->spool.directory};
    size_t merged_count = 0;
    uint64_t start = 0;
    for (size_t first = 0; first < sorter->run_count; first += width) {
        size_t count = sorter->run_count - first < width ? sorter->run_count - first : width;
        open_runs(sorter, sorter->run_ends + first, start, count);
        start = sorter->run_ends[first + count - 1];
        for (const char *packed; (packed = next_merged(sorter));)
            spool_write(&merged, packed);
        sorter->run_ends[merged_count++] = merged.len;
    }
    merged.failure = merged.failure ? merged.failure : sorter->spool.failure;
    spool_close(&sorter->spool);
    sorter->spool = merged;
    sorter->run_count = merged_count;
}

void sorter_rewind(struct sorter *sorter)
{
    if (sorter->run_count == 0) {
        if (!sorter->is_sorted)
            sort_block(sorter);
        sorter->is_sorted = true;
        sorter->next = 0;
        return;
    }
    if (sorter->count)
        spill(sorter);
    size_t width = sorter->memory / (sorter->longest > SPOOL_BUFFER_LEN ? sorter->longest : SPOOL_BUFFER_LEN);
    width = width < 2 ? 2 : width;
    while (sorter->run_count > width)
        merge_pass(sorter, width);
    open_runs(sorter, sorter->run_ends, 0, sorter->run_count);
}

bool sorter_next(struct sorter *sorter, struct spool_record *record)
{
    const char *packed =
        sorter->next < sorter->count ? sorted_record(sorter, sorter->next++) : next_merged(sorter);
    if (packed)
        *record = spool_unpack(packed);
    return packed != NULL;
}

bool sorter_check(const struct sorter *sorter, struct error *error)
{
    return spool_check(&sorter->spool, error);
}
