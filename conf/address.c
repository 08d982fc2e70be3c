#include "conf/address.h"

#include <arpa/inet.h>
#include <event2/http.h>

#include "base/buf.h"
#include "base/uri.h"

enum { MAX_HOST_LEN = 253, REDIS_PORT = 6379 };

bool url_split(struct arena *arena, const char *text, struct url_parts *parts)
{
    struct evhttp_uri *uri = evhttp_uri_parse(text);
    if (!uri)
        return false;
    struct str host = str_of(evhttp_uri_get_host(uri));
    bool is_ipv6 = str_has_prefix(host, STR("["));
    *parts = (struct url_parts){
        .scheme = arena_copy(arena, str_of(evhttp_uri_get_scheme(uri))),
        .host = arena_copy(arena, is_ipv6 ? str_slice(host, 1, host.len - 1) : host),
        .path = arena_copy(arena, str_of(evhttp_uri_get_path(uri))),
        .query = arena_copy(arena, str_of(evhttp_uri_get_query(uri))),
        .port = evhttp_uri_get_port(uri),
    };
    evhttp_uri_free(uri);
    return parts->host.len > 0;
}

static bool is_host_name(struct str host)
{
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_";
    return host.len <= MAX_HOST_LEN && strspn(host.data, allowed) == host.len;
}

/* As url_split(), but refuses what no setting has a use for: a user, a query, a fragment, an empty port, or
 * odd characters in the host. */
static bool split_setting(struct arena *arena, struct str text, struct url_parts *parts)
{
    struct in6_addr v6;
    const char *terminated = arena_copy(arena, text).data;
    return strcspn(terminated, "@?#") == text.len && url_split(arena, terminated, parts) &&
           text.data[text.len - parts->path.len - 1] != ':' &&
           (str_contains(text, STR("[")) ? inet_pton(AF_INET6, parts->host.data, &v6) == 1
                                         : is_host_name(parts->host));
}

struct address url_address(const struct url_parts *parts, unsigned default_port)
{
    return (struct address){parts->host.data, parts->port > 0 ? (unsigned)parts->port : default_port};
}

bool read_address(struct reading *reading, const struct setting *setting, const struct member *given,
                  void *field)
{
    struct buf text = {.arena = reading->arena};
    struct url_parts parts;
    buf_add(&text, STR("//"));
    buf_add(&text, given->value->text);
    if (!split_setting(reading->arena, buf_str(&text), &parts) || parts.port < 0 || parts.path.len)
        return reject_value(reading, setting, given, "a host and a port");
    *(struct address *)field = url_address(&parts, 0);
    return true;
}

bool http_url_parse(struct arena *arena, struct str text, struct url *url)
{
    struct url_parts parts;
    bool tls = str_has_prefix(text, STR("https://"));
    if ((!tls && !str_has_prefix(text, STR("http://"))) || !split_setting(arena, text, &parts) ||
        parts.port == 0 || parts.path.len > strlen("/"))
        return false;
    *url = (struct url){arena_copy(arena, text).data, tls, url_address(&parts, tls ? 443 : 80)};
    return true;
}

bool read_http_url(struct reading *reading, const struct setting *setting, const struct member *given,
                   void *field)
{
    struct str text = given->value->text;
    if (str_contains(text, STR("@"))) /* first, since the other message would quote the password */
        return FAIL_AT(&reading->error, given->line, "%s takes no user or password; remove all up to the @",
                       setting->name);
    return http_url_parse(reading->arena, text, field) ||
           reject_value(reading, setting, given, HTTP_URL_FORM);
}

static struct str percent_decode(struct arena *arena, struct str text)
{
    return text.len ? uri_decode(arena, text, false) : STR_NONE;
}

/* Reads "[USER][:PASSWORD]@", and gives the URL without it. People paste passwords unescaped, with slashes,
 * spaces and more @ in them, which a URL parser would refuse or take for the host. */
static struct str take_login(struct arena *arena, struct str text, struct redis_url *url)
{
    size_t start = strlen("redis://") + url->tls;
    const char *at = memrchr(text.data, '@', text.len);
    if (!at)
        return text;
    struct str login = str_slice(text, start, (size_t)(at - text.data));
    const char *colon = memchr(login.data, ':', login.len);
    size_t user_len = colon ? (size_t)(colon - login.data) : login.len;
    url->user = percent_decode(arena, str_slice(login, 0, user_len));
    url->password = colon ? percent_decode(arena, str_slice(login, user_len + 1, login.len)) : STR_NONE;
    struct buf rest = {.arena = arena};
    buf_add(&rest, str_slice(text, 0, start));
    buf_add(&rest, str_slice(text, start + login.len + 1, text.len));
    return buf_str(&rest);
}

static bool parse_redis_url(struct arena *arena, struct str text, struct redis_url *url)
{
    struct url_parts parts;
    uint64_t database = 0;
    *url = (struct redis_url){.tls = str_has_prefix(text, STR("rediss://"))};
    if (!url->tls && !str_has_prefix(text, STR("redis://")))
        return false;
    text = take_login(arena, text, url);
    if (!split_setting(arena, text, &parts) || parts.port == 0 ||
        (parts.path.len > 1 && !str_to_u64(str_slice(parts.path, 1, parts.path.len), &database)))
        return false;
    url->text = arena_copy(arena, text).data;
    url->address = url_address(&parts, REDIS_PORT);
    url->database = database ? parts.path.data + 1 : NULL;
    return true;
}

/* The message does not quote the value: in a malformed URL, the password could be anywhere. */
bool read_redis_url(struct reading *reading, const struct setting *setting, const struct member *given,
                    void *field)
{
    return parse_redis_url(reading->arena, given->value->text, field) ||
           FAIL_AT(&reading->error, given->line,
                   "%s must be redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE], or rediss:// for TLS, such "
                   "as %s",
                   setting->name, setting->example);
}
