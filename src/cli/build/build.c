#include "cli/build/build.h"

#include "base/fd.h"
#include "base/text.h"
#include "cli/build/builder.h"
#include "cli/daemon.h"
#include "cli/fields.h"
#include "cli/image/obtain.h"
#include "cli/path.h"
#include "cli/print.h"
#include "wire/image_name.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define BASE_VARIABLE "HUTCH_BASE_IMAGE"

static int read_text(const char *path, struct buf *out, struct err *e)
{
    if (file_read(AT_FDCWD, strcmp(path, "-") == 0 ? "/dev/stdin" : path, out) == 0)
        return 0;
    if (errno != ENOBUFS)
        return err_file(e, "cannot read %s", path);
    err_set(e, &ERR_TOO_LARGE, "%s is larger than %s", path, units_size(out->max).text);
    return err_remedy(e, "Check that it is the right file.");
}

/* One that is named after the Dockerfile comes first. */
static int read_ignore(struct builder *b, const char *context, struct err *e)
{
    AUTO_FREE char *own = mem_format("%s.dockerignore", b->file.name);
    AUTO_FREE char *shared = path_join(context, slice_str(".dockerignore"));
    bool has_own = faccessat(AT_FDCWD, own, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
    if (!has_own && faccessat(AT_FDCWD, shared, F_OK, AT_SYMLINK_NOFOLLOW) < 0)
        return 0;
    AUTO_BUF struct buf text = {.max = DOCKERIGNORE_MAX_SIZE};
    const char *path = has_own ? own : shared;
    return read_text(path, &text, e) < 0
               ? -1
               : dockerignore_parse(path, buf_slice(&text), &b->ignore, e);
}

/* A COPY of the whole context would put the sealed secrets, and their key, in the image. */
static int check_context(struct builder *b, const char *context, struct err *e)
{
    const struct home *home = daemon_home(e);
    AUTO_FREE char *real = realpath(context, NULL);
    if (!home || !real)
        return home ? err_file(e, "cannot open the context %s", context) : -1;
    size_t len = strcmp(real, "/") == 0 ? 0 : strlen(real);
    bool holds_home = !len || text_path_is_within(home->path, real);
    if (!text_path_is_within(real, home->path) &&
        (!holds_home || dockerignore_judge(&b->ignore, home->path + len + 1) == GATHER_LEAVE))
        return 0;
    err_set(e, &ERR_FORBIDDEN, "the context %s would expose hutch's own state in %s", context,
            home->path);
    return err_remedy(e, "Build from a narrower directory, or list that one in .dockerignore.");
}

static int read_context(struct builder *b, const char *context, const char *file, struct err *e)
{
    b->context_fd = open(context, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (b->context_fd < 0) {
        err_file(e, "cannot open the context %s", context);
        return err_remedy(e, "Give a directory, and name a Dockerfile elsewhere with -f.");
    }
    AUTO_BUF struct buf text = {.max = DOCKERFILE_MAX_SIZE};
    if (read_text(file, &text, e) < 0)
        return e->kind == &ERR_NOT_FOUND ? err_remedy(e, "Name the Dockerfile with -f.") : -1;
    if (dockerfile_parse(file, buf_slice(&text), &b->file, e) < 0 || read_ignore(b, context, e) < 0)
        return -1;
    return check_context(b, context, e);
}

static int read_build_args(struct builder *b, struct err *e)
{
    size_t cursor = 0;
    for (const char *text; (text = args_next(b->args, OPT_BUILD_ARG, &cursor));) {
        AUTO_FREE char *name = slice_dup(slice_of(text, strcspn(text, "=")));
        const char *value = text[strlen(name)] ? text + strlen(name) + 1 : getenv(name);
        if (json_object_set_new(b->given, name, json_string(value)) < 0)
            return err_set(e, &ERR_INVALID, "--build-arg %.100s is not UTF-8", name);
    }
    return 0;
}

/* Takes the image. */
static json_t *give_name(struct conn *conn, json_t *image, const char *name, struct err *e)
{
    AUTO_JSON json_t *taken = image;
    AUTO_BUF struct buf url = image_url(field_text(taken, "id"), "/tag");
    AUTO_JSON json_t *body = json_pack("{s:s}", "name", name);
    return api_call(conn, API_POST, &url, body, e);
}

static const char BASE_TEXT[] = {
#include "cli/build/base.inc"
    0};
static const char INTERPRETER_TEXT[] = {
#include "cli/build/code-interpreter.inc"
    0};
static const char BROWSER_TEXT[] = {
#include "cli/build/browser.inc"
    0};
static const char DESKTOP_TEXT[] = {
#include "cli/build/desktop.inc"
    0};

enum { MOST_PRESETS = 2 };
/* All are built from the first. */
static const struct shipped {
    const char *name, *dockerfile, *presets[MOST_PRESETS];
} SHIPPED[] = {
    {IMAGE_BASE, BASE_TEXT, {"@apt"}},
    {IMAGE_INTERPRETER, INTERPRETER_TEXT, {"@pip"}},
    {IMAGE_BROWSER, BROWSER_TEXT, {"@apt", "@pip"}},
    {IMAGE_DESKTOP, DESKTOP_TEXT, {"@apt"}},
};

static const struct shipped *find_shipped(const char *text)
{
    struct image_name name;
    if (image_name_parse(text, &name, &(struct err){0}) < 0 || !name.shipped)
        return NULL;
    name.text[strcspn(name.text, ":")] = '\0';
    for (size_t i = 0; i < ARRAY_LEN(SHIPPED); i++)
        if (strcmp(name.text, SHIPPED[i].name) == 0)
            return &SHIPPED[i];
    return NULL;
}

static json_t *run_shipped(const struct shipped *shipped, const struct args *args,
                           struct conn *conn, bool quiet, struct err *e)
{
    AUTO_FREE struct given_option *options =
        mem_resize(NULL, args->option_count + MOST_PRESETS, sizeof *options);
    struct args with_preset = *args;
    for (size_t i = 0; i < args->option_count; i++)
        options[i] = args->options[i];
    for (size_t i = 0; i < MOST_PRESETS && shipped->presets[i]; i++)
        options[with_preset.option_count++] =
            (struct given_option){.id = OPT_ALLOW, .text = shipped->presets[i]};
    with_preset.options = options;
    AUTO_BUILDER struct builder b = {&with_preset, conn, quiet, .context_fd = -1,
                                     .given = json_object()};
    const char *base = getenv(BASE_VARIABLE);
    if (shipped == SHIPPED && base && *base)
        json_object_set_new(b.given, "BASE", json_lossy(slice_str(base)));
    AUTO_FREE char *path = mem_format("images/%s/Dockerfile", shipped->name);
    if (read_build_args(&b, e) < 0 ||
        dockerfile_parse(path, slice_str(shipped->dockerfile), &b.file, e) < 0)
        return NULL;
    return builder_run(&b, e);
}

static int lock_shipped(const char *name, struct err *e)
{
    const struct home *home = daemon_home(e);
    if (!home)
        return -1;
    AUTO_FREE char *lock = mem_format("%s.lock", name);
    AUTO_FD int fd = openat(home->fd, lock, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) < 0)
        print_note("waiting for another hutch to build the image `%s`", name);
    if (fd < 0 || TEMP_FAILURE_RETRY(flock(fd, LOCK_EX)) < 0)
        return err_file(e, "cannot lock %s/%s", home->path, lock);
    return fd_take(&fd);
}

int build_shipped(const char *name, const struct args *args, struct conn *conn, bool quiet,
                  struct err *e)
{
    const struct shipped *shipped = find_shipped(name);
    AUTO_FD int lock = lock_shipped(shipped->name, e);
    if (lock < 0)
        return -1;
    AUTO_BUF struct buf url = image_url(shipped->name, "");
    AUTO_JSON json_t *image = api_call(conn, API_GET, &url, NULL, e);
    if (image || e->kind != &ERR_NO_IMAGE)
        return image ? 0 : -1;
    const char *base = getenv(BASE_VARIABLE);
    if (base && find_shipped(base)) {
        err_set(e, &ERR_INVALID, "the image `base` cannot be built from itself");
        return err_remedy(e, "Unset " BASE_VARIABLE ", or name an image that has apt.");
    }
    const char *usual = base && *base ? base : "Debian (" BASE_VARIABLE " names another)";
    const char *second = shipped->presets[1];
    print_note("building the image `%s` from %s, with packages from %s%s%s. This takes a few "
               "minutes, once.",
               shipped->name, shipped == SHIPPED ? usual : "`base`", shipped->presets[0],
               second ? " and " : "", second ? second : "");
    AUTO_FREE struct given_option *kept = mem_resize(NULL, args->option_count + 1, sizeof *kept);
    struct args fewer = {.command = &COMMAND_IMAGE_BUILD, .options = kept};
    for (size_t i = 0; i < args->option_count; i++)
        if (args->options[i].id == OPT_CA || args->options[i].id == OPT_PLAIN_HTTP)
            kept[fewer.option_count++] = args->options[i];
    image = run_shipped(shipped, &fewer, conn, quiet || args_has(args, OPT_QUIET), e);
    image = image ? give_name(conn, image, shipped->name, e) : NULL;
    return image ? 0 : -1;
}

static json_t *build_directory(const struct args *args, struct conn *conn, struct err *e)
{
    const char *context = args->operands[0];
    AUTO_FREE char *usual = path_join(context, slice_str("Dockerfile"));
    const char *file = args_has(args, OPT_DOCKERFILE) ? args_text(args, OPT_DOCKERFILE) : usual;
    AUTO_BUILDER struct builder b = {args, conn, args_has(args, OPT_QUIET), .context_fd = -1,
                                     .given = json_object()};
    if (read_build_args(&b, e) < 0 || read_context(&b, context, file, e) < 0)
        return NULL;
    return builder_run(&b, e);
}

static const struct shipped *meant_shipped(const struct args *args)
{
    const char *word = args->operands[0];
    bool is_word =
        !strpbrk(word, "/:") && !args_has(args, OPT_DOCKERFILE) && access(word, F_OK) < 0;
    return is_word ? find_shipped(word) : NULL;
}

static int build(const struct args *args, struct conn *conn, struct err *e)
{
    const struct shipped *shipped = meant_shipped(args);
    AUTO_JSON json_t *names = json_array();
    struct image_name name;
    size_t cursor = 0;
    for (const char *text; (text = args_next(args, OPT_TAG, &cursor));) {
        if (image_name_parse(text, &name, e) < 0)
            return -1;
        json_array_append_new(names, json_string(name.text));
    }
    if (shipped && !json_array_size(names))
        json_array_append_new(names, json_sprintf("%s:latest", shipped->name));
    AUTO_JSON json_t *image = shipped
                                  ? run_shipped(shipped, args, conn, args_has(args, OPT_QUIET), e)
                                  : build_directory(args, conn, e);
    for (size_t i = 0; image && i < json_array_size(names); i++)
        image = give_name(conn, image, json_string_value(json_array_get(names, i)), e);
    if (!image)
        return -1;
    const char *first = json_string_value(json_array_get(names, 0));
    if (args_has(args, OPT_JSON))
        print_json(image);
    else
        print_line("%s", first ? first : field_text(image, "id"));
    return 0;
}

const struct command COMMAND_IMAGE_BUILD = {
    .name = "image build",
    .usage = "DIR [OPTIONS]",
    .summary = "Build an image from a Dockerfile, and print its name",
    .details =
        "It knows FROM, RUN, COPY, ENV, ARG, WORKDIR, USER, CMD and ENTRYPOINT. Each step runs\n"
        "in a box, with no network but what --allow gives, and is cached. With the name of a\n"
        "shipped image for DIR, such as `base` or `browser`, it builds that.",
    .examples = "hutch image build -t tools --allow @apt --allow @pip .\n"
                "hutch image build -t app -f docker/Dockerfile --target test .\n"
                "hutch image build base --no-cache --build-arg BASE=ubuntu:24.04",
    .options = OPTION(OPT_TAG) | OPTION(OPT_DOCKERFILE) | OPTION(OPT_BUILD_ARG) |
               OPTION(OPT_TARGET) | OPTION(OPT_NO_CACHE) | OPTION(OPT_TIMEOUT) |
               OPTION(OPT_PLAIN_HTTP) | OPTION(OPT_QUIET) | OPTION(OPT_JSON) | OPTION(OPT_ALLOW) |
               OPTION(OPT_SECRET) | OPTION(OPT_CA) | OPTION(OPT_POLICY) | OPTION(OPT_PROFILE) |
               OPTION(OPT_CPUS) | OPTION(OPT_MEMORY) | OPTION(OPT_DISK) | OPTION(OPT_PIDS) |
               OPTION(OPT_SESSION) | OPTION(OPT_WORKFLOW) | OPTION(OPT_LABEL) |
               OPTION(OPT_ISOLATION) | OPTION(OPT_EMULATE),
    .min_operands = 1,
    .max_operands = 1,
    .run = build,
};
