#include "daemon/core/broker/drive_tools.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/text.h"
#include "daemon/core/door/manifest.h"
#include "daemon/core/drive/drive.h"
#include "daemon/core/memory/intake.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_READ = 1024 * 1024, PAGE = 200 };

struct drive_use {
    struct box *box;
    const char *tool, *path;
    const json_t *arguments;
    struct task *owner, timer;
    struct drive_caller caller;
    struct link link;
    json_t *manifest;
    bool is_admitted;
    int64_t turn;
    struct drive_listing listing;
    struct drive_change *change;
};

static json_t *text_argument(const char *description)
{
    return json_pack("{s:s,s:s}", "type", "string", "description", description);
}

static json_t *version_argument(const char *description)
{
    return json_pack("{s:s,s:i,s:s}", "type", "integer", "minimum", 0, "description", description);
}

/* Takes the last two. */
static void define(json_t *tools, const char *name, const char *description, json_t *properties,
                   json_t *required)
{
    json_array_append_new(tools, json_pack("{s:s,s:s,s:{s:s,s:o,s:o,s:b}}", "name", name,
                                           "description", description, "inputSchema", "type",
                                           "object", "properties", properties, "required", required,
                                           "additionalProperties", false));
}

json_t *drive_tools(const struct box *box)
{
    const json_t *rules = json_object_get(box->door.grants.policy, "drive");
    const char *path = "Relative, such as reports/summary.md.";
    const char *only_if =
        "Fail unless this is the latest version; 0 if there is to be no such file.";
    json_t *tools = json_array();
    if (json_array_size(json_object_get(rules, "read"))) {
        define(tools, "drive.list", "List the files on the drive, which outlives this box.",
               json_pack("{s:o,s:o}", "prefix", text_argument("Only paths that start with this."),
                         "after", text_argument("The `next` of the page before.")),
               json_array());
        define(tools, "drive.read", "Read a text file of at most 1 MiB from the drive.",
               json_pack("{s:o,s:o}", "path", text_argument(path), "version",
                         version_argument("The latest by default.")),
               json_pack("[s]", "path"));
    }
    if (json_array_size(json_object_get(rules, "write"))) {
        define(tools, "drive.write", "Write a new version of a text file to the drive.",
               json_pack("{s:o,s:o,s:o}", "path", text_argument(path), "content",
                         text_argument("All of the file."), "if_version",
                         version_argument(only_if)),
               json_pack("[s,s]", "path", "content"));
        define(tools, "drive.remove", "Remove a file from the drive. Its earlier versions stay.",
               json_pack("{s:o,s:o}", "path", text_argument(path), "if_version",
                         version_argument(only_if)),
               json_pack("[s]", "path"));
    }
    return tools;
}

static void wake(void *task)
{
    task_wake(task);
}

struct drive_use *drive_use_begin(struct box *box, const char *tool, const json_t *arguments,
                                  struct task *owner)
{
    struct drive_use *use = mem_zalloc(sizeof *use);
    *use = (struct drive_use){.box = box,
                              .tool = tool,
                              .path = json_text_at(arguments, "path", ""),
                              .arguments = arguments,
                              .owner = owner,
                              .caller = {box->principal, box, NULL},
                              .link.fd = -1};
    use->turn = drive_caller_take_turn(&use->caller);
    task_init(&use->timer, wake, owner);
    return use;
}

static int64_t version_at(const struct drive_use *use, const char *key, int64_t usual)
{
    const json_t *given = json_object_get(use->arguments, key);
    double number = json_number_value(given);
    return !given ? usual : number < 1e15 ? (int64_t)number : INT64_MAX;
}

static int list(struct drive_use *use, json_t **out)
{
    struct drive_listing *listing = &use->listing;
    const char *after = json_text_at(use->arguments, "after", NULL);
    if (!listing->items)
        *listing = (struct drive_listing){.prefix = json_text_at(use->arguments, "prefix", ""),
                                          .limit = PAGE,
                                          .items = json_array(),
                                          .after = after ? mem_strdup(after) : NULL};
    if (!drive_list(&use->caller, listing)) {
        task_wake_in(&use->timer, 0);
        return 0;
    }
    intake_note(use->box, INTAKE_DRIVE);
    const char *last = json_text_at(json_array_get(listing->items, PAGE - 1), "path", NULL);
    *out = json_pack("{s:O,s:s?}", "items", listing->items, "next", listing->more ? last : NULL);
    return 1;
}

static int read_text(struct drive_use *use, json_t **out, struct err *e)
{
    AUTO_FD int fd = drive_open(&use->caller, use->path, version_at(use, "version", 0), e);
    AUTO_BUF struct buf content = {.max = MAX_READ + 1};
    ssize_t n = 1;
    while (fd >= 0 && n > 0 && content.len <= MAX_READ)
        n = fd_read_into(fd, &content, content.max - content.len);
    if (fd < 0 || n < 0)
        return fd < 0 ? -1 : err_sys(e, "read the drive");
    if (content.len > MAX_READ || !text_is_utf8(buf_slice(&content))) {
        err_set(e, &ERR_TOO_LARGE, "that file is no text of at most 1 MiB");
        return err_remedy(e, "In the box, GET it from http://hutch.internal/drive/PATH.");
    }
    intake_note(use->box, INTAKE_DRIVE);
    *out = json_pack("{s:s,s:o}", "path", use->path, "content", json_lossy(buf_slice(&content)));
    return 1;
}

static int change(struct drive_use *use, json_t **out, struct err *e)
{
    const json_t *content = json_object_get(use->arguments, "content");
    if (!use->change) {
        use->change =
            drive_change_begin(&use->caller, content ? DRIVE_PUT : DRIVE_REMOVE, use->path,
                               version_at(use, "if_version", DRIVE_ANY_VERSION), e);
        struct slice bytes = json_slice(content);
        if (!use->change || (bytes.len && drive_change_write(use->change, bytes, e) < 0))
            return -1;
    }
    return drive_change_finish(use->change, use->owner, out, e);
}

int drive_use_step(struct drive_use *use, json_t **out, struct err *e)
{
    int64_t wait = use->turn - clock_steady_ms();
    if (wait > 0) {
        task_wake_in(&use->timer, wait);
        return 0;
    }
    int status = use->is_admitted ? 1 : manifest_fetch(&use->link, use->owner, &use->manifest, e);
    if (status <= 0)
        return status;
    use->is_admitted = true;
    use->caller.manifest = use->manifest;
    if (strcmp(use->tool, "drive.list") == 0)
        return list(use, out);
    if (strlen(use->path) != json_string_length(json_object_get(use->arguments, "path")))
        return err_set(e, &ERR_INVALID, "a path cannot hold a NUL");
    return strcmp(use->tool, "drive.read") == 0 ? read_text(use, out, e) : change(use, out, e);
}

void drive_use_free(struct drive_use *use)
{
    if (!use)
        return;
    drive_change_free(use->change);
    task_drop(&use->timer);
    link_close(&use->link);
    json_decref(use->manifest);
    json_decref(use->listing.items);
    free(use->listing.after);
    free(use);
}
