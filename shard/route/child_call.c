#include "shard/route/child_call.h"

#include "shard/child_job.h"

enum {
    LARGE_BODY = 256 * 1024, /* the index of a smaller one takes at most 2 MB */
    COST_PER_BYTE = 4,       /* in nanoseconds, to go through a body of small values */
};

struct child_call {
    struct call call;
    struct call *parent;
    enum operation operation;
    struct str body;
    struct json index; /* of the body; absent if call_parse_indexed() is to make it */
    size_t index_size;
    struct arena *index_arena; /* for a worker to fill */
    layer_entry *below;
    job_continuation *then;
    void *context;
};

static void after_child(void *context, struct reply *reply)
{
    struct child_call *child = context;
    child->parent->held = child->call.held;
    /* A child batch has its parent's keys, or a leading part of them, so their positions are the same. */
    for (size_t i = 0; i < child->call.access_count; i++) {
        if (child->call.accesses[i].is_withheld)
            call_withhold(child->parent, i);
    }
    child->parent->used_leftovers |= child->call.used_leftovers;
    child->parent->strays.count += child->call.strays.count;
    if (!child->parent->strays.first)
        child->parent->strays.first = child->call.strays.first;
    if (child->index_arena) /* the parent may need that room for the reply */
        arena_reset(child->index_arena);
    if (child->call.held)
        job_finish(&child->parent->job, *reply);
    else
        child->then(child->context, reply);
}

/* False, and the call is refused, if the parent lacks one of its tables. That happens where a name is not
 * valid UTF-8, since it then changes as it is written. */
static bool inherit_tables(struct call *call, const struct call *parent)
{
    for (size_t i = 0; i < call->use_count; i++) {
        size_t use = 0;
        while (use < parent->use_count && !str_equal(parent->uses[use].given, call->uses[i].given))
            use++;
        if (use == parent->use_count) {
            job_finish(&call->job, reply_fault(call->arena, FAULT_VALIDATION,
                                               "tepid: a table's name is not valid UTF-8"));
            return false;
        }
        call->uses[i] = parent->uses[use];
    }
    return true;
}

static void start(void *context, struct reply *failure)
{
    struct child_call *child = context;
    struct call *call = &child->call, *parent = child->parent;
    if (failure) {
        child->then(child->context, failure);
        return;
    }
    struct str target = arena_printf(parent->arena, API_PREFIX "%s", operation_name(child->operation));
    if (call_parse_indexed(call, parent->arena, target, child->body, child->index, NULL) &&
        inherit_tables(call, parent)) {
        call->leftovers = parent->leftovers;
        child->below(call, parent->job.now_ms);
    }
    job_run_child(&parent->job, &call->job, after_child, child);
}

static void index_body(void *context)
{
    struct child_call *child = context;
    child->index = json_parse(child->index_arena, child->body, &(struct error){0});
}

static void measure_index(void *context)
{
    struct child_call *child = context;
    child->index_size = json_index_size(child->body);
}

static void after_measuring(void *context, struct reply *unused)
{
    struct child_call *child = context;
    (void)unused; /* it asked for no memory, so it cannot fail */
    child->index_arena = arena_child(child->parent->arena);
    job_compute(&child->parent->job,
                (struct computation){index_body, COST_PER_BYTE * child->body.len, child->index_size}, start,
                child);
}

/* An index can be many times the size of its body, and the parent still holds its own. So a body that is the
 * parent's shares that one, and any other large body is indexed off the loop, once there is room. */
void call_child(struct call *parent, enum operation operation, struct str body, layer_entry *below,
                job_continuation *then, void *context)
{
    struct child_call *child = ARENA_NEW(parent->arena, struct child_call);
    *child = (struct child_call){.parent = parent, operation, body, .below = below, then, context};
    if (body.data == parent->body.data && body.len == parent->body.len)
        child->index = parent->request;
    if (json_exists(child->index) || body.len <= LARGE_BODY)
        start(child, NULL);
    else
        job_compute(&parent->job, (struct computation){measure_index, COST_PER_BYTE * body.len, 0},
                    after_measuring, child);
}
