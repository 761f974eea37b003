/* Changing the drive. A version's bytes reach the disk before its record, and that before the
 * answer. */
#include "daemon/core/drive/drive.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/text.h"
#include "base/units.h"
#include "daemon/core/drive/contents.h"
#include "daemon/store/drive.h"
#include "daemon/store/store.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

static const uint64_t VERSION_COST = KIB(4); /* so that empty files use up an allowance too */
static const uint64_t ROOM_FOR_STATE = MIB(64);

struct drive_change {
    LIST_ENTRY(drive_change) link; /* until it is stored */
    const struct drive_caller *caller;
    enum drive_change_kind kind;
    const char *path;
    int64_t if_version;
    int directory, fd;
    char content[CONTENT_NAME_SIZE];
    EVP_MD_CTX *digest;
    uint64_t size;
    struct flush *flush;
    json_t *entry; /* once it is stored */
    json_t *purged;
};

static LIST_HEAD(, drive_change) unstored;

static const char *family_of(const struct drive_change *change)
{
    const struct box *box = change->caller->box;
    return box ? json_text_at(box->settings, "family", box->id) : "";
}

static int check_allowance(const struct drive_change *change, struct err *e)
{
    const struct drive_caller *caller = change->caller;
    if (!caller->box)
        return 0;
    uint64_t used = store_get_drive_use(family_of(change));
    const struct drive_change *other;
    LIST_FOREACH (other, &unstored, link)
        if (strcmp(family_of(other), family_of(change)) == 0)
            used += other->size + VERSION_COST;
    uint64_t most = drive_max_write(json_object_get(caller->box->door.grants.policy, "drive"),
                                    caller->manifest, caller->principal);
    if (used <= most)
        return 0;
    drive_caller_record(caller, "limit.hit",
                        json_pack("{s:s,s:I}", "limit", "drive", "value", (json_int_t)most));
    err_set(e, &ERR_LIMIT, "this box and its forks may write %s to the drive in all",
            units_size(most).text);
    return err_remedy(e,
                      "Write less, or ask the operator to raise `drive.max_write` in the profile.");
}

/* With no room for its own state, the daemon could serve nobody. */
static int check_room(const struct drive_change *change, struct err *e)
{
    struct statvfs disk;
    if (fstatvfs(change->directory, &disk) < 0 || disk.f_blocks == 0 ||
        (uint64_t)disk.f_bavail * disk.f_frsize >= ROOM_FOR_STATE)
        return 0;
    err_set(e, &ERR_DISK_FULL, "the disk that holds the drive has less than %s free",
            units_size(ROOM_FOR_STATE).text);
    return err_remedy(e,
                      "Free some space under HUTCH_HOME; `hutch drive rm --purge` erases a file.");
}

static int check_latest(const struct drive_change *change, const json_t *latest, struct err *e)
{
    bool exists = latest && !json_is_true(json_object_get(latest, "removed"));
    int64_t version = exists ? json_integer_at(latest, "version") : 0;
    if (change->kind == DRIVE_PURGE ? !latest : change->kind == DRIVE_REMOVE && !exists)
        return drive_lacks(change->path, e);
    if (change->if_version == DRIVE_ANY_VERSION || change->if_version == version)
        return 0;
    err_set(e, &ERR_CONFLICT, "'%.300s' is at version %" PRId64 ", not %" PRId64, change->path,
            version, change->if_version);
    return err_remedy(e, "Read the latest version, and base your change on that.");
}

static int prepare(struct drive_change *change, struct err *e)
{
    if (drive_caller_check(change->caller, DRIVE_WRITE, change->path, e) < 0)
        return -1;
    if (change->kind == DRIVE_PURGE && change->caller->box)
        return err_set(e, &ERR_INVALID, "a box cannot erase a file's history");
    AUTO_JSON json_t *latest = store_find_drive_version(change->path, 0, NULL);
    change->directory = drive_contents(e);
    if (change->directory < 0 || check_latest(change, latest, e) < 0 ||
        check_allowance(change, e) < 0)
        return -1;
    if (change->kind != DRIVE_PUT)
        return 0;
    drive_contents_name(change->content);
    change->fd =
        openat(change->directory, change->content, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (change->fd < 0)
        return err_sys(e, "make a file on the drive");
    change->digest = EVP_MD_CTX_new();
    if (!change->digest || !EVP_DigestInit_ex(change->digest, EVP_sha256(), NULL))
        return err_set(e, &ERR_INTERNAL, "cannot compute SHA-256");
    return check_room(change, e);
}

struct drive_change *drive_change_begin(const struct drive_caller *caller,
                                        enum drive_change_kind kind, const char *path,
                                        int64_t if_version, struct err *e)
{
    struct drive_change *change = mem_zalloc(sizeof *change);
    *change = (struct drive_change){
        .caller = caller, .kind = kind, .path = path, .if_version = if_version, .fd = -1};
    LIST_INSERT_HEAD(&unstored, change, link);
    if (prepare(change, e) == 0)
        return change;
    drive_change_free(change);
    return NULL;
}

int drive_change_write(struct drive_change *change, struct slice bytes, struct err *e)
{
    change->size += bytes.len;
    if (check_allowance(change, e) < 0 || check_room(change, e) < 0)
        return -1;
    if (fd_write_all(change->fd, bytes.ptr, bytes.len) < 0)
        return err_sys(e, "write to the drive");
    EVP_DigestUpdate(change->digest, bytes.ptr, bytes.len);
    return 0;
}

static json_t *finish_digest(EVP_MD_CTX *digest)
{
    uint8_t sum[SHA256_DIGEST_LENGTH];
    AUTO_BUF struct buf hex = {.max = 2 * sizeof sum};
    if (!digest || !EVP_DigestFinal_ex(digest, sum, NULL))
        return json_null();
    text_hex_encode(&hex, slice_of(sum, sizeof sum));
    return json_string(buf_str(&hex));
}

static int store(struct drive_change *change, struct err *e)
{
    static const char *const events[] = {"drive.written", "drive.removed", "drive.purged"};
    AUTO_JSON json_t *latest = store_find_drive_version(change->path, 0, NULL);
    if (check_latest(change, latest, e) < 0)
        return -1;
    LIST_REMOVE(change, link);
    json_t *data =
        json_pack("{s:s,s:I,s:I,s:o}", "path", change->path, "version",
                  (json_int_t)json_integer_at(latest, "version") + (change->kind != DRIVE_PURGE),
                  "size", (json_int_t)change->size, "sha256", finish_digest(change->digest));
    change->entry =
        json_pack("{s:b,s:s,s:o}", "removed", change->kind != DRIVE_PUT, "created_at",
                  clock_format(clock_wall_ms()).text, "by", drive_caller_describe(change->caller));
    json_object_update(change->entry, data);
    drive_caller_record(change->caller, events[change->kind], data);
    if (change->kind == DRIVE_PURGE)
        change->purged = store_delete_drive_path(change->path);
    else
        store_add_drive_version(change->entry, change->kind == DRIVE_PUT ? change->content : NULL);
    if (change->caller->box)
        store_add_drive_use(family_of(change), change->size + VERSION_COST);
    return 0;
}

/* The state directory too, since the drive's own may be new. */
static struct flush *flush_content(const struct drive_change *change, struct task *owner,
                                   struct err *e)
{
    AUTO_FD int state = open(".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    const int fds[] = {change->directory, state, change->fd};
    return flush_start(fds, ARRAY_LEN(fds) - (change->fd < 0), owner, e);
}

int drive_change_finish(struct drive_change *change, struct task *owner, json_t **entry,
                        struct err *e)
{
    if (!change->flush)
        change->flush = flush_content(change, owner, e);
    int flushed = change->flush ? flush_outcome(change->flush, e) : -1;
    if (flushed <= 0)
        return flushed;
    if (!change->entry) {
        flush_release(&change->flush);
        change->flush = store(change, e) < 0 ? NULL : store_flush(owner, e);
        return change->flush ? 0 : -1;
    }
    for (size_t i = 0; i < json_array_size(change->purged); i++) {
        const char *content = json_string_value(json_array_get(change->purged, i));
        if (unlinkat(change->directory, content, 0) < 0 && errno != ENOENT)
            return err_sys(e, "erase a version of '%.300s'", change->path);
    }
    *entry = json_incref(change->entry);
    return 1;
}

void drive_change_free(struct drive_change *change)
{
    if (!change)
        return;
    if (!change->entry)
        LIST_REMOVE(change, link);
    if (!change->entry && change->fd >= 0)
        unlinkat(change->directory, change->content, 0);
    fd_drop(&change->fd);
    flush_release(&change->flush);
    EVP_MD_CTX_free(change->digest);
    json_decref(change->entry);
    json_decref(change->purged);
    free(change);
}
