#include "proxy/http/server.h"

#include "proxy/http/outbox.h"
#include "proxy/net/link.h"
#include "proxy/net/listener.h"
#include "proxy/sys/budget.h"
#include "proxy/sys/timer.h"

#include <stdlib.h>
#include <sys/queue.h>

enum {
    /* Long, so that the SDK closes an idle connection first. If the server closed it just as a write was
     * sent, the SDK would send that write again. */
    IDLE_MS = 15 * 60 * 1000,
    LINGER_MS = 1000,
    RESET_POLL_MS = 20,
    DEFAULT_MAX_CONNECTIONS = 1024,
    MAX_COPIED_BODY = 2 * 1024 * 1024,
};

struct exchange {
    struct http_request request; /* first, so that a handler's pointer is one to the whole */
    struct http_message message;
    struct connection *connection; /* NULL once the server is freed */
    bool head_seen;
    size_t sent_early; /* how much of the response probe_client() has sent */
};

struct connection {
    LIST_ENTRY(connection) entry;
    struct http_server *server;
    struct link *link; /* NULL if it failed while HANDLING */
    enum { IDLE, RECEIVING, HANDLING, QUEUED, SENDING, LINGERING } state;
    struct exchange *exchange;  /* while RECEIVING or HANDLING */
    struct outbox_entry queued; /* while QUEUED */
    bool closing;               /* after this response */
    bool refused;               /* so the rest of the request may still be on its way */
    bool surplus;               /* over the limit, and kept only to be told so */
    bool peer_finished;
    uint64_t linger_until_ms;
    struct timer timer;
};

struct http_server {
    struct event_base *base;
    struct http_server_options options;
    struct listener *listener; /* NULL once it drains */
    unsigned port;
    bool on_loopback;
    size_t connection_count; /* without the surplus */
    LIST_HEAD(connection_list, connection) connections;
    struct timer drained;
    struct outbox outbox;
};

static void notice_if_drained(struct http_server *server)
{
    if (!server->listener && LIST_EMPTY(&server->connections))
        timer_after(&server->drained, 0);
}

static void close_connection(struct connection *connection)
{
    if (connection->state == RECEIVING)
        arena_free(connection->exchange->request.arena);
    else if (connection->state == HANDLING)
        connection->exchange->connection = NULL;
    else if (connection->state == QUEUED)
        outbox_withdraw(&connection->server->outbox, &connection->queued);
    link_free(connection->link);
    timer_stop(&connection->timer);
    LIST_REMOVE(connection, entry);
    connection->server->connection_count -= !connection->surplus;
    notice_if_drained(connection->server);
    free(connection);
}

/* Closing with input unread sends a reset, which may destroy the response before the client has read it.
 * So input is dropped until the client closes, falls silent or has had its time. */
static void linger(struct connection *connection)
{
    connection->state = LINGERING;
    connection->linger_until_ms = clock_now_ms() + connection->server->options.receive_timeout_ms;
    link_finish_sending(connection->link);
    link_resume(connection->link);
    timer_after(&connection->timer, LINGER_MS);
}

static void on_flushed(void *context)
{
    struct connection *connection = context;
    if (connection->state != SENDING) /* it was a 100 Continue */
        return;
    if (!connection->closing) {
        connection->state = IDLE;
        timer_after(&connection->timer, IDLE_MS);
        link_resume(connection->link);
    } else if (connection->peer_finished || (!connection->refused && link_is_quiet(connection->link))) {
        close_connection(connection);
    } else {
        linger(connection);
    }
}

static void await_flush(struct connection *connection)
{
    connection->state = SENDING;
    if (link_unsent(connection->link))
        timer_after(&connection->timer, connection->server->options.receive_timeout_ms);
    else
        on_flushed(connection);
}

static void send_queued(void *context, struct str response)
{
    struct connection *connection = context;
    link_send(connection->link, &response, 1);
    await_flush(connection);
}

static void send_response(struct connection *connection, const struct http_response *response)
{
    const struct exchange *exchange = connection->exchange;
    const char *persistence = exchange->message.parser.http_minor == 0 ? "keep-alive" : NULL;
    struct str head =
        http_response_head(exchange->request.arena, response, connection->closing ? "close" : persistence);
    head = str_slice(head, exchange->sent_early, head.len);
    struct str body = exchange->message.parser.method == HTTP_HEAD ? STR("") : response->body;
    if (exchange->sent_early)
        timer_stop(&connection->timer);
    if (outbox_add(&connection->server->outbox, &connection->queued, connection, head, body)) {
        connection->state = QUEUED;
        return;
    }
    void *block = body.len > MAX_COPIED_BODY
                      ? arena_take(exchange->request.arena, body.data, response->capacity)
                      : NULL;
    link_send(connection->link, (struct str[]){head, body}, block ? 1 : 2);
    if (block)
        link_send_block(connection->link, body, block);
    await_flush(connection);
}

void http_respond(struct http_request *request, const struct http_response *response)
{
    struct connection *connection = ((struct exchange *)request)->connection;
    if (connection && connection->link)
        send_response(connection, response);
    else if (connection)
        close_connection(connection);
    arena_free(request->arena);
}

const struct http_message *http_message_of(const struct http_request *request)
{
    return &((const struct exchange *)request)->message;
}

struct str http_header(const struct http_request *request, const char *name)
{
    return http_message_header(http_message_of(request), name);
}

bool http_is_local(const struct http_request *request)
{
    const struct connection *connection = ((const struct exchange *)request)->connection;
    return connection && connection->link && link_is_on_loopback(connection->link) &&
           http_message_is_for_loopback(http_message_of(request));
}

static struct http_request *start_handling(struct connection *connection)
{
    const struct http_message *message = &connection->exchange->message;
    struct http_request *request = &connection->exchange->request;
    request->method = llhttp_method_name(message->parser.method);
    request->path = str_slice(buf_str(&message->head), 0, message->target_len);
    request->body = buf_str(&message->body);
    connection->state = HANDLING;
    connection->closing |= !message->keep_alive;
    timer_suspend(&connection->timer);
    return request;
}

static void refuse(struct connection *connection, int status, const char *reason)
{
    const struct http_server_options *options = &connection->server->options;
    connection->closing = connection->refused = true;
    struct http_request *request = start_handling(connection);
    if (options->refuser) {
        options->refuser(options->context, request, status, reason);
    } else {
        struct str text = arena_printf(request->arena, "%s\n", reason);
        http_respond(request, &(struct http_response){status, "text/plain; charset=utf-8", .body = text});
    }
}

static void start_receiving(struct connection *connection)
{
    struct arena *arena = arena_new();
    struct exchange *exchange = ARENA_NEW(arena, struct exchange);
    exchange->request.arena = arena;
    exchange->connection = connection;
    http_message_start(&exchange->message, HTTP_REQUEST, arena, arena, HTTP_MAX_REQUEST_BODY);
    connection->exchange = exchange;
    connection->state = RECEIVING;
}

static void answer_expect_header(struct connection *connection)
{
    struct exchange *exchange = connection->exchange;
    if (!exchange->message.has_head || exchange->head_seen)
        return;
    exchange->head_seen = true;
    if (exchange->message.parser.http_minor > 0 &&
        str_is_ignoring_case(http_header(&exchange->request, "expect"), "100-continue"))
        link_send(connection->link, &STR("HTTP/1.1 100 Continue\r\n\r\n"), 1);
}

static void await_rest(struct connection *connection, bool is_first)
{
    size_t held = arena_size(connection->exchange->request.arena);
    if (!budget_could_allow(held)) {
        refuse(connection, 413, "the request is too large for max_buffered");
    } else if (!budget_allows(held, 0)) {
        refuse(connection, 503, "max_buffered is used up; try again");
    } else {
        if (is_first)
            timer_after(&connection->timer, connection->server->options.receive_timeout_ms);
        answer_expect_header(connection);
    }
}

static void hand_over(struct connection *connection, struct str unread)
{
    const struct http_server *server = connection->server;
    if (server->on_loopback && !http_message_is_for_loopback(&connection->exchange->message)) {
        refuse(connection, 403, "on a loopback address, the Host must be localhost or a loopback address");
        return;
    }
    if (unread.len)
        link_pause(connection->link, unread);
    server->options.handler(server->options.context, start_handling(connection));
}

/* A handler may respond at once and so close the connection: calling one is always the last step. */
static void receive(struct connection *connection, struct str bytes)
{
    bool is_first = connection->state == IDLE;
    if (is_first)
        start_receiving(connection);
    struct http_message *message = &connection->exchange->message;
    enum http_progress progress = http_message_read(message, &bytes);
    if (progress == HTTP_REFUSED)
        refuse(connection, message->refusal, message->reason);
    else if (connection->surplus)
        refuse(connection, 503, "max_connections are open; try again");
    else if (progress == HTTP_INCOMPLETE)
        await_rest(connection, is_first);
    else
        hand_over(connection, bytes);
}

static void on_received(void *context, struct str bytes)
{
    struct connection *connection = context;
    switch (connection->state) {
    case IDLE: /* a line break that trails a body starts no request */
        if (str_trim(bytes).len)
            receive(connection, bytes);
        break;
    case RECEIVING:
        receive(connection, bytes);
        break;
    case HANDLING:
    case QUEUED:
    case SENDING:
        link_pause(connection->link, bytes);
        break;
    case LINGERING:
        if (clock_now_ms() < connection->linger_until_ms)
            timer_after(&connection->timer, LINGER_MS);
        break;
    }
}

/* The handler may respond at once, so this is its caller's last step. */
static void lose_client(struct connection *connection)
{
    link_free(connection->link);
    connection->link = NULL;
    timer_stop(&connection->timer);
    cancel_token_cancel(&connection->exchange->request.client_left);
}

static void check_for_reset(struct connection *connection)
{
    if (link_was_reset(connection->link))
        lose_client(connection);
    else
        timer_after(&connection->timer, RESET_POLL_MS);
}

/* A client that has only finished sending still gets its response, but it looks just like one that has left.
 * Sending the bytes that every response starts with tells them apart: a closed socket answers with a reset.
 */
static void probe_client(struct connection *connection)
{
    struct str start = STR(HTTP_RESPONSE_START);
    connection->exchange->sent_early = start.len;
    link_send(connection->link, &start, 1);
    check_for_reset(connection);
}

static void on_ended(void *context, const char *failure)
{
    struct connection *connection = context;
    bool is_news = !connection->peer_finished;
    connection->closing = connection->peer_finished = true;
    if (connection->state == HANDLING && failure) {
        lose_client(connection);
    } else if (connection->state == HANDLING && is_news) {
        probe_client(connection);
    } else if (connection->state == RECEIVING && !failure) {
        refuse(connection, 400, "the request was cut short");
    } else if (failure || connection->state == IDLE || connection->state == LINGERING) {
        close_connection(connection);
    }
}

static void on_timeout(void *context)
{
    struct connection *connection = context;
    if (connection->state == HANDLING) {
        check_for_reset(connection);
        return;
    }
    if (connection->state != RECEIVING) {
        close_connection(connection);
        return;
    }
    struct str reason =
        arena_printf(connection->exchange->request.arena, "the request took over %u ms to arrive",
                     connection->server->options.receive_timeout_ms);
    refuse(connection, 408, reason.data);
}

static void on_secured(void *context)
{
    struct connection *connection = context;
    if (!connection->surplus && !connection->closing)
        timer_after(&connection->timer, IDLE_MS);
}

static void on_accepted(void *context, int fd)
{
    static const struct link_handlers handlers = {on_received, on_ended, on_flushed, on_secured};
    struct http_server *server = context;
    const struct http_server_options *options = &server->options;
    struct connection *connection = must_calloc(1, sizeof *connection);
    connection->server = server;
    connection->link = link_new(server->base, fd, &handlers, connection);
    connection->surplus = server->connection_count >=
                          (options->max_connections ? options->max_connections : DEFAULT_MAX_CONNECTIONS);
    server->connection_count += !connection->surplus;
    LIST_INSERT_HEAD(&server->connections, connection, entry);
    timer_init(&connection->timer, server->base, on_timeout, connection);
    timer_after(&connection->timer, connection->surplus ? LINGER_MS
                                    : options->tls      ? options->receive_timeout_ms
                                                        : IDLE_MS);
    if (options->tls && !link_accept_tls(connection->link, options->tls))
        close_connection(connection);
}

struct http_server *http_server_new(struct event_base *base, const struct http_server_options *options,
                                    struct error *error)
{
    struct http_server *server = must_calloc(1, sizeof *server);
    server->base = base;
    server->options = *options;
    server->on_loopback = host_is_loopback(options->address.host);
    outbox_open(&server->outbox, base, send_queued);
    server->listener = listener_new(base, options->address, on_accepted, server, error);
    if (!server->listener) {
        free(server);
        return NULL;
    }
    server->port = listener_port(server->listener);
    timer_init(&server->drained, base, NULL, NULL);
    return server;
}

unsigned http_server_port(const struct http_server *server)
{
    return server->port;
}

size_t http_server_connections(const struct http_server *server)
{
    return server->connection_count;
}

void http_server_reconfigure(struct http_server *server, const struct http_server_options *options)
{
    server->options = *options;
}

void http_server_drain(struct http_server *server, void (*done)(void *context), void *context)
{
    if (!server->listener)
        return;
    listener_accept_waiting(server->listener);
    listener_free(server->listener);
    server->listener = NULL;
    timer_init(&server->drained, server->base, done, context);
    for (struct connection *connection = LIST_FIRST(&server->connections), *next; connection;
         connection = next) {
        next = LIST_NEXT(connection, entry);
        connection->closing = true;
        if (connection->state == IDLE && link_is_quiet(connection->link))
            close_connection(connection);
        else if (connection->state == IDLE) /* a request has arrived that the loop has yet to see */
            timer_after(&connection->timer, LINGER_MS);
    }
    notice_if_drained(server);
}

void http_server_free(struct http_server *server)
{
    if (!server)
        return;
    for (struct connection *connection = LIST_FIRST(&server->connections), *next; connection;
         connection = next) {
        next = LIST_NEXT(connection, entry);
        close_connection(connection);
    }
    outbox_close(&server->outbox);
    timer_stop(&server->drained);
    listener_free(server->listener);
    free(server);
}
