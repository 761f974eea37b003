#include "cli/image/commands.h"

#include "cli/api.h"
#include "cli/build/build.h"
#include "cli/fields.h"
#include "cli/image/archive.h"
#include "cli/image/obtain.h"
#include "cli/print.h"

#include <string.h>

struct short_id image_short_id(const char *id)
{
    struct short_id out;
    const char *digits = image_id_digits(id);
    snprintf(out.text, sizeof out.text, "%s", digits ? digits : "-");
    return out;
}

int image_check_operand(const char *name, struct err *e)
{
    return image_id_digits(name) ? 0 : image_name_parse(name, &(struct image_name){0}, e);
}

static void announce(const struct args *args, const json_t *image, const char *name)
{
    if (args_has(args, OPT_JSON))
        print_json(image);
    else
        print_line("%s", name ? name : field_text(image, "id"));
}

static int pull(const struct args *args, struct conn *conn, struct err *e)
{
    struct image_name name;
    if (image_name_parse(args->operands[0], &name, e) < 0)
        return -1;
    AUTO_JSON json_t *outcome =
        image_pull(conn, &(struct image_wish){.name = name.text, .args = args}, e);
    if (!outcome)
        return -1;
    const json_t *image = json_object_get(outcome, "image");
    if (!args_has(args, OPT_QUIET))
        print_note("%s %s, %s unpacked",
                   field_is_true(outcome, "changed") ? "pulled" : "up to date:",
                   image_short_id(field_text(image, "id")).text,
                   units_size((uint64_t)json_integer_at(image, "size")).text);
    announce(args, image, name.text);
    return 0;
}

static int import(const struct args *args, struct conn *conn, struct err *e)
{
    const char *given = args->operands[1];
    struct image_name name;
    if (given && image_name_parse(given, &name, e) < 0)
        return -1;
    AUTO_BUF struct buf url = api_url("/v1/images/import");
    api_query(&url, "name", given);
    AUTO_JSON json_t *image = archive_upload(conn, &url, args->operands[0], e);
    if (!image)
        return -1;
    const char *shown =
        given ? name.text : json_string_value(json_array_get(json_object_get(image, "names"), 0));
    if (!shown)
        print_note(
            "the archive has no name that is free; give it one with `hutch image tag %s NAME`",
            image_short_id(field_text(image, "id")).text);
    announce(args, image, shown);
    return 0;
}

static int export(const struct args *args, struct conn *conn, struct err *e)
{
    const char *name = args->operands[0];
    if (image_check_operand(name, e) < 0)
        return -1;
    AUTO_BUF struct buf record = image_url(name, ""), url = image_url(name, "/export");
    AUTO_JSON json_t *image = api_call(conn, API_GET, &record, NULL, e);
    bool whole = args_has(args, OPT_WHOLE);
    api_query(&url, "format", args_text(args, OPT_FORMAT));
    api_query(&url, "whole", whole ? "true" : NULL);
    if (!image || archive_download(conn, &url, args->operands[1], e) < 0)
        return -1;
    if (field_is_true(image, "on_host") && !whole)
        print_note("%s is based on `host`, so the archive has only its changes; --whole adds this "
                   "machine's /usr",
                   name);
    return 0;
}

static int tag(const struct args *args, struct conn *conn, struct err *e)
{
    struct image_name name;
    if (image_check_operand(args->operands[0], e) < 0 ||
        image_name_parse(args->operands[1], &name, e) < 0)
        return -1;
    AUTO_BUF struct buf url = image_url(args->operands[0], "/tag");
    AUTO_JSON json_t *body = json_pack("{s:s}", "name", name.text);
    AUTO_JSON json_t *image = api_call(conn, API_POST, &url, body, e);
    if (!image)
        return -1;
    announce(args, image, name.text);
    return 0;
}

static const struct command PULL = {
    .name = "image pull",
    .usage = "NAME [OPTIONS]",
    .summary = "Fetch an image from a registry, and print its name",
    .details =
        "NAME is [REGISTRY/]PATH[:TAG] or [REGISTRY/]PATH@sha256:DIGITS. It uses the logins of\n"
        "Docker, Podman and skopeo. A pull that was interrupted goes on where it stopped.",
    .examples = "hutch image pull debian:12\n"
                "hutch image pull registry.corp.example/team/tools:2 --ca corp.pem",
    .options = OPTION(OPT_PLAIN_HTTP) | OPTION(OPT_CA) | OPTION(OPT_QUIET) | OPTION(OPT_JSON),
    .min_operands = 1,
    .max_operands = 1,
    .run = pull,
};

static const struct command IMPORT = {
    .name = "image import",
    .usage = "FILE [NAME] [OPTIONS]",
    .summary = "Add an image from a root tar, or from an OCI or Docker archive",
    .details =
        "FILE may be `-`, for stdin. Without NAME, the image has the archive's own name, if no\n"
        "other image has it.",
    .examples = "hutch image import rootfs.tar.gz tools\n"
                "docker save app:1 | hutch image import - app:1",
    .options = OPTION(OPT_JSON),
    .min_operands = 1,
    .max_operands = 2,
    .run = import,
};

static const struct command EXPORT = {
    .name = "image export",
    .usage = "NAME [FILE] [OPTIONS]",
    .summary = "Write an image as an archive, to FILE or to stdout",
    .examples = "hutch image export tools tools.tar\n"
                "hutch image export tools --format docker | docker load",
    .options = OPTION(OPT_FORMAT) | OPTION(OPT_WHOLE),
    .min_operands = 1,
    .max_operands = 2,
    .run = export,
};

static const struct command TAG = {
    .name = "image tag",
    .usage = "NAME NEW [OPTIONS]",
    .summary = "Give an image another name",
    .examples = "hutch image tag registry.corp.example/team/tools:2 tools",
    .options = OPTION(OPT_JSON),
    .min_operands = 2,
    .max_operands = 2,
    .run = tag,
};

static const struct command IMAGE = {
    .name = "image",
    .usage = "pull|import|export|build|tag|ls|rm|prune ...",
    .summary = "Keep the images that boxes start from",
    .details = "--image NAME pulls an image that is not here, if NAME has a tag or a slash.",
    .examples = "hutch image pull debian:12\n"
                "hutch run --image debian:12 -- cat /etc/os-release",
    .actions = (const struct command *const[]){&PULL, &IMPORT, &EXPORT, &COMMAND_IMAGE_BUILD, &TAG,
                                               &COMMAND_IMAGE_LS, &COMMAND_IMAGE_RM,
                                               &COMMAND_IMAGE_PRUNE, NULL},
};

const struct command *const IMAGE_COMMANDS[] = {&IMAGE, NULL};
