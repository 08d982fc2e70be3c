#include "proxy/stats/fleet.h"

#include <inttypes.h>
#include <stdlib.h>

#include "cache/redis/scripts.h"
#include "proxy/redis/client.h"
#include "proxy/sys/log.h"
#include "shard/stats/label.h"

enum { MAX_PROXIES = 256, REPLY_TIMEOUT_MS = 2000 };

/* Redis holds a hash of reports by proxy, and a sorted set of the times at which they expire. */
#define PRELUDE                                                                        \
    "local reports, ends, proxy, lifetime = KEYS[1], KEYS[2], ARGV[1], 4\n" SCRIPT_NOW \
    "now = math.floor(now / 1000)\n"

/* It starts with a write that a full Redis refuses, so that counts never crowd out the cache's marks. */
static const char publish_script[] =
    PRELUDE "redis.call('ZADD', ends, now + lifetime, proxy)\n"
            "for _, gone in ipairs(redis.call('ZRANGEBYSCORE', ends, 0, now)) do\n"
            "  redis.call('HDEL', reports, gone)\n"
            "  redis.call('ZREM', ends, gone)\n"
            "end\n"
            "if redis.call('ZCARD', ends) > tonumber(ARGV[3]) then\n"
            "  redis.call('ZREM', ends, proxy)\n"
            "  redis.call('HDEL', reports, proxy)\n"
            "else\n"
            "  redis.call('HSET', reports, proxy, ARGV[2])\n"
            "end\n"
            "redis.call('EXPIRE', reports, lifetime)\n"
            "return redis.call('EXPIRE', ends, lifetime)\n";

/* Reports that would take the reply over 4 MB are left out. */
static const char fetch_script[] =
    PRELUDE "local others, room = {}, 4 * 1024 * 1024\n"
            "for _, other in ipairs(redis.call('ZRANGEBYSCORE', ends, now + 1, '+inf')) do\n"
            "  local report = other ~= proxy and redis.call('HGET', reports, other)\n"
            "  if report and #report <= room then others[#others + 1], room = report, room - #report end\n"
            "end\n"
            "return others\n";

struct fleet {
    struct redis_client *redis;
    uint64_t place; /* a hash of the region and the endpoint; proxies with the same share their reports */
    uint64_t name;  /* of this proxy, at random */
};

static void on_lost(void *context, const char *why)
{
    (void)context;
    log_debug("cannot share counts through Redis: %s", why);
}

struct fleet *fleet_new(const struct upstream *upstream, const struct config *config)
{
    struct fleet *fleet = must_malloc(sizeof *fleet);
    struct str endpoint = str_of(upstream_endpoint(upstream));
    endpoint.len -= str_has_suffix(endpoint, STR("/"));
    struct redis_client_options options = {REPLY_TIMEOUT_MS, REPLY_TIMEOUT_MS, .lost = on_lost};
    *fleet = (struct fleet){redis_client_new(upstream_base(upstream), config, &options),
                            .place = subject_id(subject_id(0, str_of(upstream_region(upstream))), endpoint)};
    arc4random_buf(&fleet->name, sizeof fleet->name);
    return fleet;
}

void fleet_free(struct fleet *fleet)
{
    if (fleet)
        redis_client_free(fleet->redis);
    free(fleet);
}

/* The keys must stay as tepid 0.1 has them, "heat" included, since a fleet may run both versions. */
static void run_script(struct fleet *fleet, const char *script, unsigned window_s, struct str report,
                       redis_continuation *then, void *context)
{
    struct arena *arena = arena_new();
    const char *stem = arena_printf(arena, "tepid:1:{heat:%016" PRIx64 "}:%u", fleet->place, window_s).data;
    struct str words[] = {STR("EVAL"),
                          str_of(script),
                          STR("2"),
                          arena_printf(arena, "%s:reports", stem),
                          arena_printf(arena, "%s:ends", stem),
                          arena_printf(arena, "%016" PRIx64, fleet->name),
                          report,
                          arena_printf(arena, "%d", MAX_PROXIES)};
    redis_client_send(fleet->redis, str_of(stem), words, COUNT_OF(words), then, context);
    arena_free(arena);
}

void fleet_publish(struct fleet *fleet, unsigned window_s, struct str report)
{
    run_script(fleet, publish_script, window_s, report, NULL, NULL);
}

static bool on_reports(void *context, const struct redis_reply *reply)
{
    const struct fleet_fetch *fetch = context;
    struct str reports[MAX_PROXIES];
    size_t count = 0;
    if (reply && reply->kind != REDIS_LIST)
        return false;
    for (size_t i = 0; reply && i < reply->count && count < MAX_PROXIES; i++) {
        if (reply->elements[i].kind == REDIS_TEXT)
            reports[count++] = reply->elements[i].text;
    }
    fetch->done(fetch->context, reply != NULL, reports, count);
    return true;
}

void fleet_fetch(struct fleet *fleet, unsigned window_s, struct fleet_fetch *fetch)
{
    run_script(fleet, fetch_script, window_s, STR(""), on_reports, fetch);
}
