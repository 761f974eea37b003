#include "cli/build/builder.h"

#include "base/blame.h"
#include "cli/build/paths.h"
#include "cli/fields.h"
#include "cli/new_process.h"
#include "cli/print.h"
#include "wire/tar.h"

#include <string.h>
#include <sys/stat.h>

/* Raise it when the same step would give other files. */
enum { KEY_VERSION = 1, LONGEST_SHOWN = 160, LONGEST_HISTORY = 1000 };

struct copying {
    json_t *sources; /* expanded */
    char *place, *owner, *mode;
    struct step_key key;
    struct copy_step *receiver; /* NULL while the files are only being hashed */
};

void step_announce(const struct builder *b, const struct instruction *in, const char *remark)
{
    AUTO_BUF struct buf text = {.max = LONGEST_SHOWN};
    for (const char *c = in->text; *c; c++)
        if (!strchr(" \t", *c) || !strchr(" \t", c[1]))
            buf_append(&text, *c == '\t' ? " " : c, 1);
    if (!b->quiet)
        print_note("line %d%s: %s%s", in->line, remark, buf_str(&text),
                   text.overflowed ? "..." : "");
}

/* What stands for an image in a key. `host` changes when its packages do. */
static json_t *identity_of(const json_t *image)
{
    static const char *const signs[] = {"/usr/bin", "/usr/lib", "/var/lib/dpkg/status"};
    json_t *identity = json_pack("[s]", json_text_at(image, "id", "host"));
    for (size_t i = 0; (!image || field_is_true(image, "on_host")) && i < ARRAY_LEN(signs); i++) {
        struct stat st = {0};
        stat(signs[i], &st);
        json_array_append_new(identity, json_integer(st.st_mtime));
    }
    return identity;
}

/* Takes `what`. */
static int begin_key(const struct stage *s, json_t *what, struct step_key *key, struct err *e)
{
    AUTO_JSON json_t *description = json_pack("[i,o,o,O,o]", KEY_VERSION, identity_of(s->image),
                                              stage_config(s), s->directories, what);
    return step_key_begin(key, description, e);
}

/* Takes the image, which may be NULL after a failure. */
static int move_on(struct stage *s, json_t *image)
{
    if (!image)
        return -1;
    json_decref(s->image);
    s->image = image;
    return json_array_clear(s->directories);
}

static json_t *find_step(struct builder *b, const char *key, struct err *e)
{
    AUTO_BUF struct buf url = api_url("/v1/images/steps/");
    buf_printf(&url, "%s", key);
    return api_call(b->conn, API_GET, &url, NULL, e);
}

/* 1 if the cache had it, 0 if it must be done, or -1. `in` may be NULL. */
static int take_from_cache(struct builder *b, struct stage *s, const struct instruction *in,
                           struct step_key *key, struct err *e)
{
    if (step_key_finish(key, e) < 0)
        return -1;
    bool looks = !args_has(b->args, OPT_NO_CACHE);
    json_t *image = looks ? find_step(b, key->text, e) : NULL;
    if (looks && !image && e->kind != &ERR_NO_IMAGE)
        return -1;
    if (in)
        step_announce(b, in, image ? ", cached" : "");
    return move_on(s, image) == 0;
}

static int commit(struct builder *b, struct stage *s, const struct step_box *box, const char *what,
                  const char *key, struct err *e)
{
    AUTO_BUF struct buf url = api_url("/v1/images/commit");
    AUTO_JSON json_t *body =
        json_pack("{s:s*,s:s,s:o,s:o,s:s}", "box", *box->id ? box->id : NULL, "parent",
                  json_text_at(s->image, "id", "host"), "config", stage_config(s), "created_by",
                  json_lossy_cut(what, LONGEST_HISTORY), "step", key);
    return move_on(s, api_call(b->conn, API_POST, &url, body, e));
}

static int open_box(struct builder *b, struct stage *s, bool online, struct step_box *box,
                    struct err *e)
{
    if (step_box_open(&b->boxes, s->image, online, box, e) < 0)
        return -1;
    size_t i;
    json_t *directory;
    json_array_foreach (s->directories, i, directory) {
        AUTO_COPY_STEP struct copy_step step = {0};
        json_t *words = json_pack("[s]", "mkdir");
        json_array_extend(words, directory);
        if (copy_step_start(box, words, &step, e) < 0 || copy_step_finish(&step, e) < 0)
            return err_blame(e, "WORKDIR %.200s", json_string_value(json_array_get(directory, 0)));
    }
    return 0;
}

int step_run(struct builder *b, struct stage *s, const struct instruction *in, struct err *e)
{
    const char *cwd = field_text(s->config, "WorkingDir");
    AUTO_JSON json_t *command = json_pack("{s:O,s:o,s:s}", "argv", in->words, "env",
                                          stage_new_variables(s), "cwd", *cwd ? cwd : "/");
    AUTO_STEP_KEY struct step_key key = {0};
    int cached =
        begin_key(s, json_copy(command), &key, e) < 0 ? -1 : take_from_cache(b, s, in, &key, e);
    if (cached)
        return cached < 0 ? -1 : 0;
    if (args_has(b->args, OPT_TIMEOUT))
        json_object_set_new(command, "timeout",
                            json_duration(args_number(b->args, OPT_TIMEOUT, 0)));
    AUTO_STEP_BOX struct step_box box = STEP_BOX_INIT;
    if (open_box(b, s, true, &box, e) < 0 ||
        step_box_run(&box, json_incref(command), field_text(s->config, "User"), b->quiet, e) < 0)
        return -1;
    return commit(b, s, &box, in->text, key.text, e);
}

int step_settle(struct builder *b, struct stage *s, struct err *e)
{
    AUTO_JSON json_t *config = stage_config(s);
    bool makes_directories = json_array_size(s->directories);
    if (!makes_directories && json_equal(config, json_object_get(s->image, "config")))
        return 0;
    AUTO_STEP_KEY struct step_key key = {0};
    int cached = begin_key(s, json_null(), &key, e) < 0 ? -1 : take_from_cache(b, s, NULL, &key, e);
    if (cached)
        return cached < 0 ? -1 : 0;
    AUTO_STEP_BOX struct step_box box = STEP_BOX_INIT;
    if (makes_directories && open_box(b, s, false, &box, e) < 0)
        return -1;
    return commit(b, s, &box, "settings", key.text, e);
}

json_t *step_scratch(struct builder *b, struct err *e)
{
    static const uint8_t empty_tar[2 * TAR_BLOCK];
    json_t *known = find_step(b, "scratch", e);
    if (known || e->kind != &ERR_NO_IMAGE)
        return known;
    AUTO_BUF struct buf import = api_url("/v1/images/import?named=false");
    const struct request request = {.method = "POST",
                                    .url = &import,
                                    .content_type = "application/x-tar",
                                    .body = slice_of(empty_tar, sizeof empty_tar)};
    AUTO_JSON json_t *image =
        conn_request(b->conn, &request, e) < 0 ? NULL : conn_read_json(b->conn, e);
    if (!image)
        return NULL;
    AUTO_BUF struct buf url = api_url("/v1/images/commit");
    AUTO_JSON json_t *body =
        json_pack("{s:s,s:{},s:s}", "parent", field_text(image, "id"), "config", "step", "scratch");
    return api_call(b->conn, API_POST, &url, body, e);
}

static void copying_free(struct copying *c)
{
    json_decref(c->sources);
    mem_drop(&c->place);
    mem_drop(&c->owner);
    mem_drop(&c->mode);
    step_key_free(&c->key);
}

/* It ends with a slash if it must be a directory. */
static char *place_of(const struct stage *s, const char *typed)
{
    AUTO_FREE char *path = paths_clean(field_text(s->config, "WorkingDir"), typed);
    const char *name = basename(typed);
    bool is_directory = !*name || strcmp(name, ".") == 0 || strcmp(name, "..") == 0;
    return mem_format("%s%s", path, is_directory && path[1] ? "/" : "");
}

static int expand_copy(const struct builder *b, const struct stage *s, const struct instruction *in,
                       struct copying *out, struct err *e)
{
    out->sources = json_array();
    size_t count = json_array_size(in->words);
    for (size_t i = 0; i < count; i++) {
        const char *typed = json_string_value(json_array_get(in->words, i));
        AUTO_FREE char *path = stage_expand(b, s, typed, in->is_json, e);
        if (!path)
            return -1;
        if (!*path) {
            err_set(e, &ERR_INVALID, "the path %.100s is empty", typed);
            return err_remedy(e, "Declare its variable in this stage, with ARG or ENV.");
        }
        if (i + 1 < count && !in->flags[COPY_FROM] && paths_climb_out(path)) {
            err_set(e, &ERR_ESCAPE, "%.200s is outside the context", path);
            return err_remedy(e,
                              "Build from a directory that holds it, with -f for the Dockerfile.");
        }
        if (i + 1 < count)
            json_array_append_new(out->sources, json_lossy(slice_str(path)));
        else
            out->place = place_of(s, path);
    }
    const char *owner = in->flags[COPY_CHOWN], *mode = in->flags[COPY_CHMOD];
    out->owner = stage_expand(b, s, owner ? owner : "", false, e);
    out->mode = out->owner ? stage_expand(b, s, mode ? mode : "", false, e) : NULL;
    return !out->mode || (mode && dockerfile_check_mode(out->mode, e) < 0) ? -1 : 0;
}

static int take_gathered(void *context, struct slice bytes, bool telling, struct err *e)
{
    struct copying *c = context;
    if (telling)
        step_key_add(&c->key, bytes);
    return c->receiver ? copy_step_write(c->receiver, bytes, e) : 0;
}

/* Begins the key afresh: it must name the files that were sent, though they change meanwhile. */
static int read_sources(struct builder *b, const struct stage *s, const struct stage *from,
                        struct copying *c, struct err *e)
{
    json_t *what = json_pack("[O,s,s,s,o]", c->sources, c->place, c->owner, c->mode,
                             from ? identity_of(from->image) : json_null());
    if (begin_key(s, what, &c->key, e) < 0)
        return -1;
    if (from)
        return 0;
    size_t count = json_array_size(c->sources);
    AUTO_FREE const char **patterns = (const char **)mem_resize(NULL, count, sizeof(char *));
    for (size_t i = 0; i < count; i++)
        patterns[i] = json_string_value(json_array_get(c->sources, i));
    const struct gather g = {b->context_fd, "the context", false, dockerignore_judge,
                             &b->ignore,    take_gathered, c};
    return gather_run(&g, patterns, count, e);
}

static int pass_on(void *receiver, bool is_stderr, struct slice bytes, struct err *e)
{
    (void)is_stderr;
    return copy_step_write(receiver, bytes, e);
}

static int send_from_box(struct builder *b, const struct stage *from, struct copying *c,
                         struct err *e)
{
    AUTO_STEP_BOX struct step_box box = STEP_BOX_INIT;
    AUTO_COPY_STEP struct copy_step sender = {0};
    if (step_box_open(&b->boxes, from->image, false, &box, e) < 0)
        return -1;
    json_t *words = json_pack("[s]", "get");
    json_array_extend(words, c->sources);
    if (copy_step_start(&box, words, &sender, e) < 0)
        return -1;
    sender.sink = pass_on;
    sender.context = c->receiver;
    return copy_step_finish(&sender, e);
}

int step_copy(struct builder *b, struct stage *s, const struct instruction *in,
              const struct stage *from, struct err *e)
{
    __attribute__((cleanup(copying_free))) struct copying c = {0};
    int found = expand_copy(b, s, in, &c, e) < 0 ? -1 : read_sources(b, s, from, &c, e);
    int cached = found < 0 ? -1 : take_from_cache(b, s, in, &c.key, e);
    if (!found && !from && cached >= 0)
        print_note("warning: %s:%d: no file matches", b->file.name, in->line);
    if (cached)
        return cached < 0 ? -1 : 0;
    AUTO_STEP_BOX struct step_box box = STEP_BOX_INIT;
    AUTO_COPY_STEP struct copy_step receiver = {0};
    c.receiver = &receiver;
    if (open_box(b, s, false, &box, e) < 0 ||
        copy_step_start(&box, json_pack("[s,s,s,s]", "put", c.place, c.owner, c.mode), &receiver,
                        e) < 0 ||
        read_sources(b, s, from, &c, e) < 0 || (from && send_from_box(b, from, &c, e) < 0) ||
        copy_step_finish(&receiver, e) < 0 || step_key_finish(&c.key, e) < 0)
        return -1;
    return commit(b, s, &box, in->text, c.key.text, e);
}
