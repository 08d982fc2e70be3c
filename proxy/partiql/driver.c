#include "proxy/partiql/driver.h"

#include <sys/queue.h>

#include "proxy/sys/budget.h"
#include "proxy/sys/timer.h"
#include "shard/partiql/translate.h"

enum {
    MAX_CHILDREN = 25, /* a whole batch at once; one at a time while memory is tight */
    BODY_COPIES = 4,
    /* A reply up to this size is handed to the job at once, since a whole batch of them fits in a slice. */
    SMALL_REPLY = REPLY_SLICE_LEN / MAX_CHILDREN,
};

/* The driver and its children are in the call's arena. */
struct partiql_driver {
    struct router *router;
    struct event_base *base;
    struct job job;
    LIST_HEAD(, partiql_child) children;
    size_t child_count;
    /* Children whose larger replies the job has yet to get. A whole batch may be answered in one turn of the
     * loop, so they are handed over a slice at a time. */
    STAILQ_HEAD(, partiql_child) answered;
    struct timer next_slice;
    bool is_advancing; /* a child may be answered while it is submitted or cancelled */
    enum source source;
    struct cancel_token *token;
    caching_answered *answer;
    void *context;
};

struct partiql_child {
    LIST_ENTRY(partiql_child) link;
    struct partiql_driver *driver;
    const struct fetch *fetch;
    struct arena *arena; /* its own, so that only its reply outlives it; NULL for a pause */
    struct cancel_token token;
    struct timer timer;
    STAILQ_ENTRY(partiql_child) answered_link;
    struct reply *reply;
};

static void advance(void *context);

static void end_child(struct partiql_child *child, struct reply *reply)
{
    struct partiql_driver *driver = child->driver;
    LIST_REMOVE(child, link);
    driver->child_count--;
    driver->job.now_ms = clock_now_ms();
    if (!driver->job.finished)
        child->fetch->then(child->fetch->context, reply);
}

static void resume(struct partiql_child *child, struct reply *reply)
{
    end_child(child, reply);
    advance(child->driver);
}

static void hand_over_slice(void *context)
{
    struct partiql_driver *driver = context;
    for (size_t covered = 0; covered < REPLY_SLICE_LEN && !STAILQ_EMPTY(&driver->answered);) {
        struct partiql_child *child = STAILQ_FIRST(&driver->answered);
        STAILQ_REMOVE_HEAD(&driver->answered, answered_link);
        covered += child->reply->body.len;
        end_child(child, child->reply);
    }
    if (!STAILQ_EMPTY(&driver->answered))
        timer_yield(&driver->next_slice);
    advance(driver);
}

static void hand_over_later(struct partiql_child *child, struct reply *reply)
{
    struct partiql_driver *driver = child->driver;
    child->reply = reply;
    if (STAILQ_EMPTY(&driver->answered))
        timer_yield(&driver->next_slice);
    STAILQ_INSERT_TAIL(&driver->answered, child, answered_link);
}

static void after_pause(void *child)
{
    resume(child, NULL);
}

static struct reply *unavailable(struct arena *arena, const char *cause)
{
    struct reply *reply = ARENA_NEW(arena, struct reply);
    *reply = reply_fault(arena, FAULT_UNAVAILABLE, cause);
    return reply;
}

/* Copies a child's reply into the job's arena. A read's is refused if the budget has no room. A write's is
 * always kept, since the write has been made. */
static struct reply *keep_reply(struct arena *arena, const struct fetch *fetch, const struct reply *borrowed)
{
    if (fetch->retry != RETRY_NEVER && !budget_allows_rewriting(arena_size(arena), borrowed->body))
        return unavailable(arena, "tepid: " REPLY_DOES_NOT_FIT);
    struct reply *reply = ARENA_NEW(arena, struct reply);
    *reply = reply_copy(arena, borrowed);
    reply->capacity = reply->body.data ? reply->body.len + 1 : 0;
    return reply;
}

/* The statement reports the slowest source among its children. Their headers tell only a hit from a miss, so
 * any hit counts as one in memory. */
static void note_source(struct partiql_driver *driver, struct str header_lines)
{
    enum source source = !header_lines.len                                     ? SOURCE_UNCACHED
                         : str_equal(header_lines, source_header(SOURCE_MISS)) ? SOURCE_MISS
                                                                               : SOURCE_MEMORY;
    if (source > driver->source)
        driver->source = source;
}

static void after_child(void *context, const struct reply *borrowed, struct str header_lines)
{
    struct partiql_child *child = context;
    struct job *job = &child->driver->job;
    struct reply *reply = job->finished ? NULL : keep_reply(job->arena, child->fetch, borrowed);
    note_source(child->driver, header_lines);
    arena_free(child->arena);
    if (reply && reply->body.len > SMALL_REPLY)
        hand_over_later(child, reply);
    else
        resume(child, reply);
}

static void start_child(struct partiql_driver *driver, const struct fetch *fetch)
{
    struct arena *arena = driver->job.arena;
    struct partiql_child *child = ARENA_NEW(arena, struct partiql_child);
    *child = (struct partiql_child){.driver = driver, .fetch = fetch};
    LIST_INSERT_HEAD(&driver->children, child, link);
    driver->child_count++;
    if (!fetch->operation) {
        timer_init(&child->timer, driver->base, after_pause, child);
        timer_yield(&child->timer); /* these jobs pause only between slices */
    } else if (clock_now_ms() >= driver->job.deadline_ms) {
        resume(child, unavailable(arena, "tepid: the time ran out before the statement could be sent"));
    } else {
        child->arena = arena_new();
        router_submit(driver->router,
                      &(struct submission){
                          child->arena, arena_printf(arena, API_PREFIX "%s", fetch->operation), fetch->body,
                          STR_NONE, after_child, child, &child->token, .from = LAYER_PARTIQL});
    }
}

/* Cancelling one child may end others, so the search starts over each time. */
static void cancel_children(struct partiql_driver *driver)
{
    for (struct partiql_child *child = LIST_FIRST(&driver->children); child;) {
        bool was_cancelled = child->token.cancelled;
        cancel_token_cancel(&child->token);
        child = was_cancelled ? LIST_NEXT(child, link) : LIST_FIRST(&driver->children);
    }
}

static bool has_room(const struct partiql_driver *driver)
{
    return driver->child_count < (budget_is_tight() ? 1 : MAX_CHILDREN);
}

/* It may free the driver, so it is its caller's last step. */
static void advance(void *context)
{
    struct partiql_driver *driver = context;
    struct job *job = &driver->job;
    if (driver->is_advancing)
        return;
    driver->is_advancing = true;
    if (driver->token && driver->token->cancelled && !job->finished)
        job_finish(job, reply_fault(job->arena, FAULT_UNAVAILABLE, CLIENT_HAS_LEFT));
    while (job->first && has_room(driver))
        start_child(driver, job_take(job));
    if (job->finished)
        cancel_children(driver);
    driver->is_advancing = false;
    if (!job->finished || driver->child_count)
        return;
    if (driver->token)
        cancel_token_watch(driver->token, NULL, NULL);
    driver->answer(driver->context, &job->reply, job->calls ? driver->source : SOURCE_UNCACHED);
}

/* Allows for BODY_COPIES of the parameters, which are copied into a literal, a child's request and its
 * rewrite; and for the tree that the text becomes. */
static void start_if_it_fits(const struct call *call, struct job *job)
{
    size_t held = arena_size(call->arena);
    size_t more = BODY_COPIES * (call->body.len + json_held(call->request)) + partiql_tree_size(call);
    if (budget_allows(held, more))
        partiql_start(call, job);
    else if (budget_could_allow(held + more))
        job_finish(job, *unavailable(call->arena, "tepid: the statements do not fit in max_buffered now"));
    else
        job_finish(job, reply_fault(call->arena, FAULT_VALIDATION,
                                    "tepid: the statements are too large to translate within max_buffered; "
                                    "send fewer at a time, or raise it"));
}

bool partiql_answer(struct router *router, struct event_base *base, const struct call *call,
                    unsigned timeout_ms, struct cancel_token *token, caching_answered *answer, void *context)
{
    if (!partiql_must_translate(call))
        return false;
    uint64_t now_ms = clock_now_ms();
    struct partiql_driver *driver = ARENA_NEW(call->arena, struct partiql_driver);
    *driver =
        (struct partiql_driver){router,
                                base,
                                {.arena = call->arena, .now_ms = now_ms, .deadline_ms = now_ms + timeout_ms},
                                .source = SOURCE_MEMORY,
                                .token = token,
                                .answer = answer,
                                .context = context};
    STAILQ_INIT(&driver->answered);
    timer_init(&driver->next_slice, base, hand_over_slice, driver);
    start_if_it_fits(call, &driver->job);
    if (token)
        cancel_token_watch(token, advance, driver);
    advance(driver);
    return true;
}
