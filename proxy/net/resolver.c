#include "proxy/net/resolver.h"

#include "proxy/sys/log.h"
#include "proxy/sys/timer.h"

#include <event2/dns.h>

enum { KEEP_ANSWER_MS = 5000, KEEP_FAILURE_MS = 250 };

struct resolver {
    struct arena *arena;
    struct event_base *base;
    const char *host, *port, *resolv_conf;
    struct evdns_base *dns; /* started on first need */
    struct evdns_getaddrinfo_request *lookup;
    struct address_list list;
    uint64_t fresh_until_ms;
    bool failing;                    /* the latest look-up found nothing */
    void (*resolved)(void *context); /* NULL once the owner has let go */
    void *context;
    struct timer disposal;
};

static const struct evutil_addrinfo stream_hints = {.ai_socktype = SOCK_STREAM, .ai_protocol = IPPROTO_TCP};

static const struct evutil_addrinfo *next_of_family(const struct evutil_addrinfo *at, int family)
{
    while (at && at->ai_family != family)
        at = at->ai_next;
    return at;
}

/* IPv4 and IPv6 addresses alternate in the list. A dual-stack name may have enough of one family to fill it,
 * and this machine may reach only the other. */
static void keep_addresses(struct resolver *resolver, struct evutil_addrinfo *found)
{
    struct address_list *list = &resolver->list;
    const struct evutil_addrinfo *next[] = {
        found, next_of_family(found, found->ai_family == AF_INET ? AF_INET6 : AF_INET)};
    list->count = 0;
    for (size_t turn = 0; (next[0] || next[1]) && list->count < RESOLVER_MAX_ADDRESSES; turn = !turn) {
        const struct evutil_addrinfo *at = next[turn];
        if (!at)
            continue;
        memcpy(&list->addresses[list->count++], at->ai_addr, at->ai_addrlen);
        next[turn] = next_of_family(at->ai_next, at->ai_family);
    }
    evutil_freeaddrinfo(found);
}

/* After a failure the earlier addresses stay in use: they are likelier to work than none. */
static void on_answer(int status, struct evutil_addrinfo *found, void *context)
{
    struct resolver *resolver = context;
    bool awaited = resolver->lookup != NULL; /* the hosts file answers at once */
    resolver->lookup = NULL;
    if (found)
        keep_addresses(resolver, found);
    resolver->failing = !found;
    resolver->list.failure = status == EVUTIL_EAI_NONAME ? "no such host" : "the DNS look-up failed";
    resolver->fresh_until_ms = clock_now_ms() + (found ? KEEP_ANSWER_MS : KEEP_FAILURE_MS);
    if (!resolver->resolved)
        timer_after(&resolver->disposal, 0);
    else if (awaited)
        resolver->resolved(resolver->context);
}

static void log_dns(int is_warning, const char *message)
{
    if (is_warning)
        log_warn("DNS: %s", message);
}

static struct evdns_base *start_dns(const struct resolver *resolver)
{
    evdns_set_log_fn(log_dns);
    struct evdns_base *dns = evdns_base_new(resolver->base, EVDNS_BASE_DISABLE_WHEN_INACTIVE);
    if (dns) {
        evdns_base_set_option(dns, "randomize-case:", "0"); /* some forwarders do not echo the case */
        evdns_base_resolv_conf_parse(dns, DNS_OPTIONS_ALL, resolver->resolv_conf);
    }
    return dns;
}

const struct address_list *resolver_addresses(struct resolver *resolver)
{
    if (!resolver->lookup && clock_now_ms() >= resolver->fresh_until_ms) {
        if (resolver->dns || (resolver->dns = start_dns(resolver)))
            resolver->lookup = evdns_getaddrinfo(resolver->dns, resolver->host, resolver->port, &stream_hints,
                                                 on_answer, resolver);
        else
            on_answer(EVUTIL_EAI_FAIL, NULL, resolver);
    }
    bool keeps_old_list = resolver->failing && resolver->list.count;
    return resolver->lookup && !keeps_old_list ? NULL : &resolver->list;
}

static void dispose(void *context)
{
    struct resolver *resolver = context;
    if (resolver->dns)
        evdns_base_free(resolver->dns, 0);
    arena_free(resolver->arena);
}

struct resolver *resolver_new(struct event_base *base, struct address address, const char *resolv_conf,
                              void (*resolved)(void *context), void *context)
{
    struct arena *arena = arena_new();
    struct resolver *resolver = ARENA_NEW(arena, struct resolver);
    *resolver = (struct resolver){.arena = arena,
                                  .base = base,
                                  .host = arena_copy(arena, str_of(address.host)).data,
                                  .port = arena_printf(arena, "%u", address.port).data,
                                  .resolv_conf = arena_copy(arena, str_of(resolv_conf)).data,
                                  .resolved = resolved,
                                  .context = context};
    timer_init(&resolver->disposal, base, dispose, resolver);

    struct evutil_addrinfo numeric = stream_hints, *found = NULL;
    numeric.ai_flags = EVUTIL_AI_NUMERICHOST;
    if (evutil_getaddrinfo(resolver->host, resolver->port, &numeric, &found) == 0) {
        keep_addresses(resolver, found);
        resolver->fresh_until_ms = UINT64_MAX;
    }
    return resolver;
}

/* evdns cannot be freed during a look-up, even a cancelled one, so in that case on_answer() has it freed. */
void resolver_free(struct resolver *resolver)
{
    resolver->resolved = NULL;
    if (resolver->lookup)
        evdns_getaddrinfo_cancel(resolver->lookup);
    else
        dispose(resolver);
}
