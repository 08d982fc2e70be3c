/* A tag is a sorted set: of marks, scored by when they expire, or else of one version, scored 0. An entry is
 * a hash, which also holds the claim to its fill. Every key expires.
 *
 * A writer that finds its mark concludes that nothing was cached under it, so an expired mark must be gone
 * before a reader is given a version. The reader's script removes it, even on a full Redis. The script of
 * tepid 0.1 does not on a full Redis, so for those proxies a marked tag's key also expires with its last
 * mark.
 *
 * A full Redis refuses a script's first write if that could use memory, and allows all later ones. So a
 * script that only saves work starts with such a write, and ignores a refusal. A mark must be set even then,
 * so its script starts with a removal, which is always allowed.
 *
 * While a slot migrates, a node refuses a key that it no longer has, even in the middle of a script. So only
 * a script's last step may leave its key empty or expired. */
#include "cache/redis/scripts.h"

#include <endian.h>
#include <openssl/sha.h>

#include "base/buf.h"
#include "base/digest.h"

enum { FIRST_KEY_WORD = 3, MOST_ARGUMENTS = 5 };

/* Any refusal but that of a full Redis, such as a replica's, fails the script and so the link. */
#define TRY_WRITE                                                   \
    "local function try_write(...)\n"                               \
    "  local reply = redis.pcall(...)\n"                            \
    "  if type(reply) == 'number' then return true end\n"           \
    "  if not reply.err:find('OOM') then error(reply.err, 0) end\n" \
    "end\n"

const char *const script_sources[SCRIPT_COUNT] = {
    [SHARED_VERSION] =
        "local tag, ms, token = KEYS[1], tonumber(ARGV[1]), ARGV[2]\n"
        "local top = redis.call('ZREVRANGE', tag, '0', '0', 'WITHSCORES')\n"
        "if top[2] == '0' then\n"
        "  if redis.call('PTTL', tag) < ms then redis.call('PEXPIRE', tag, 2 * ms) end\n"
        "  return top[1]\n"
        "end\n" SCRIPT_NOW TRY_WRITE "if top[2] and tonumber(top[2]) > now then return '' end\n"
        "local set = try_write('ZADD', tag, '0', token)\n"
        "if top[2] then redis.call('ZREMRANGEBYSCORE', tag, 1, now) end\n"
        "if set then redis.call('PEXPIRE', tag, 2 * ms) end\n"
        "return token\n",

    /* Sets a mark on each key. ARGV has `ms`, and then a token and a notice for each; a lone mark may have no
     * notice. Writes to one partition name the same tag many times, and it is tidied and announced once.
     * Numbers are slow to turn into text, so that is done before the loops. */
    [SHARED_MARK] = "redis.call('ZREM', KEYS[1], '')\n" SCRIPT_NOW "local ms, seen = tonumber(ARGV[1]), {}\n"
                    "local starts, ends = tostring(now), tostring(now + ms)\n"
                    "for i = 1, #KEYS do redis.call('ZADD', KEYS[i], ends, ARGV[2 * i]) end\n"
                    "for i = 1, #KEYS do\n"
                    "  local tag, notice = KEYS[i], ARGV[2 * i + 1]\n"
                    "  if not seen[tag] then\n"
                    "    seen[tag] = true\n"
                    "    redis.call('ZREMRANGEBYSCORE', tag, '0', starts)\n"
                    "    if ms > 0 then\n"
                    "      local last = tonumber(redis.call('ZREVRANGE', tag, '0', '0', 'WITHSCORES')[2])\n"
                    "      redis.call('PEXPIREAT', tag, last > now + ms and tostring(last) or ends)\n"
                    "    end\n"
                    "    if notice then redis.call('PUBLISH', '" NOTICE_CHANNEL "', notice) end\n"
                    "  end\n"
                    "end\n"
                    "return 0\n",

    /* The usual channel comes first, since proxies of tepid 0.1 listen to no other. Both of Redis's errors
     * for a key in the wrong slot say 'attempted to access'. */
    [SCRIPT_NOTICE] = "local reply = redis.pcall('PUBLISH', '" NOTICE_CHANNEL "', ARGV[1])\n"
                      "if type(reply) == 'number' then return 0 end\n"
                      "if not reply.err:find('attempted to access') then return reply end\n"
                      "redis.call('PUBLISH', '" SHARDED_NOTICE_CHANNEL "', ARGV[1])\n"
                      "return 1\n",

    [SHARED_GET] = "local entry = redis.call('HMGET', KEYS[1], 'born', 'stamp')\n"
                   "if not entry[1] then return {} end\n" SCRIPT_NOW
                   "local size = redis.call('HSTRLEN', KEYS[1], 'value')\n"
                   "local value = size <= tonumber(ARGV[1]) and redis.call('HGET', KEYS[1], 'value')\n"
                   "return {tonumber(entry[1]), now - entry[1], entry[2], value or size}\n",

    [SHARED_CLAIM] =
        "local entry, ms, token, born, stamp = KEYS[1], unpack(ARGV)\n"
        "local old = redis.call('HMGET', entry, 'born', 'claim', 'ends')\n" SCRIPT_NOW TRY_WRITE
        "if (old[1] or '0') ~= born then return 0 end\n"
        "if old[2] and old[2]:sub(#token + 1) == stamp and tonumber(old[3]) > now then return 0 end\n"
        "local set = try_write('HSET', entry, 'claim', token .. stamp, 'ends', now + ms)\n"
        "if set and redis.call('PTTL', entry) < tonumber(ms) then redis.call('PEXPIRE', entry, ms) end\n"
        "return now\n",

    [SHARED_STORE] =
        "local entry, ms, token, born, stamp, value = KEYS[1], unpack(ARGV)\n"
        "local old = redis.call('HMGET', entry, 'born', 'claim')\n" TRY_WRITE
        "local wanted = value and tonumber(born) >= tonumber(old[1] or 0)\n"
        "local set = wanted and try_write('HSET', entry, 'born', born, 'stamp', stamp, 'value', value)\n"
        "if old[2] and old[2]:sub(1, #token) == token then redis.call('HDEL', entry, 'claim', 'ends') end\n"
        "if set then redis.call('PEXPIREAT', entry, born + ms) end\n"
        "return wanted and not set and 1 or 0\n",
};

static struct str script_name(size_t script)
{
    static char names[SCRIPT_COUNT][2 * SHA_DIGEST_LENGTH];
    if (!names[script][0]) {
        unsigned char digest[SHA_DIGEST_LENGTH];
        SHA1((const unsigned char *)script_sources[script], strlen(script_sources[script]), digest);
        hex_write(names[script], digest, sizeof digest);
    }
    return (struct str){names[script], sizeof names[script]};
}

static struct str pack(struct arena *arena, const uint64_t *numbers, size_t count)
{
    uint64_t *packed = ARENA_ARRAY(arena, uint64_t, count);
    for (size_t i = 0; i < count; i++)
        packed[i] = htobe64(numbers[i]);
    return (struct str){(const char *)packed, count * sizeof *packed};
}

static bool unpack(struct str bytes, uint64_t *numbers, size_t count)
{
    if (bytes.len != count * sizeof *numbers)
        return false;
    memcpy(numbers, bytes.data, bytes.len);
    for (size_t i = 0; i < count; i++)
        numbers[i] = be64toh(numbers[i]);
    return true;
}

static struct str decimal(struct arena *arena, uint64_t number)
{
    struct buf text = {.arena = arena};
    buf_add_u64(&text, number);
    return buf_str(&text);
}

static struct str key_name(struct arena *arena, struct cache_id id, const char *kind)
{
    char hex[2 * sizeof id];
    struct buf name = {.arena = arena};
    buf_add_text(&name, "tepid:1:{");
    buf_add(&name, hex_write(hex, pack(arena, id.words, COUNT_OF(id.words)).data, sizeof id));
    buf_add_text(&name, "}:");
    buf_add_text(&name, kind);
    return buf_str(&name);
}

static void add_word(struct script_command *command, struct str word)
{
    command->words[command->count++] = word;
}

/* The caller adds the keys, and then at most `argument_count` arguments. */
static struct script_command start_script(struct arena *arena, size_t script, size_t key_count,
                                          size_t argument_count)
{
    struct script_command command = {
        .words = ARENA_ARRAY(arena, struct str, FIRST_KEY_WORD + key_count + argument_count)};
    add_word(&command, STR("EVALSHA"));
    add_word(&command, script_name(script));
    add_word(&command, decimal(arena, key_count));
    return command;
}

static struct script_command start_on_key(struct arena *arena, size_t script, struct str key)
{
    struct script_command command = start_script(arena, script, 1, MOST_ARGUMENTS);
    command.key = key;
    add_word(&command, key);
    return command;
}

static struct str notice_of(struct arena *arena, const struct shared_call *mark)
{
    return pack(arena, (uint64_t[]){mark->id.words[0], mark->id.words[1], mark->sender}, 3);
}

struct script_command notice_command(struct arena *arena, const struct shared_call *mark)
{
    struct script_command command = start_on_key(arena, SCRIPT_NOTICE, STR(HERALD_KEY));
    add_word(&command, notice_of(arena, mark));
    return command;
}

struct script_command marks_command(struct arena *arena, const struct shared_call *const *marks, size_t count)
{
    struct script_command command = start_script(arena, SHARED_MARK, count, 1 + 2 * count);
    for (size_t i = 0; i < count; i++)
        add_word(&command, key_name(arena, marks[i]->id, "tag"));
    command.key = command.words[FIRST_KEY_WORD];
    add_word(&command, decimal(arena, marks[0]->ms));
    for (size_t i = 0; i < count; i++) {
        add_word(&command, pack(arena, &marks[i]->token, 1));
        add_word(&command, notice_of(arena, marks[i]));
    }
    return command;
}

static struct script_command unmark_command(struct arena *arena, struct str key, struct str token)
{
    struct script_command command = {key, .words = ARENA_ARRAY(arena, struct str, 3)};
    add_word(&command, STR("ZREM"));
    add_word(&command, key);
    add_word(&command, token);
    return command;
}

struct script_command script_command(struct arena *arena, const struct shared_call *call, size_t max_value)
{
    enum shared_verb verb = call->verb;
    struct str key = key_name(arena, call->id, shared_verb_is_for_tags(verb) ? "tag" : "entry");
    if (verb == SHARED_UNMARK)
        return unmark_command(arena, key, pack(arena, &call->token, 1));
    struct script_command command = start_on_key(arena, verb, key);
    if (verb == SHARED_GET) {
        add_word(&command, decimal(arena, max_value));
        return command;
    }
    add_word(&command, decimal(arena, call->ms));
    add_word(&command, pack(arena, &call->token, 1));
    if (verb == SHARED_CLAIM || verb == SHARED_STORE) {
        add_word(&command, decimal(arena, call->born));
        add_word(&command, pack(arena, call->stamp.versions, LEVELS));
    }
    if (call->value.data)
        add_word(&command, call->value);
    return command;
}

static bool read_entry(const struct redis_reply *fields, struct script_result *result)
{
    struct shared_answer *answer = &result->answer;
    answer->born = (uint64_t)fields[0].integer;
    answer->value = fields[3].text;
    result->withheld = fields[3].kind == REDIS_INTEGER ? (size_t)fields[3].integer : 0;
    /* Rounded up. An entry from the future, after Redis's clock was set back, has no known age. */
    bool usable = !result->withheld && fields[1].integer >= 0 && fields[1].integer < UINT32_MAX;
    answer->age_ms = usable ? fields[1].integer + 1 : UINT32_MAX;
    return (answer->value.data || result->withheld) && unpack(fields[2].text, answer->stamp.versions, LEVELS);
}

bool script_result(enum shared_verb verb, const struct redis_reply *reply, struct script_result *result)
{
    *result = (struct script_result){.answer.version = VERSION_UNSETTLED};
    if (verb == SHARED_VERSION)
        return reply->kind == REDIS_TEXT &&
               (reply->text.len == 0 || unpack(reply->text, &result->answer.version, 1));
    if (verb == SHARED_GET)
        return reply->kind == REDIS_LIST &&
               (reply->count == 0 || (reply->count == 4 && read_entry(reply->elements, result)));
    if (verb == SHARED_CLAIM)
        result->answer.born = (uint64_t)reply->integer;
    result->answer.found = verb == SHARED_UNMARK && reply->integer == 1;
    result->full = verb == SHARED_STORE && reply->integer == 1;
    return reply->kind == REDIS_INTEGER;
}

bool notice_result(const struct redis_reply *reply, bool *took_sharded_channel)
{
    *took_sharded_channel = reply->integer == 1;
    return reply->kind == REDIS_INTEGER;
}

bool notice_parse(struct str message, struct cache_id *tag, uint64_t *sender)
{
    uint64_t numbers[3];
    if (!unpack(message, numbers, COUNT_OF(numbers)))
        return false;
    *tag = (struct cache_id){{numbers[0], numbers[1]}};
    *sender = numbers[2];
    return true;
}
