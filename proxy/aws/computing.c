#include "proxy/aws/computing.h"

#include "proxy/sys/budget.h"

enum {
    ROOM_POLL_MS = 5,
    LONG_COST = 20 * 1000 * 1000, /* in nanoseconds; above it, work goes to the thread for long tasks */
    OTHER_USES_FRACTION = 8,      /* of the limit, assumed to be in use by everything else */
};

/* Jobs that hold much memory while they wait for more could deadlock until all time out. So they form a
 * queue, and a job gives up if its memory and that of the jobs ahead leave no room for the first. */
static TAILQ_HEAD(, computing) holders = TAILQ_HEAD_INITIALIZER(holders);

static void join_holders(struct computing *computing, size_t held)
{
    if (computing->held || held < LARGE_HOLDING)
        return;
    computing->held = held;
    if (computing->job->has_written) /* it cannot be tried again */
        TAILQ_INSERT_HEAD(&holders, computing, entry);
    else
        TAILQ_INSERT_TAIL(&holders, computing, entry);
}

static void leave_holders(struct computing *computing)
{
    if (computing->held)
        TAILQ_REMOVE(&holders, computing, entry);
    computing->held = 0;
}

static bool is_in_the_way(const struct computing *computing)
{
    const struct computing *first = TAILQ_FIRST(&holders);
    if (!computing->held || computing == first || computing->job->has_written)
        return false;
    size_t needed = first->work->computation.memory + computing->held + budget_limit() / OTHER_USES_FRACTION;
    for (const struct computing *ahead = first; ahead != computing; ahead = TAILQ_NEXT(ahead, entry))
        needed += ahead->held;
    return !budget_could_allow(needed);
}

static bool may_wait(struct computing *computing, size_t held)
{
    join_holders(computing, held);
    return budget_could_allow(held + computing->work->computation.memory) && !is_in_the_way(computing) &&
           clock_now_ms() + ROOM_POLL_MS < computing->job->deadline_ms;
}

/* A job whose write has landed must finish, so it cannot give up to make room. If such jobs filled the
 * budget, they would all wait for each other. So one of them at a time may overdraw it, until that job ends
 * and frees what it holds. */
static const struct job *overdrawn;

static bool takes_overdraft(const struct computing *computing)
{
    if (!computing->job->has_written || (overdrawn && overdrawn != computing->job) ||
        !budget_allows_finishing(computing->work->computation.memory))
        return false;
    overdrawn = computing->job;
    return true;
}

void computing_end_job(const struct job *job)
{
    if (overdrawn == job)
        overdrawn = NULL;
}

static void work(void *context)
{
    const struct computing *computing = context;
    arena_use_reserve(computing->work->computation.memory, offered_work_do, computing->work);
}

static void after_work(void *context)
{
    const struct computing *computing = context;
    computing->done(computing->context, true);
}

/* The memory is reserved up front, so that others do not take it while the work waits for a thread. */
static void try_to_begin(void *context)
{
    struct computing *computing = context;
    const struct computation *wanted = &computing->work->computation;
    size_t held = arena_size(computing->job->arena);
    bool has_room = wanted->memory == 0 || budget_allows(held, wanted->memory) || takes_overdraft(computing);
    if (!has_room && may_wait(computing, held)) {
        timer_after(&computing->wait, ROOM_POLL_MS);
        return;
    }
    leave_holders(computing);
    if (has_room && wanted->work) {
        arena_add_reserve(wanted->memory);
        computing->task =
            (struct worker_task){work, after_work, computing, .is_long = wanted->cost > LONG_COST};
        computing->is_submitted = true;
        worker_submit(computing->base, &computing->task);
    } else {
        computing->done(computing->context, has_room);
    }
}

void computing_start(struct computing *computing, struct event_base *base)
{
    computing->base = base;
    computing->is_submitted = false;
    computing->held = 0;
    timer_init(&computing->wait, base, try_to_begin, computing);
    timer_after(&computing->wait, 0);
}

bool computing_withdraw(struct computing *computing)
{
    timer_stop(&computing->wait);
    leave_holders(computing);
    if (computing->is_submitted && !worker_withdraw(&computing->task))
        return false;
    if (computing->is_submitted)
        arena_drop_reserve(computing->work->computation.memory);
    return true;
}
