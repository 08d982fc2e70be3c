/* A sharded table with every kind of index, and an endpoint that reads its replies from a script. */
#ifndef TESTS_FUZZ_SCENE_H
#define TESTS_FUZZ_SCENE_H

#include "shard/api/call.h"
#include "tests/fuzz/fuzz.h"

/* `variant` is any byte. It chooses the layout, and the state of a reshard. */
const struct table *scene_table(unsigned char variant);

bool is_json(struct str text);
bool is_all_json(struct str lines);

/* Each line of `text` is a reply, an error if it has a __type. The script goes round, and after a while the
 * endpoint is down. Its first few tabs each stand for a slice's length of spaces, so that a short input can
 * give a large reply. Start with `{.text = text}`. */
struct script {
    struct str text, rest;
    unsigned replies, paddings; /* so far */
};

struct reply *script_reply(struct arena *arena, struct script *script);

/* Every call that the job makes must be JSON. */
void scene_run_job(struct job *job, struct str script);

/* `heading` is a variant and then an operation's name. False if there is no call to start. */
bool scene_parse_call(struct call *call, struct arena *arena, struct str heading, struct str body);

/* Parses and runs a call. A Query goes on for a few pages, with read-ahead. */
void scene_run_call(struct arena *arena, struct str heading, struct str body, struct str script);

#endif
