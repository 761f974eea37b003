/* From the options to a copy that the daemon holds. */
#include "cli/project/project.h"

#include "base/text.h"
#include "base/units.h"
#include "cli/api.h"
#include "cli/daemon.h"
#include "cli/fields.h"
#include "cli/memory/project_name.h"
#include "cli/path.h"
#include "cli/project/view.h"
#include "cli/review/transaction.h"
#include "wire/guest.h"

#include <errno.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>

static const char *objection_to(const char *directory, const char *hutch_home)
{
    const char *variable = getenv("HOME");
    AUTO_FREE char *home = variable ? realpath(variable, NULL) : NULL;
    struct statfs fs;
    if (strcmp(directory, "/") == 0)
        return "is the whole machine";
    if (home && strcmp(home, directory) == 0)
        return "is your home directory, with all your keys and settings";
    if (home && text_path_is_within(home, directory))
        return "holds your home directory, with all your keys and settings";
    if (text_path_is_within(directory, hutch_home))
        return "is in HUTCH_HOME, which holds other boxes' files and secrets";
    if (statfs(directory, &fs) == 0 && (fs.f_type == PROC_SUPER_MAGIC || fs.f_type == SYSFS_MAGIC))
        return "is the kernel's";
    return NULL;
}

static int check_directory(const char *given, struct project *out, struct err *e)
{
    const struct home *home = daemon_home(e);
    if (!home)
        return -1;
    struct stat st;
    out->directory = realpath(given, NULL);
    if (!out->directory || stat(out->directory, &st) < 0) {
        err_file(e, "--project: cannot open %s", given);
        return err_remedy(e, "Give the directory of a project.");
    }
    if (!S_ISDIR(st.st_mode)) {
        err_set(e, &ERR_INVALID, "--project: %s is not a directory", given);
        return err_remedy(e, "Give its directory, or show the one file with --in.");
    }
    const char *objection = objection_to(out->directory, home->path);
    if (!objection)
        return 0;
    err_set(e, &ERR_FORBIDDEN, "--project: %s %s", out->directory, objection);
    return err_remedy(e, "Give the directory of one project.");
}

/* From the project if it is there, otherwise from the working directory. */
static int add_shown(const char *given, struct project *out, struct err *e)
{
    AUTO_FREE char *within = path_join(out->directory, slice_str(given));
    AUTO_FREE char *real = given[0] == '/' ? NULL : realpath(within, NULL);
    if (!real)
        real = realpath(given, NULL);
    if (!real || !text_path_is_within(real, out->directory)) {
        err_set(e, &ERR_NOT_FOUND, "--show: the project has no %s", given);
        return err_remedy(e, "Give a path within %s; for a file elsewhere, use --in.",
                          out->directory);
    }
    const char *rest = real + strlen(out->directory);
    out->shown = mem_resize(out->shown, out->shown_count + 1, sizeof *out->shown);
    out->shown[out->shown_count++] = mem_strdup(rest + (*rest == '/'));
    return 0;
}

int project_prepare(const struct args *args, const struct grants *grants, struct project *out,
                    struct err *e)
{
    if (!args_has(args, OPT_PROJECT))
        return args_has(args, OPT_SHOW) ? args_misused(args, e, "--show needs --project") : 0;
    if (args_count(args, OPT_PROJECT) > 1)
        return args_misused(args, e, "a box has one --project");
    for (size_t i = 0; i < grants->count; i++) {
        const char *target = grants->items[i].place.target;
        if (!text_path_is_within(target, GUEST_PROJECT_DIR))
            continue;
        err_set(e, &ERR_CONFLICT, "the mount at %s would be inside the project", target);
        return err_remedy(e, "Mount it outside " GUEST_PROJECT_DIR ".");
    }
    if (check_directory(args_text(args, OPT_PROJECT), out, e) < 0)
        return -1;
    size_t cursor = 0;
    for (const char *given; (given = args_next(args, OPT_SHOW, &cursor));)
        if (add_shown(given, out, e) < 0)
            return -1;
    return 0;
}

struct upload {
    struct conn *conn;
    uint64_t sent, disk;
};

static int send_piece(void *upload, struct slice bytes, struct err *e)
{
    struct upload *u = upload;
    u->sent += bytes.len;
    if (u->sent > u->disk) {
        err_set(e, &ERR_DISK_FULL, "the project does not fit in the box's disk of %s",
                units_size(u->disk).text);
        return err_remedy(e, "Give a larger --disk, or a smaller directory.");
    }
    if (conn_send_chunk(u->conn, bytes))
        return 0;
    return conn_await(u->conn, e) < 0 ? -1 : err_set(e, &ERR_INTERNAL, "the upload ended early");
}

static struct buf baseline_url(const struct baseline *baseline, const char *suffix)
{
    return api_item_url("/v1/baselines/", baseline->room.name, suffix);
}

static int upload_tree(struct conn *conn, struct project *project, struct err *e)
{
    AUTO_BUF struct buf url = baseline_url(&project->baseline, "/tree");
    const struct request request = {
        .method = "PUT", .url = &url, .content_type = "application/x-tar", .chunked = true};
    struct upload upload = {.conn = conn, .disk = project->disk};
    __attribute__((cleanup(archive_free))) struct archive archive = {.send = send_piece,
                                                                     .context = &upload};
    if (conn_send(conn, &request, e) < 0 ||
        view_write(project, &archive, &project->baseline, e) < 0) {
        conn_close(conn);
        return -1;
    }
    conn_send_chunk(conn, slice_str(""));
    return conn_await(conn, e);
}

static int upload_manifest(struct conn *conn, const struct baseline *baseline, struct err *e)
{
    AUTO_BUF struct buf bytes = {.max = MANIFEST_MAX_SIZE};
    manifest_write(&baseline->manifest, &bytes);
    if (bytes.overflowed) {
        err_set(e, &ERR_TOO_LARGE, "the project has too many files that are not ignored");
        return err_remedy(e, "Name its build trees in .gitignore, or give a smaller directory.");
    }
    AUTO_BUF struct buf url = baseline_url(baseline, "/manifest");
    const struct request request = {.method = "PUT",
                                    .url = &url,
                                    .content_type = "application/octet-stream",
                                    .body = buf_slice(&bytes)};
    return baseline_save(baseline, buf_slice(&bytes), e) < 0 ? -1 : conn_request(conn, &request, e);
}

int project_upload(struct conn *conn, struct project *project, json_t *request, struct err *e)
{
    struct baseline *baseline = &project->baseline;
    apply_recover();
    for (struct retry retry = {0};;) {
        baseline_close(baseline);
        baseline->directory = mem_strdup(project->directory);
        if (workroom_make(&baseline->room, e) == 0 && upload_tree(conn, project, e) == 0 &&
            upload_manifest(conn, baseline, e) == 0)
            break;
        if (!retry_allows(&retry, e))
            return -1;
    }
    /* From here on, the daemon's word decides whether it is needed. */
    baseline->room.keep = true;
    json_object_set_new(request, "project", json_string(baseline->room.name));
    AUTO_FREE char *name = project_name_of(project->directory);
    json_object_set_new(request, "project_name", json_string(name));
    return 0;
}

void project_conclude(struct project *project, const json_t *box)
{
    /* Not the caller's connection, which may be holding the box. */
    AUTO_CONN struct conn conn = CONN_INIT;
    conn.never_starts_daemon = true;
    struct baseline *baseline = &project->baseline;
    struct err unused;
    if (box_id_is_valid(field_text(box, "id"))) {
        baseline_pin(baseline, field_text(box, "id"), &unused); /* or else the first diff does */
    } else if (baseline->room.path) {
        AUTO_BUF struct buf url = baseline_url(baseline, "");
        api_do(&conn, API_DELETE, &url, NULL, &unused);
    }
    baseline_close(baseline);
    workrooms_tidy(&conn);
}

void project_free(struct project *project)
{
    for (size_t i = 0; i < project->shown_count; i++)
        free(project->shown[i]);
    free(project->shown);
    free(project->directory);
    baseline_close(&project->baseline);
}
