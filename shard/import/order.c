#include "shard/import/order.h"

#include <endian.h>

/* An encoded home is: hash, index, the partition key's length and bytes, shard, sort key. The hash comes
 * first so that most comparisons end there, however alike the keys start. */
enum {
    HASH_LEN = 4,
    INDEX_AT = HASH_LEN,
    LENGTH_AT = INDEX_AT + 1,
    PARTITION_AT = LENGTH_AT + 2,
    SHARD_LEN = 2
};

static void add_big_endian(struct buf *out, uint64_t number, size_t len)
{
    uint64_t bytes = htobe64(number);
    buf_add(out, (struct str){(const char *)&bytes + sizeof bytes - len, len});
}

static unsigned two_bytes_at(struct str s, size_t at)
{
    return (unsigned)(unsigned char)s.data[at] << 8 | (unsigned char)s.data[at + 1];
}

/* FNV-1a, and a last round that carries the final bytes into the high bits. */
static uint32_t hash_of(struct str s)
{
    uint64_t hash = 0xcbf29ce484222325U;
    for (size_t i = 0; i < s.len; i++)
        hash = (hash ^ (unsigned char)s.data[i]) * 0x100000001b3U;
    return (uint32_t)((hash ^ hash >> 32) * 0x9e3779b97f4a7c15U >> 32);
}

struct str home_encode(struct arena *arena, const struct home *home)
{
    struct buf out = {.arena = arena};
    add_big_endian(&out, hash_of(home->partition), HASH_LEN);
    add_big_endian(&out, home->index, 1);
    add_big_endian(&out, home->partition.len, 2);
    buf_add(&out, home->partition);
    add_big_endian(&out, home->shard, SHARD_LEN);
    buf_add(&out, home->sort);
    return buf_str(&out);
}

struct str home_stored_key(struct str encoded)
{
    return str_slice(encoded, 0, PARTITION_AT + two_bytes_at(encoded, LENGTH_AT) + SHARD_LEN);
}

struct home home_decode(struct str encoded)
{
    size_t sort_at = home_stored_key(encoded).len, shard_at = sort_at - SHARD_LEN;
    return (struct home){(unsigned char)encoded.data[INDEX_AT], str_slice(encoded, PARTITION_AT, shard_at),
                         two_bytes_at(encoded, shard_at), str_slice(encoded, sort_at, encoded.len)};
}

/* Two NULs end the sort key, and a 1 follows each NUL inside it. So a sort key still comes before every
 * longer one that starts with it, whatever their suffixes. A suffix has no NUL, so home_suffix() finds it
 * after the last one. */
struct str home_with_suffix(struct arena *arena, struct str encoded, struct str suffix)
{
    struct buf out = {.arena = arena};
    buf_add(&out, home_stored_key(encoded));
    for (size_t i = out.len; i < encoded.len; i++)
        buf_add(&out, encoded.data[i] ? str_slice(encoded, i, i + 1) : STR("\0\1"));
    buf_add(&out, STR("\0\0"));
    buf_add(&out, suffix);
    return buf_str(&out);
}

struct str home_suffix(struct str with_suffix)
{
    const char *end = memrchr(with_suffix.data, '\0', with_suffix.len);
    return str_slice(with_suffix, (size_t)(end - with_suffix.data) + 1, with_suffix.len);
}

/* Each stored key is shifted by a fraction of a row, taken from its hash. Without that, every key's first row
 * would have place 0, and the big keys would wait behind all the small ones. */
static uint64_t interleaved_place(struct str home, const struct standing *standing)
{
    double phase = hash_of(home_stored_key(home)) * 0x1p-32;
    double share =
        ((double)standing->units_before + phase * (double)standing->units) / (double)standing->lane_units;
    return (uint64_t)(share * 0x1p63);
}

struct str send_key(struct arena *arena, enum send_order order, struct str home, uint64_t row_number,
                    const struct standing *standing)
{
    if (order == ORDER_SORT_KEY)
        return home_decode(home).sort;
    struct buf out = {.arena = arena};
    add_big_endian(&out, order == ORDER_FILE ? row_number : interleaved_place(home, standing), 8);
    return buf_str(&out);
}
