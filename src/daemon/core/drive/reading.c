/* Reading and listing the drive. */
#include "daemon/core/drive/drive.h"

#include "base/clock.h"
#include "base/mem.h"
#include "base/text.h"
#include "daemon/core/drive/contents.h"
#include "daemon/store/drive.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { TURN_MS = 5 };

int drive_lacks(const char *path, struct err *e)
{
    err_set(e, &ERR_NOT_FOUND, "the drive has no file '%.300s'", path);
    return err_remedy(e, "List the drive to see what it has.");
}

int drive_open(const struct drive_caller *caller, const char *path, int64_t version, struct err *e)
{
    int directory = drive_caller_check(caller, DRIVE_READ, path, e) < 0 ? -1 : drive_contents(e);
    if (directory < 0)
        return -1;
    AUTO_FREE char *content = NULL;
    AUTO_JSON json_t *entry = store_find_drive_version(path, version, &content);
    if (!entry && !version)
        return drive_lacks(path, e);
    if (!entry || !*content) {
        err_set(e, &ERR_NOT_FOUND,
                entry ? "'%.300s' was removed from the drive in version %" PRId64
                      : "'%.300s' has no version %" PRId64,
                path, entry ? json_integer_at(entry, "version") : version);
        return err_remedy(e, "Choose a version from its history, which `hutch drive log` shows.");
    }
    int fd = openat(directory, content, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return err_sys(e, "open the content of '%.300s'", path);
    drive_caller_record(
        caller, "drive.read",
        json_pack("{s:s,s:O}", "path", path, "version", json_object_get(entry, "version")));
    return fd;
}

bool drive_list(const struct drive_caller *caller, struct drive_listing *listing)
{
    for (int64_t turn_ends = clock_steady_ms() + TURN_MS; clock_steady_ms() < turn_ends;) {
        AUTO_JSON json_t *entry =
            store_next_drive_path(listing->prefix, listing->after ? listing->after : "");
        const char *path = json_text_at(entry, "path", NULL);
        if (!path || !text_starts_with(path, listing->prefix))
            return true;
        bool is_shown =
            (listing->with_removed || !json_is_true(json_object_get(entry, "removed"))) &&
            drive_caller_may(caller, DRIVE_READ, path);
        listing->more = is_shown && json_array_size(listing->items) == listing->limit;
        if (listing->more)
            return true;
        if (is_shown)
            json_array_append(listing->items, entry);
        free(listing->after);
        listing->after = mem_strdup(path);
    }
    return false;
}

json_t *drive_history(const struct drive_caller *caller, const char *path, int64_t after,
                      size_t limit, struct err *e)
{
    if (drive_caller_check(caller, DRIVE_READ, path, e) < 0)
        return NULL;
    AUTO_JSON json_t *latest = store_find_drive_version(path, 0, NULL);
    if (!latest) {
        drive_lacks(path, e);
        return NULL;
    }
    json_t *versions = json_array();
    for (json_t *entry;
         json_array_size(versions) < limit && (entry = store_next_drive_version(path, after));) {
        after = json_integer_at(entry, "version");
        json_array_append_new(versions, entry);
    }
    return versions;
}
