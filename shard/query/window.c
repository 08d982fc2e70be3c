#include "shard/query/window.h"

void window_open(struct window *window, struct merge_shared *shared, const struct group *groups,
                 size_t group_count)
{
    size_t count = 0;
    for (size_t i = 0; i < group_count; i++)
        count += group_size(&groups[i]);
    *window = (struct window){
        .readers = ARENA_ARRAY(shared->arena, struct shard_reader, count),
        .live = {shard_reader_precedes, .nodes = ARENA_ARRAY(shared->arena, struct heap_node *, count)}};
    for (size_t i = 0; i < group_count; i++) {
        for (size_t k = 0; k < group_size(&groups[i]); k++)
            shard_reader_open(&window->readers[window->count++], shared, &groups[i], groups[i].legs[k]);
    }
    window_order(window);
}

void window_order(struct window *window)
{
    window->live.count = 0;
    for (size_t i = 0; i < window->count; i++) {
        if (shard_reader_is_live(&window->readers[i]))
            window->live.nodes[window->live.count++] = &window->readers[i].node;
    }
    heap_build(&window->live);
}

const struct shard_reader *window_readers_of(const struct window *window, const struct group *group)
{
    for (size_t i = 0; i < window->count; i++) {
        if (window->readers[i].group == group)
            return &window->readers[i];
    }
    return NULL;
}

void window_drop(struct window *window)
{
    heap_remove(&window_first(window)->node);
}

void window_take(struct window *window)
{
    struct shard_reader *reader = window_first(window);
    reader->next++;
    if (shard_reader_is_live(reader))
        heap_put(&window->live, &reader->node);
    else
        window_drop(window);
}
