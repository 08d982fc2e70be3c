#include "proxy/aws/identity/provider.h"

#include "base/uri.h"
#include "proxy/http/client.h"
#include "proxy/sys/child.h"
#include "proxy/sys/text_file.h"

#include <stdlib.h>

#define INSTANCE_ROLES "/latest/meta-data/iam/security-credentials/"

enum {
    AGENT_TIMEOUT_MS = 2000, /* short, since outside AWS nothing answers at the instance's address */
    STS_TIMEOUT_MS = 10000,
    PROCESS_TIMEOUT_MS = 60000,
};

struct provider;

/* The next step of a fetch, which gets the body of a successful reply. */
typedef void step(struct provider *provider, struct str body);

struct provider {
    struct event_base *base;
    const struct credential_source *source;
    provider_done *done;
    void *context;
    struct arena *arena; /* the latest fetch's */
    struct child *child;
    struct http_client *client;
    struct http_call call;
    step *next;          /* NULL unless the call is under way */
    struct str headers;  /* the call's, as whole lines */
    bool has_given_keys; /* those of the source, which were read when it was chosen */
};

static void fail(struct provider *provider, const char *cause)
{
    provider->done(provider->context, NULL, cause);
}

static void deliver(struct provider *provider, credentials_reader *read, struct str document)
{
    struct credentials credentials;
    struct error error;
    if (read(provider->arena, document, &credentials, &error))
        provider->done(provider->context, &credentials, NULL);
    else
        fail(provider, error.message);
}

static void add_headers(void *context, struct buf *head)
{
    buf_add(head, ((const struct provider *)context)->headers);
}

static void on_outcome(void *context, const struct http_outcome *outcome)
{
    struct provider *provider = context;
    step *next = provider->next;
    provider->next = NULL;
    if (outcome->result != HTTP_ANSWERED) {
        fail(provider, outcome->failure);
        return;
    }
    int status = outcome->response->parser.status_code;
    struct str body = buf_str(&outcome->response->body), code = sts_error_code(body);
    if (status == 200)
        next(provider, body);
    else
        fail(provider, arena_printf(provider->arena, "it answered with status %d%s%.*s", status,
                                    code.len ? ", " : "", STR_ARG(code))
                           .data);
}

static unsigned timeout_ms(const struct credential_source *source)
{
    return source->kind == CREDENTIALS_WEB_IDENTITY ? STS_TIMEOUT_MS : AGENT_TIMEOUT_MS;
}

static void ask(struct provider *provider, const char *method, const char *path, struct str body, step *next)
{
    provider->next = next;
    provider->call = (struct http_call){.method = method,
                                        .path = path,
                                        .body = body,
                                        .arena = provider->arena,
                                        .deadline_ms = clock_now_ms() + timeout_ms(provider->source),
                                        .add_headers = add_headers,
                                        .done = on_outcome,
                                        .context = provider};
    http_client_send(provider->client, &provider->call);
}

/* If it gives false, it has already failed the fetch. */
static bool set_token_header(struct provider *provider, const char *name, struct str token)
{
    if (str_contains(token, STR("\r")) || str_contains(token, STR("\n"))) {
        fail(provider, "the token for it holds a line break");
        return false;
    }
    provider->headers =
        token.len ? arena_printf(provider->arena, "%s: %.*s\r\n", name, STR_ARG(token)) : STR_NONE;
    return true;
}

/* If it gives false, it has already failed the fetch. */
static bool read_token(struct provider *provider, struct str *token)
{
    const struct credential_source *source = provider->source;
    struct error error;
    const char *text =
        source->token_file ? text_file_read(provider->arena, source->token_file, &error) : source->token;
    if (source->token_file && !text) {
        fail(provider, error.message);
        return false;
    }
    *token = str_trim(str_of(text ? text : ""));
    return true;
}

static void after_metadata(struct provider *provider, struct str body)
{
    deliver(provider, credentials_from_metadata, body);
}

static void ask_container(struct provider *provider)
{
    struct str token;
    if (read_token(provider, &token) && set_token_header(provider, "Authorization", token))
        ask(provider, "GET", provider->source->path, STR_NONE, after_metadata);
}

static void after_instance_role(struct provider *provider, struct str body)
{
    struct str role = str_trim(body);
    if (role.len && is_one_word(role))
        ask(provider, "GET", arena_printf(provider->arena, INSTANCE_ROLES "%.*s", STR_ARG(role)).data,
            STR_NONE, after_metadata);
    else
        fail(provider, "it names no role for this instance");
}

static void after_instance_token(struct provider *provider, struct str body)
{
    if (set_token_header(provider, "X-aws-ec2-metadata-token", str_trim(body)))
        ask(provider, "GET", INSTANCE_ROLES, STR_NONE, after_instance_role);
}

static void ask_instance(struct provider *provider)
{
    provider->headers = STR("X-aws-ec2-metadata-token-ttl-seconds: 60\r\n");
    ask(provider, "PUT", "/latest/api/token", STR_NONE, after_instance_token);
}

static void after_sts(struct provider *provider, struct str body)
{
    deliver(provider, credentials_from_sts, body);
}

static void add_form_field(struct buf *form, const char *name, struct str value)
{
    buf_printf(form, "&%s=%s", name, uri_encode(form->arena, value).data);
}

static void ask_sts(struct provider *provider)
{
    const struct credential_source *source = provider->source;
    struct str token;
    if (!read_token(provider, &token))
        return;
    struct buf form = {.arena = provider->arena};
    buf_add_text(&form, "Action=AssumeRoleWithWebIdentity&Version=2011-06-15");
    add_form_field(&form, "RoleArn", str_of(source->role_arn));
    add_form_field(&form, "RoleSessionName", str_of(source->session_name));
    add_form_field(&form, "WebIdentityToken", token);
    provider->headers = STR("Content-Type: application/x-www-form-urlencoded; charset=utf-8\r\n");
    ask(provider, "POST", source->path, buf_str(&form), after_sts);
}

static void after_process(void *context, struct str output, const char *failure)
{
    struct provider *provider = context;
    provider->child = NULL;
    if (failure)
        fail(provider,
             arena_printf(provider->arena, "it %s; run it by hand to see its messages", failure).data);
    else
        deliver(provider, credentials_from_process, output);
}

static void run_process(struct provider *provider)
{
    struct error error;
    provider->child = child_start(provider->base, provider->source->command, PROCESS_TIMEOUT_MS,
                                  after_process, provider, &error);
    if (!provider->child)
        fail(provider, error.message);
}

static void read_keys(struct provider *provider)
{
    struct credentials keys = provider->source->keys;
    struct error error;
    bool rereads = provider->source->kind == CREDENTIALS_PROFILE && provider->has_given_keys;
    provider->has_given_keys = true;
    if (rereads ? credential_source_read_profile(provider->arena, &keys, &error)
                : credentials_check(&keys, &error))
        provider->done(provider->context, &keys, NULL);
    else
        fail(provider, error.message);
}

void provider_fetch(struct provider *provider)
{
    static void (*const fetchers[])(struct provider * provider) = {
        [CREDENTIALS_FIXED] = read_keys,         [CREDENTIALS_PROFILE] = read_keys,
        [CREDENTIALS_PROCESS] = run_process,     [CREDENTIALS_WEB_IDENTITY] = ask_sts,
        [CREDENTIALS_CONTAINER] = ask_container, [CREDENTIALS_INSTANCE] = ask_instance,
    };
    arena_reset(provider->arena);
    fetchers[provider->source->kind](provider);
}

struct provider *provider_new(struct event_base *base, const struct credential_source *source,
                              const char *ca_file, provider_done *done, void *context, struct error *error)
{
    struct http_client_options options = {.server = {.address = source->server.address,
                                                     .tls = source->server.tls,
                                                     .ca_file = ca_file,
                                                     .timeout_ms = timeout_ms(source)},
                                          .max_connections = 1,
                                          .max_waiting = 1};
    struct http_client *client = source->server.text ? http_client_new(base, &options, error) : NULL;
    if (source->server.text && !client)
        return NULL;
    struct provider *provider = must_malloc(sizeof *provider);
    *provider = (struct provider){base, source, done, context, arena_new(), .client = client};
    return provider;
}

void provider_free(struct provider *provider)
{
    if (!provider)
        return;
    child_cancel(provider->child);
    if (provider->next)
        http_call_cancel(&provider->call);
    http_client_free(provider->client);
    arena_free(provider->arena);
    free(provider);
}
