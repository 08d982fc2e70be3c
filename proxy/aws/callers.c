#include "proxy/aws/callers.h"

#include "proxy/sys/text_file.h"

#include <openssl/crypto.h>
#include <stdlib.h>

enum { MAX_SCOPE_LEN = 80, MAX_SIGNED_NAME_LEN = 127, TYPICAL_CANONICAL = 768 };

struct caller {
    struct str id; /* first, for str_compare_at() */
    struct str secret;
    /* The key for the day and region of its last good request: deriving one takes four HMACs. */
    char scope[MAX_SCOPE_LEN + 1];
    struct signing_key key;
};

struct callers {
    struct arena *arena;
    struct caller *sorted;
    size_t count;
};

/* What a request says of its own signature. */
struct authorization {
    struct str id, day_and_region, region, signed_names, signature, stamp;
    time_t signed_at;
};

/* Gives the text before the first `mark`, and moves `text` past that mark. Without a mark, it gives all. */
static struct str take_until(struct str *text, char mark)
{
    const char *end = memchr(text->data, mark, text->len);
    struct str taken = str_slice(*text, 0, end ? (size_t)(end - text->data) : text->len);
    *text = str_slice(*text, taken.len + (end != NULL), text->len);
    return taken;
}

/* ID/DAY/REGION/dynamodb/aws4_request. Any region is accepted, since the proxy signs the request again for
 * its own. */
static void read_credential(struct str credential, struct authorization *auth)
{
    struct str end = STR(SIGV4_SCOPE_END);
    auth->id = take_until(&credential, '/');
    if (!str_has_suffix(credential, end) || credential.len - end.len > MAX_SCOPE_LEN)
        return;
    auth->region = auth->day_and_region = str_slice(credential, 0, credential.len - end.len);
    if (!str_equal(take_until(&auth->region, '/'), str_slice(auth->stamp, 0, SIGV4_DAY_LEN)))
        auth->region = STR_NONE;
}

static bool read_stamp(struct str stamp, struct authorization *auth)
{
    char text[SIGV4_STAMP_LEN + 1] = "";
    struct tm utc = {0};
    if (stamp.len != SIGV4_STAMP_LEN)
        return false;
    memcpy(text, stamp.data, stamp.len);
    bool valid = strptime(text, SIGV4_STAMP_FORMAT, &utc) == text + SIGV4_STAMP_LEN;
    auth->stamp = stamp;
    auth->signed_at = timegm(&utc);
    return valid;
}

static bool read_authorization(struct str authorization, struct str stamp, struct authorization *auth)
{
    if (!str_is(take_until(&authorization, ' '), SIGV4_ALGORITHM) || !read_stamp(stamp, auth))
        return false;
    while (authorization.len) {
        struct str value = str_trim(take_until(&authorization, ',')), name = take_until(&value, '=');
        if (str_is(name, "Credential"))
            read_credential(value, auth);
        else if (str_is(name, "SignedHeaders"))
            auth->signed_names = value;
        else if (str_is(name, "Signature"))
            auth->signature = value;
    }
    return auth->region.len && auth->signed_names.len && auth->signature.len == SIGV4_HEX_LEN;
}

/* The names must ascend, so that none can be repeated to inflate the canonical request. Without the target
 * among them, an overheard GetItem could be sent again as a DeleteItem. */
static bool signs_required_headers(struct str names)
{
    unsigned found = 0;
    struct str last = STR("");
    for (size_t count = 0; names.len; count++) {
        struct str name = take_until(&names, ';');
        if (count == HTTP_MAX_HEADERS || name.len > MAX_SIGNED_NAME_LEN || str_compare(last, name) >= 0)
            return false;
        found += str_is(name, "host") || str_is(name, "x-amz-date") || str_is(name, "x-amz-target");
        last = name;
    }
    return found == 3;
}

static void add_canonical_header(struct buf *out, const struct http_message *request, struct str name)
{
    struct str value = http_message_find_header(request, name);
    buf_add(out, name);
    buf_add_char(out, ':');
    for (bool first = true; value.len; first = false) {
        if (!first)
            buf_add_char(out, ' ');
        buf_add(out, take_until(&value, ' '));
        value = str_trim(value);
    }
    buf_add_char(out, '\n');
}

struct str callers_hash_body(const struct http_message *request, char hex[SIGV4_HEX_LEN])
{
    struct str body = request->coded_body.data ? request->coded_body : buf_str(&request->body);
    return sigv4_hash(&body, 1, hex);
}

static struct str canonical_request(struct arena *arena, const struct http_message *request, struct str names,
                                    struct str body_hash)
{
    struct str query = str_slice(buf_str(&request->head), 0, request->target_len),
               path = take_until(&query, '?');
    struct buf out = {.arena = arena};
    char hex[SIGV4_HEX_LEN];
    buf_reserve(&out, TYPICAL_CANONICAL);
    buf_printf(&out, "%s\n%.*s\n%.*s\n", llhttp_method_name(request->parser.method), STR_ARG(path),
               STR_ARG(query));
    for (struct str rest = names; rest.len;)
        add_canonical_header(&out, request, take_until(&rest, ';'));
    buf_printf(&out, "\n%.*s\n", STR_ARG(names));
    buf_add(&out, body_hash.data ? body_hash : callers_hash_body(request, hex));
    return buf_str(&out);
}

static bool signature_fits(struct caller *caller, const struct authorization *auth, struct str canonical)
{
    struct sigv4_scope scope = {auth->stamp, auth->region, STR(SIGV4_DYNAMODB)};
    struct signing_key key =
        str_is(auth->day_and_region, caller->scope) ? caller->key : sigv4_key(caller->secret, &scope);
    char expected[SIGV4_HEX_LEN];
    sigv4_signature(&key, &scope, &canonical, 1, expected);
    if (CRYPTO_memcmp(expected, auth->signature.data, sizeof expected) != 0)
        return false;
    memcpy(caller->scope, auth->day_and_region.data, auth->day_and_region.len);
    caller->scope[auth->day_and_region.len] = '\0';
    caller->key = key;
    return true;
}

/* The SDKs look for these words, and then set their clock by the reply's Date. */
static struct denial check_clock(const struct authorization *auth, time_t now)
{
    if (auth->signed_at < now - MAX_CLOCK_SKEW_S)
        return (struct denial){"InvalidSignatureException",
                               "Signature expired: it is over 15 minutes behind tepid's clock"};
    if (auth->signed_at > now + MAX_CLOCK_SKEW_S)
        return (struct denial){"InvalidSignatureException",
                               "Signature not yet current: it is over 15 minutes ahead of tepid's clock"};
    return (struct denial){0};
}

bool callers_must_sign(const struct callers *callers)
{
    return callers->count > 0;
}

struct denial callers_check(struct callers *callers, struct arena *arena, const struct http_message *request,
                            struct str body_hash, time_t now)
{
    if (!callers_must_sign(callers))
        return (struct denial){0};
    struct str authorization = http_message_header(request, "authorization");
    struct authorization auth = {0};
    if (authorization.len == 0)
        return (struct denial){"MissingAuthenticationTokenException",
                               "tepid: sign the request with one of its client_keys"};
    if (!read_authorization(authorization, http_message_header(request, "x-amz-date"), &auth) ||
        !signs_required_headers(auth.signed_names))
        return (struct denial){"IncompleteSignatureException", "tepid: the request needs a " SIGV4_ALGORITHM
                                                               " signature for dynamodb that covers host, "
                                                               "x-amz-date and x-amz-target"};
    struct caller *caller =
        bsearch(&auth.id, callers->sorted, callers->count, sizeof *caller, str_compare_at);
    if (!caller)
        return (struct denial){"UnrecognizedClientException",
                               "tepid: the access key id is not one of its client_keys"};
    if (!signature_fits(caller, &auth, canonical_request(arena, request, auth.signed_names, body_hash)))
        return (struct denial){"InvalidSignatureException",
                               arena_printf(arena,
                                            "tepid: the signature does not fit the secret of client key %s",
                                            caller->id.data)
                                   .data};
    return check_clock(&auth, now);
}

const char *client_secret(struct arena *arena, const struct client_key *key, struct error *error)
{
    if (key->secret)
        return key->secret;
    const char *text = text_file_read(arena, key->secret_file, error);
    if (!text)
        return NULL;
    struct str secret = str_trim(str_of(text));
    if (secret.len >= MIN_CLIENT_SECRET_LEN)
        return arena_copy(arena, secret).data;
    error_format(error, "the secret in %s needs at least %d characters", key->secret_file,
                 MIN_CLIENT_SECRET_LEN);
    return NULL;
}

struct callers *callers_new(const struct config *config, struct error *error)
{
    struct arena *arena = arena_new();
    struct callers *callers = ARENA_NEW(arena, struct callers);
    *callers = (struct callers){arena, ARENA_ARRAY(arena, struct caller, config->client_key_count),
                                config->client_key_count};
    for (size_t i = 0; i < callers->count; i++) {
        const char *secret = client_secret(arena, &config->client_keys[i], error);
        if (!secret) {
            arena_free(arena);
            return NULL;
        }
        callers->sorted[i].id = arena_copy(arena, str_of(config->client_keys[i].id));
        callers->sorted[i].secret = arena_printf(arena, "AWS4%s", secret);
    }
    qsort(callers->sorted, callers->count, sizeof *callers->sorted, str_compare_at);
    return callers;
}

void callers_free(struct callers *callers)
{
    if (callers)
        arena_free(callers->arena);
}
