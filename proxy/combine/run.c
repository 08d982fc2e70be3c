/* One try of one group. Its writes are tried again only after a reply that says that nothing was done. */
#include <sys/param.h>

#include "proxy/combine/lane.h"
#include "proxy/sys/budget.h"
#include "shard/combine/replay.h"

enum {
    SLICE_BYTES = 1024 * 1024, /* of replaying, before other requests get a turn */
    ROOM_POLL_MS = 10,
};

/* It is in its group's arena, and so are its child requests. */
struct group_run {
    struct item_lane *lane;
    struct write_group group; /* a write that has been answered is NULL */
    struct turn_result result;
    struct cancel_token token;
    struct reply reply; /* the group's */
    struct json body;   /* of `reply`, if that is a success and there was room to parse it */
    struct replay *replay;
    enum write_verdict *verdicts; /* NULL if the group has succeeded */
    size_t replayed;              /* of its writes */
    uint64_t held_ms;             /* by the router, before the group was sent */
    uint64_t waits_until_ms;      /* for room for a reply */
    struct timer timer;
};

static struct lane_caller *caller_at(const struct group_run *run, size_t position)
{
    return (struct lane_caller *)run->group.writes[position];
}

static void end(struct group_run *run)
{
    lane_end_run(run->lane, &run->group, run->result);
    arena_free(run->group.arena);
}

/* `reply` is in the caller's arena. */
static void answer_one(struct group_run *run, size_t position, struct reply reply)
{
    struct lane_caller *caller = caller_at(run, position);
    run->group.writes[position] = NULL;
    reply.request_id = arena_copy(caller->write.call->arena, run->reply.request_id);
    caller_answer(caller, &reply);
}

static void answer_all(struct group_run *run, const struct reply *reply)
{
    for (size_t i = 0; i < run->group.count; i++)
        answer_one(run, i, reply_copy(run->group.writes[i]->call->arena, reply));
    end(run);
}

static void retry_later(struct group_run *run, const struct reply *setback)
{
    for (size_t i = 0; i < run->group.count; i++) {
        struct lane_caller *caller = caller_at(run, i);
        if (!caller->setback.status)
            caller->setback = reply_copy(caller->write.call->arena, setback);
    }
    run->result.was_throttled = true;
    end(run);
}

/* Replaying */

/* A lack of room fails only the write whose reply needs it. */
static void share_success(struct group_run *run, size_t position, bool has_room)
{
    const struct item_write *write = run->group.writes[position];
    if (has_room && (json_exists(run->body) || write->returns == RETURN_NONE)) {
        answer_one(run, position, replay_success(run->replay, write, run->body));
        return;
    }
    replay_step(run->replay, write, NULL);
    answer_one(run, position,
               reply_fault(write->call->arena, FAULT_INTERNAL,
                           "tepid: the write was made, but " REPLY_DOES_NOT_FIT));
}

static void judge(struct group_run *run, size_t position)
{
    const struct item_write *write = run->group.writes[position];
    bool condition_failed = reply_is(run->group.arena, &run->reply, "ConditionalCheckFailedException");
    run->verdicts[position] = replay_judge(run->replay, write, condition_failed);
    if (run->verdicts[position] == WRITE_IS_REFUSED)
        answer_one(run, position, replay_refusal(run->replay, write, &run->reply));
}

/* Whether the budget has room for the next write's reply. A thousand callers may each want a large item, and
 * be slow to read it. */
static bool has_room_for_next(const struct group_run *run)
{
    const struct item_write *write = run->group.writes[run->replayed];
    return budget_allows_output(0, replay_reply_len(run->replay, write, !run->verdicts));
}

static void send_each_alone(struct group_run *run)
{
    for (size_t i = 0; i < run->group.count; i++) {
        if (run->group.writes[i])
            run->group.writes[i]->is_combinable = false;
    }
    end(run);
}

static void replay_slice(void *context)
{
    struct group_run *run = context;
    run->replay->work = 0;
    for (; run->replayed < run->group.count; run->replayed++) {
        bool has_room = has_room_for_next(run);
        bool waits_for_room = !has_room && clock_now_ms() < run->waits_until_ms;
        if (waits_for_room || run->replay->work > SLICE_BYTES) {
            timer_after(&run->timer, waits_for_room ? ROOM_POLL_MS : 0);
            return;
        }
        if (!run->verdicts) {
            share_success(run, run->replayed, has_room);
        } else if (has_room) {
            judge(run, run->replayed);
        } else {
            send_each_alone(run);
            return;
        }
    }
    if (run->verdicts)
        cohorts_assign(run->group.writes, run->verdicts, run->group.count, &run->lane->last_cohort);
    end(run);
}

static void begin_replay(struct group_run *run, struct replay *replay)
{
    bool has_succeeded = run->reply.status == 200;
    run->replay = replay;
    run->verdicts =
        has_succeeded ? NULL : ARENA_ARRAY(run->group.arena, enum write_verdict, run->group.count);
    run->waits_until_ms = caller_at(run, run->group.count - 1)->deadline_ms;
    timer_init(&run->timer, run->lane->base, replay_slice, run);
    replay_slice(run);
}

/* Replies */

/* Indexes all of the body, unlike reply_json(). Absent if there is no room for the index. */
static struct json parse_body(const struct group_run *run, const struct reply *reply)
{
    struct arena *arena = run->group.arena;
    return budget_allows_parsing(arena_size(arena), reply->body)
               ? json_parse(arena, reply->body, &(struct error){0})
               : JSON_NONE;
}

static void submit(struct group_run *run, enum operation operation, struct str body, router_answer *answer)
{
    struct arena *arena = run->group.arena;
    bool is_write = operation != OP_GET_ITEM;
    router_submit(run->lane->router,
                  &(struct submission){arena, arena_printf(arena, API_PREFIX "%s", operation_name(operation)),
                                       body, STR_NONE, answer, run, is_write ? &run->token : NULL,
                                       is_write ? LAYER_COMBINING : LAYER_CACHE, &run->held_ms});
}

static bool was_withdrawn(struct group_run *run, struct reply *reply)
{
    return run->token.cancelled && reply->status == 503 &&
           str_is(reply_message(run->group.arena, reply), CLIENT_HAS_LEFT);
}

static void after_reading(void *context, const struct reply *borrowed, struct str header_lines)
{
    struct group_run *run = context;
    struct reply reply = *borrowed;
    struct json body = reply.status == 200 ? parse_body(run, &reply) : JSON_NONE;
    (void)header_lines;
    if (json_exists(body))
        begin_replay(run, replay_new(&run->group, json_get(body, "Item")));
    else if (reply_is_throttle(run->group.arena, &reply))
        retry_later(run, &reply);
    else
        send_each_alone(run);
}

/* Finds out which writes made the group fail, by replaying them on the item. A failed condition's reply has
 * the item, unless there is none or the endpoint leaves it out; it is then read. */
static void find_failing_writes(struct group_run *run)
{
    struct json item = json_get(parse_body(run, &run->reply), "Item");
    if (json_exists(item))
        begin_replay(run, replay_new(&run->group, item));
    else
        submit(run, OP_GET_ITEM, group_item_request(&run->group), after_reading);
}

static void take_success(struct group_run *run)
{
    run->body = parse_body(run, &run->reply);
    begin_replay(run, replay_of_success(&run->group, run->body));
}

/* A reshard's pause can hold a group for longer than write_timeout. Its writes must still have time for
 * another try, so their deadlines move by as long as it was held, up to `latest_ms`. */
static void put_deadlines_off(struct group_run *run)
{
    for (size_t i = 0; i < run->group.count; i++) {
        struct lane_caller *caller = caller_at(run, i);
        caller->deadline_ms = MIN(caller->deadline_ms + run->held_ms, caller->latest_ms);
    }
}

static void after_writing(void *context, const struct reply *borrowed, struct str header_lines)
{
    struct group_run *run = context;
    struct arena *arena = run->group.arena;
    struct reply *reply = &run->reply;
    bool is_shared = run->group.count > 1;
    (void)header_lines;
    *reply = *borrowed;
    put_deadlines_off(run);
    if (reply_is_throttle(arena, reply) || reply_is(arena, reply, "TransactionConflictException"))
        retry_later(run, reply);
    else if (was_withdrawn(run, reply))
        end(run);
    else if (is_shared && reply->status == 200)
        take_success(run);
    else if (is_shared && reply->status == 400)
        find_failing_writes(run);
    else
        answer_all(run, reply);
}

struct group_run *group_run_new(struct item_lane *lane, const struct write_group *group)
{
    struct group_run *run = ARENA_NEW(group->arena, struct group_run);
    *run = (struct group_run){lane, *group, .result.number = lane->turns.number};
    for (size_t i = 0; i < group->count; i++)
        caller_at(run, i)->run = run;
    return run;
}

void group_run_start(struct group_run *run)
{
    submit(run, run->group.writes[0]->call->operation, group_request(&run->group), after_writing);
}

void group_run_withdraw(struct group_run *run)
{
    cancel_token_cancel(&run->token);
}
