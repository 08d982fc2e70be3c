/* Memory with one lifetime: all that an arena hands out is freed with it.
 * Running out of memory aborts, so every size that a client chooses is limited before it gets here. */
#ifndef BASE_ARENA_H
#define BASE_ARENA_H

#include "base/str.h"

struct arena;

struct arena *arena_new(void);
void arena_free(struct arena *arena); /* NULL is allowed */

/* An arena that is freed with its parent and never by itself, for memory that is reset sooner or is filled by
 * another thread. Only one thread at a time may use an arena. */
struct arena *arena_child(struct arena *parent);

/* Frees all that was handed out, and keeps the arena. */
void arena_reset(struct arena *arena);

/* Runs `cleanup` just before the arena's memory is freed, the latest first. */
void arena_defer(struct arena *arena, void (*cleanup)(void *context), void *context);

/* The bytes that the arena holds now, with its children. */
size_t arena_size(const struct arena *arena);

/* The same, over all arenas. */
size_t arena_total(void);

/* A reserve adds bytes to that total ahead of the work that will allocate them. Each reserve must be either
 * dropped or used. When it is used, what `work` allocates on the calling thread comes out of the reserve, and
 * the rest is dropped afterwards. */
void arena_add_reserve(size_t bytes);
void arena_drop_reserve(size_t bytes);
void arena_use_reserve(size_t bytes, void (*work)(void *context), void *context);

void *arena_alloc(struct arena *arena, size_t size); /* not cleared */
void *arena_zalloc(struct arena *arena, size_t size);

/* Like realloc, towards larger sizes only. `old_size` is the size that `old` was last asked for with. */
void *arena_grow(struct arena *arena, void *old, size_t old_size, size_t new_size);

/* Gives an allocation back early. Only a large one is freed at once; a small one stays until the arena
 * goes. */
void arena_release(struct arena *arena, void *memory, size_t size);

/* Hands an allocation to another arena, and gives its address there. A large one is not copied. */
void *arena_move(struct arena *to, struct arena *from, void *memory, size_t size);

/* Takes a large allocation out of the arena, and gives the block that holds it, for free().
 * NULL if it is not one of this arena's. */
void *arena_take(struct arena *arena, const void *memory, size_t size);

/* Both results are followed by a NUL that `len` does not count. The copy of an absent string is absent. */
struct str arena_copy(struct arena *arena, struct str s);
struct str arena_printf(struct arena *arena, const char *format, ...) __attribute__((format(printf, 2, 3)));

#define ARENA_NEW(arena, type) ((type *)arena_zalloc(arena, sizeof(type)))
#define ARENA_ARRAY(arena, type, count) ((type *)arena_zalloc(arena, sizeof(type) * (count)))

/* Adds a cleared element to `array`, which only this macro has ever sized, and gives its address.
 * The capacity follows from the count, so none is stored. Earlier elements may move. */
#define ARENA_PUSH(arena, array, count) \
    ((array) = arena_make_room(arena, array, count, sizeof *(array)), &(array)[(count)++])
void *arena_grow_array(struct arena *arena, void *array, size_t count, size_t element_size);

static inline void *arena_make_room(struct arena *arena, void *array, size_t count, size_t element_size)
{
    if ((count & (count - 1)) == 0)
        array = arena_grow_array(arena, array, count, element_size);
    memset((char *)array + count * element_size, 0, element_size);
    return array;
}

/* The C library's three, for what outlives any arena. They abort rather than give NULL, and the caller
 * frees. */
void *must_malloc(size_t size);
void *must_calloc(size_t count, size_t size);
void *must_realloc(void *old, size_t size);

#endif
