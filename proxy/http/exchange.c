#include "proxy/http/pool.h"

#include "proxy/sys/budget.h"

#include <sys/param.h>

enum {
    TYPICAL_HEAD = 2048,
    BODY_PIECE = 256 * 1024,     /* a link copies what it cannot send at once, so it gets no more at a time */
    LARGE_RESPONSE = 400 * 1024, /* what is assumed where the length is not known */
    PAUSED_HOLDING = 96 * 1024,  /* the first piece of a response, with its arenas */
    ROOM_POLL_MS = 5,            /* nothing tells when the budget has room again */
    MAX_PAUSE_MS = 30000,        /* past its call's deadline */
};

/* How an exchange ends */

void exchange_fail(struct pooled *connection, const char *cause)
{
    struct http_call *call = connection->call;
    if (!call) {
        pool_retire(connection);
        return;
    }
    struct error failure;
    error_format(&failure, "no reply from %s: %s", connection->client->host.data, cause);
    bool sent = link_sent(connection->link) != connection->sent_before;
    http_message_drop_body(&connection->response);
    pool_retire(connection);
    call_finish(call, (struct http_outcome){sent ? HTTP_LOST : HTTP_NOT_SENT, NULL, failure.message});
}

static bool is_over_limit(const struct pooled *connection)
{
    return connection->call->max_response && connection->response.refusal == 413;
}

static void drop_response(struct pooled *connection)
{
    struct http_call *call = connection->call;
    struct http_outcome outcome = {HTTP_TOO_LARGE, NULL, REPLY_DOES_NOT_FIT};
    if (is_over_limit(connection))
        outcome = (struct http_outcome){HTTP_OVER_LIMIT, NULL, "the reply is larger than expected"};
    http_message_drop_body(&connection->response);
    pool_retire(connection);
    call_finish(call, outcome);
}

/* The connection stays busy while `done` runs, so that no new call overwrites the response's head. */
static void deliver(struct pooled *connection, bool reusable)
{
    struct http_call *call = connection->call;
    bool is_sending = connection->unsent_body.len || link_unsent(connection->link);
    connection->call = NULL;
    exchange_leave_admission(connection);
    if (call)
        call_finish(call, (struct http_outcome){HTTP_ANSWERED, &connection->response, NULL});
    if (is_sending)
        pool_retire(connection);
    else
        pool_take_back(connection, reusable && connection->response.keep_alive);
}

/* Large responses */

void exchange_leave_admission(struct pooled *connection)
{
    struct http_client *client = connection->client;
    if (connection->body == BODY_PAUSED) {
        TAILQ_REMOVE(&client->paused, connection, paused_entry);
        client->paused_count--;
        link_resume(connection->link);
    } else if (connection->body == BODY_ADMITTED) {
        client->admitted_count--;
        if (client->paused_count)
            timer_after(&client->room_poll, 0);
    }
    connection->body = BODY_SMALL;
}

static void admit_body(struct pooled *connection)
{
    exchange_leave_admission(connection);
    connection->body = BODY_ADMITTED;
    connection->client->admitted_count++;
    buf_reserve(&connection->response.body, http_message_rest(&connection->response));
}

/* Whether there is room for a response that cannot be dropped, and for a copy of it. One response at a time
 * may overdraw the budget, since the requests that wait for these responses may be what fills it. */
static bool has_room_for_body(const struct pooled *connection)
{
    const struct http_client *client = connection->client;
    size_t rest = http_message_rest(&connection->response);
    size_t len = rest ? connection->response.body.len + rest : LARGE_RESPONSE;
    return budget_allows(arena_size(connection->call->arena), 2 * len) ||
           (client->admitted_count == 0 &&
            budget_allows_overdraft((size_t)client->paused_count * PAUSED_HOLDING, len));
}

void exchange_resume_paused(void *context)
{
    struct http_client *client = context;
    while (client->paused_count && has_room_for_body(TAILQ_FIRST(&client->paused)))
        admit_body(TAILQ_FIRST(&client->paused));
    if (client->paused_count)
        timer_after(&client->room_poll, ROOM_POLL_MS);
}

/* Leaves the response in its socket until there is room. The call may outlast its deadline for this: the
 * server has carried it out, so a late response is better than none. */
static void pause_body(struct pooled *connection)
{
    struct http_client *client = connection->client;
    connection->body = BODY_PAUSED;
    TAILQ_INSERT_TAIL(&client->paused, connection, paused_entry);
    client->paused_count++;
    link_pause(connection->link, STR(""));
    timer_at(&connection->call->timer, connection->call->deadline_ms + MAX_PAUSE_MS);
    timer_after(&client->room_poll, 0);
    pool_leave_queue(connection);
    client_dispatch(client);
}

/* Decides what becomes of a response as soon as it proves large. */
static void handle_large_body(struct pooled *connection)
{
    const struct http_call *call = connection->call;
    size_t rest = http_message_rest(&connection->response);
    if (connection->body != BODY_SMALL || connection->response.body.len + rest <= HTTP_SMALL_BODY)
        return;
    bool is_reserved = connection->response.body.capacity >= connection->response.body.len + rest;
    if (call->expendable && (is_reserved || budget_allows(arena_size(call->arena), rest)))
        buf_reserve(&connection->response.body, rest);
    else if (call->expendable)
        drop_response(connection);
    else if (connection->client->paused_count == 0 && has_room_for_body(connection))
        admit_body(connection);
    else
        pause_body(connection);
}

/* Receiving and sending */

static void on_received(void *context, struct str bytes)
{
    struct pooled *connection = context;
    if (!connection->busy) {
        pool_drop_idle(connection);
        return;
    }
    enum http_progress progress = http_message_read(&connection->response, &bytes);
    const struct http_call *call = connection->call;
    if (call && (call_is_over_budget(call) || is_over_limit(connection) ||
                 (call->expendable && connection->response.refusal == 413)))
        drop_response(connection);
    else if (progress == HTTP_COMPLETE)
        deliver(connection, bytes.len == 0);
    else if (progress == HTTP_REFUSED)
        exchange_fail(connection, connection->response.reason);
    else if (call)
        handle_large_body(connection);
}

static void on_ended(void *context, const char *failure)
{
    struct pooled *connection = context;
    if (!connection->busy)
        pool_drop_idle(connection);
    else if (!failure && http_message_end(&connection->response) == HTTP_COMPLETE)
        deliver(connection, false);
    else
        exchange_fail(connection, failure ? failure : "it closed the connection");
}

static struct str write_head(const struct http_call *call, struct arena *arena)
{
    struct buf head = {.arena = arena};
    buf_reserve(&head, TYPICAL_HEAD);
    buf_add_text(&head, call->method);
    buf_add_char(&head, ' ');
    buf_add_text(&head, call->path);
    buf_add(&head, STR(" HTTP/1.1\r\n"));
    http_add_header(&head, "Host", call->client->host);
    if (call->body.len || strcmp(call->method, "GET") != 0)
        http_add_number_header(&head, "Content-Length", call->body.len);
    if (call->add_headers)
        call->add_headers(call->context, &head);
    buf_add(&head, STR("\r\n"));
    return buf_str(&head);
}

static struct str take_body_piece(struct pooled *connection)
{
    struct str rest = connection->unsent_body;
    size_t len = MIN(rest.len, BODY_PIECE);
    connection->unsent_body = str_slice(rest, len, rest.len);
    return str_slice(rest, 0, len);
}

static void send_more(void *context)
{
    struct pooled *connection = context;
    if (connection->unsent_body.len && !link_unsent(connection->link)) {
        struct str piece = take_body_piece(connection);
        link_send(connection->link, &piece, 1);
    }
    if (connection->unsent_body.len) /* a fast peer would take megabytes in one turn of the loop */
        link_await_flush(connection->link);
}

const struct link_handlers exchange_handlers = {
    .received = on_received, .ended = on_ended, .flushed = send_more};

void exchange_begin(struct pooled *connection, struct http_call *call)
{
    call_stop_waiting(call);
    arena_reset(connection->heads);
    struct str head = write_head(call, connection->heads);
    if (call->may_get_large_response &&
        (call->client->paused_count || !budget_allows_output(0, LARGE_RESPONSE)))
        call->shed = "max_buffered has no room for the reply, so it did not ask";
    if (call->shed || clock_now_ms() >= call->deadline_ms) {
        timer_after(&call->timer, 0);
        return;
    }
    pool_make_busy(connection, call->queue);
    connection->call = call;
    call->connection = connection;
    http_message_start(&connection->response, HTTP_RESPONSE, connection->heads, call->arena,
                       call->max_response ? MIN(call->max_response, HTTP_MAX_RESPONSE_BODY)
                                          : HTTP_MAX_RESPONSE_BODY);
    connection->response.keeps_coding = call->keeps_coding;
    connection->sent_before = link_sent(connection->link);
    link_set_send_deadline(connection->link, call->deadline_ms);
    connection->unsent_body = call->body.len ? call->body : STR("");
    link_send(connection->link, (struct str[]){head, take_body_piece(connection)}, 2);
    send_more(connection);
}
