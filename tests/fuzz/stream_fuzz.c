/* A byte that chooses the layout, then input for `tepid decode`. The same input is also a stored position,
 * and the replies that a stream's follower gets. */
#include "proxy/streams/decoder.h"
#include "shard/streams/follower.h"
#include "shard/streams/record.h"
#include "tests/fuzz/scene.h"

struct stream_scene {
    const struct table *table;
    struct str input;
};

static const struct table *give_table(void *scene, bool current, struct error *error)
{
    (void)current, (void)error;
    return ((struct stream_scene *)scene)->table;
}

static void run_job(void *scene, struct job *job)
{
    scene_run_job(job, ((struct stream_scene *)scene)->input);
    if (job->reply.status == 200 && job->reply.body.data)
        EXPECT(is_json(job->reply.body), job->reply.body);
}

static void decode(struct stream_scene *scene)
{
    struct infile infile;
    struct decoder decoder = {&infile, fopen("/dev/null", "w"), give_table, run_job, .context = scene};
    if (!infile_open(&infile, file_holding(scene->input), &(struct infile_options){0}) ||
        !decoder_run(&decoder))
        EXPECT(infile.error.message[0], scene->input);
    infile_close(&infile);
    (void)fclose(decoder.out);
}

static void visit_record(void *context, struct arena *arena, struct json record)
{
    const struct stream_scene *scene = context;
    stream_record_note_stray(&(struct strays){0}, arena, scene->table, record);
    stream_record_key(arena, scene->table, record, &(struct item_key){0});
}

static void follow(struct arena *arena, struct stream_scene *scene)
{
    struct str script = scene->input;
    struct follower follower = {STR("t"), visit_record, .context = scene};
    position_decode(&follower.position, take_line(&script), 1);
    for (int round = 0; round < 4; round++) {
        struct job job = {.arena = arena, .now_ms = 1};
        (round == 2 ? follower_discover : follower_poll)(&follower, &job);
        scene_run_job(&job, script);
        struct str position = position_encode(arena, &follower.position);
        EXPECT(is_json(position), position);
    }
    position_close(&follower.position);
}

void fuzz(struct arena *arena, struct str input)
{
    if (input.len == 0)
        return;
    struct stream_scene scene = {scene_table((unsigned char)input.data[0]), str_slice(input, 1, input.len)};
    decode(&scene);
    follow(arena, &scene);
}
