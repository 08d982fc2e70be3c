#include "proxy/import/sender.h"

#include <signal.h>
#include <unistd.h>

#include "proxy/sys/log.h"
#include "proxy/sys/timer.h"
#include "shard/api/call.h"
#include "shard/import/write.h"

enum {
    FULL_BATCH_LEN = 1024 * 1024,
    MAX_LONG_ROWS_LEN = 24 * 1024 * 1024, /* in flight at once; packing a row takes thrice its length */
    FAILURES_TO_WARN = 5,
    TIMEOUTS_TO_GIVE_UP = 12, /* it stops once every request has failed for so many write_timeouts */
};

/* Has one request in flight at a time. When a batch is refused for a bad row, the slot keeps the rows and
 * halves `span` until that row is sent alone. After a request without a bad row, `span` doubles again. */
struct send_slot {
    struct sender *sender;
    struct arena *arena;
    struct scheduled_row *rows[BATCH_ROWS];
    size_t count, span; /* the request holds the first `span` rows */
    size_t long_len;    /* of the request, while it is out with a row longer than a full batch */
    bool busy;
};

struct sender {
    struct session *session;
    struct plan *plan;
    const struct send_options *options;
    struct schedule *schedule;
    struct send_slot *slots;
    size_t busy_slots;
    size_t long_len; /* the sum over the busy slots */
    bool plan_ended, stopped;
    struct error *error; /* why it stopped */
    unsigned failures;   /* in a row */
    uint64_t failing_since_ms;
    struct timer tick;
    struct event signals[2];
};

static void stop(struct sender *sender, const char *cause)
{
    if (!sender->stopped)
        error_format(sender->error, "%s", cause);
    sender->stopped = true;
}

static void settle(struct sender *sender, struct scheduled_row *row, enum row_state state, uint64_t now_ms)
{
    ledger_settle(sender->plan->ledger, &row->label, state);
    schedule_done(sender->schedule, row, now_ms);
}

static void requeue_throttled(struct sender *sender, struct scheduled_row *row, uint64_t now_ms)
{
    sender->plan->ledger->throttles++;
    schedule_throttled(sender->schedule, row, now_ms);
}

static void reject(struct sender *sender, struct scheduled_row *row, const char *reason, uint64_t now_ms)
{
    struct error error;
    ledger_reject(sender->plan->ledger, &row->label, row->item, reason);
    schedule_done(sender->schedule, row, now_ms);
    if (!ledger_flush_rejects(sender->plan->ledger, &error))
        stop(sender, error.message);
}

static void note_failure(struct sender *sender, enum write_outcome outcome, const char *cause,
                         uint64_t now_ms)
{
    if (sender->failures++ == 0)
        sender->failing_since_ms = now_ms;
    if (sender->failures == FAILURES_TO_WARN && outcome == WRITE_UNSURE) {
        progress_clear(&sender->plan->ledger->progress);
        log_warn("writes are failing, and are being sent again: %s", cause);
    }
    if (outcome == WRITE_REFUSED ||
        now_ms - sender->failing_since_ms >=
            (uint64_t)TIMEOUTS_TO_GIVE_UP * sender->session->config->write_timeout_ms)
        stop(sender, cause);
}

static void apply(struct send_slot *slot, enum write_outcome outcome, struct reply *reply,
                  const bool *unprocessed)
{
    struct sender *sender = slot->sender;
    uint64_t now_ms = clock_now_ms();
    bool failed = outcome == WRITE_UNSURE || outcome == WRITE_REFUSED;
    if (failed)
        note_failure(sender, outcome, reply_explain(slot->arena, reply), now_ms);
    else
        sender->failures = 0;
    for (size_t i = 0; i < slot->span; i++) {
        struct scheduled_row *row = slot->rows[i];
        if (failed)
            schedule_failed(sender->schedule, row, sender->failures, now_ms);
        else if (outcome == WRITE_THROTTLED || unprocessed[i])
            requeue_throttled(sender, row, now_ms);
        else if (outcome == WRITE_BAD_ROW)
            reject(sender, row, reply_explain(slot->arena, reply), now_ms);
        else
            settle(sender, row, outcome == WRITE_PRESENT ? ROW_SKIPPED : ROW_WRITTEN, now_ms);
    }
}

/* It may run inside router_submit(), so it sends nothing itself. */
static void on_answer(void *context, const struct reply *answer, struct str header_lines)
{
    (void)header_lines;
    struct send_slot *slot = context;
    struct reply reply = *answer;
    bool unprocessed[BATCH_ROWS] = {0};
    enum write_outcome outcome = write_outcome_of(slot->arena, &reply);
    slot->busy = false;
    slot->sender->busy_slots--;
    slot->sender->long_len -= slot->long_len;
    if (outcome == WRITE_BAD_ROW && slot->span > 1) {
        slot->span /= 2;
        return;
    }
    if (outcome == WRITE_ACCEPTED && !find_unprocessed(slot->arena, slot->sender->plan->rules.table, &reply,
                                                       slot->rows, slot->span, unprocessed))
        outcome = WRITE_UNSURE;
    apply(slot, outcome, &reply, unprocessed);
    slot->count -= slot->span;
    memmove(slot->rows, slot->rows + slot->span, slot->count * sizeof(struct scheduled_row *));
    slot->span *= outcome == WRITE_BAD_ROW ? 1 : 2;
}

static void refill(struct sender *sender, uint64_t now_ms)
{
    struct row_label label;
    struct str item;
    struct error error;
    while (!sender->plan_ended && schedule_has_room(sender->schedule)) {
        sender->plan_ended = !plan_next(sender->plan, &label, &item);
        if (!sender->plan_ended)
            schedule_add(sender->schedule, &label, item, now_ms);
        else if (!sorter_check(sender->plan->by_turn, &error))
            stop(sender, error.message);
    }
}

static void take_rows(struct send_slot *slot, uint64_t now_ms)
{
    size_t most = slot->sender->plan->if_absent ? 1 : BATCH_ROWS, len = 0;
    struct scheduled_row *row;
    while (slot->count < most && len < FULL_BATCH_LEN &&
           (row = schedule_take(slot->sender->schedule, now_ms))) {
        slot->rows[slot->count++] = row;
        len += row->item.len;
    }
    slot->span = slot->count;
}

/* Decides how many of the slot's rows the next request holds. False if it must wait.
 *
 * A long row, one over FULL_BATCH_LEN, is always the last in its slot. It is sent alone, so that no request
 * passes 16 MB, and only once it fits in MAX_LONG_ROWS_LEN beside the others in flight. */
static bool choose_span(struct send_slot *slot)
{
    size_t out = slot->sender->long_len;
    slot->span = slot->span < slot->count ? slot->span : slot->count;
    if (slot->span > 1 && slot->rows[slot->span - 1]->item.len > FULL_BATCH_LEN)
        slot->span--;
    size_t len = slot->rows[0]->item.len;
    slot->long_len = len > FULL_BATCH_LEN ? len : 0;
    return out + slot->long_len <= MAX_LONG_ROWS_LEN;
}

static void send_request(struct send_slot *slot)
{
    struct sender *sender = slot->sender;
    const struct table *table = sender->plan->rules.table;
    struct submission submission = {.arena = slot->arena, .answer = on_answer, .context = slot};
    if (!sender->session->config->redis.text) /* skip the cache: no proxy would hear its invalidations */
        submission.from = LAYER_CACHE;
    if (sender->plan->if_absent) {
        submission.target = STR(API_PREFIX "PutItem");
        submission.body = put_if_absent_request(slot->arena, table, slot->rows[0]);
    } else {
        submission.target = STR(API_PREFIX "BatchWriteItem");
        submission.body = batch_request(slot->arena, table, slot->rows, slot->span);
    }
    slot->busy = true;
    sender->busy_slots++;
    sender->long_len += slot->long_len;
    router_submit(sender->session->router, &submission);
}

/* Sends what may go. False once there is nothing left to wait for. */
static bool pump(struct sender *sender)
{
    uint64_t now_ms = clock_now_ms();
    refill(sender, now_ms);
    for (size_t i = 0; i < sender->options->concurrency && !sender->stopped; i++) {
        struct send_slot *slot = &sender->slots[i];
        if (slot->busy)
            continue;
        arena_reset(slot->arena);
        if (slot->count == 0)
            take_rows(slot, now_ms);
        if (slot->count && choose_span(slot))
            send_request(slot);
    }
    return sender->busy_slots ||
           !(sender->stopped || (sender->plan_ended && schedule_is_empty(sender->schedule)));
}

/* Only wakes the loop, so that pump() sends the rows that were paced until this tick. */
static void on_tick(void *context)
{
    struct sender *sender = context;
    uint64_t now_ms = clock_now_ms();
    timer_at(&sender->tick, now_ms - now_ms % SCHEDULE_TICK_MS + SCHEDULE_TICK_MS);
}

static void release_signals(struct sender *sender)
{
    for (size_t i = 0; i < COUNT_OF(sender->signals); i++)
        event_del(&sender->signals[i]);
}

/* A second signal ends the process at once, which the checkpoint allows for. */
static void on_signal(evutil_socket_t number, short what, void *context)
{
    (void)number;
    (void)what;
    stop(context, "interrupted");
    release_signals(context);
}

static void start(struct sender *sender, struct arena *arena)
{
    const struct send_options *options = sender->options;
    struct event_base *base = sender->session->base;
    uint64_t now_ms = clock_now_ms();
    sender->schedule = schedule_new(&(struct schedule_options){options->rate, sender->plan->memory / 2,
                                                               options->order != ORDER_INTERLEAVED,
                                                               now_ms ^ (uint64_t)getpid()},
                                    now_ms);
    sender->slots = ARENA_ARRAY(arena, struct send_slot, options->concurrency);
    for (size_t i = 0; i < options->concurrency; i++)
        sender->slots[i] = (struct send_slot){.sender = sender, .arena = arena_new()};
    for (size_t i = 0; i < COUNT_OF(sender->signals); i++) {
        evsignal_assign(&sender->signals[i], base, i == 0 ? SIGINT : SIGTERM, on_signal, sender);
        event_add(&sender->signals[i], NULL);
    }
    timer_init(&sender->tick, base, on_tick, sender);
    on_tick(sender);
}

static void finish(struct sender *sender)
{
    timer_stop(&sender->tick);
    release_signals(sender);
    for (struct send_slot *slot = sender->slots; slot != END_OF(sender->slots, sender->options->concurrency);
         slot++) {
        for (size_t i = 0; i < slot->count; i++)
            schedule_failed(sender->schedule, slot->rows[i], 0, clock_now_ms());
        arena_free(slot->arena);
    }
    schedule_free(sender->schedule);
}

bool send_plan(struct session *session, struct plan *plan, const struct send_options *options,
               struct error *error)
{
    struct arena *arena = arena_new();
    struct ledger *ledger = plan->ledger;
    struct sender sender = {.session = session, .plan = plan, .options = options, .error = error};
    uint64_t total = ledger_remaining(ledger);
    start(&sender, arena);
    ledger_begin_stage(ledger, "writing", total);
    while (pump(&sender)) {
        event_base_loop(session->base, EVLOOP_ONCE);
        ledger_show(ledger, total - ledger_remaining(ledger));
    }
    progress_clear(&ledger->progress);
    finish(&sender);
    arena_free(arena);
    return !sender.stopped;
}
