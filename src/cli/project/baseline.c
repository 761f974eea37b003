#include "cli/project/baseline.h"

#include "base/dir.h"
#include "base/fd.h"
#include "tree/atomic_file.h"
#include "wire/msg.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define RECORD "record" /* written last */
#define MANIFEST "manifest"

enum { RECORD_DIRECTORY = 1, RECORD_GIT_DIR };

static char *read_record(int room_fd, uint8_t field)
{
    AUTO_BUF struct buf record = {.max = KIB(16)};
    if (file_read(room_fd, RECORD, &record) < 0 || !msg_has(buf_slice(&record), field))
        return NULL;
    return slice_dup(msg_get(buf_slice(&record), field));
}

void baseline_find_earlier(const char *directory, struct workroom *out)
{
    AUTO_FD int rooms_fd = workrooms_open();
    AUTO_DIR DIR *listing = rooms_fd < 0 ? NULL : dir_list(rooms_fd);
    char newest[WORKROOM_NAME_SIZE] = "";
    time_t newest_time = 0;
    for (const char *name; listing && (name = dir_next(listing));) {
        AUTO_FD int fd = dir_open(rooms_fd, name);
        AUTO_FREE char *its = fd < 0 ? NULL : read_record(fd, RECORD_DIRECTORY);
        struct stat st;
        if (its && strcmp(its, directory) == 0 && fstatat(fd, RECORD, &st, 0) == 0 &&
            st.st_mtime >= newest_time && slice_to_str(slice_str(name), newest, sizeof newest))
            newest_time = st.st_mtime;
    }
    workroom_open(newest, out, &(struct err){0});
}

int baseline_save(const struct baseline *b, struct slice manifest, struct err *e)
{
    AUTO_BUF struct buf record = {.max = KIB(16)};
    msg_put_str(&record, RECORD_DIRECTORY, b->directory);
    if (b->git_dir)
        msg_put_str(&record, RECORD_GIT_DIR, b->git_dir);
    if (file_create(b->room.fd, MANIFEST, 0600, manifest) < 0 ||
        file_create(b->room.fd, RECORD, 0600, buf_slice(&record)) < 0)
        return err_sys(e, "cannot write the project's baseline to HUTCH_HOME");
    return 0;
}

/* Empty until something has been applied. */
static char *box_file(const char *box)
{
    return mem_format("box-%s", box);
}

int baseline_pin(const struct baseline *b, const char *box, struct err *e)
{
    AUTO_FREE char *name = box_file(box);
    AUTO_FD int fd = openat(b->room.fd, name, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    return fd < 0 ? err_sys(e, "cannot note down the project of box %s", box) : 0;
}

static int open_room(const char *box, const char *named, struct workroom *out, struct err *e)
{
    AUTO_FREE char *pin = box_file(box);
    AUTO_FD int rooms_fd = workrooms_open();
    AUTO_DIR DIR *listing = rooms_fd < 0 ? NULL : dir_list(rooms_fd);
    for (const char *name; listing && (name = dir_next(listing));) {
        AUTO_FREE char *path = mem_format("%s/%s", name, pin);
        if (faccessat(rooms_fd, path, F_OK, 0) == 0)
            return workroom_open(name, out, e);
    }
    return workroom_open(named, out, e);
}

char *baseline_directory(const char *box, const char *named)
{
    AUTO_WORKROOM struct workroom room = {0};
    return open_room(box, named, &room, &(struct err){0}) < 0
               ? NULL
               : read_record(room.fd, RECORD_DIRECTORY);
}

static int load_manifest(int room_fd, const char *name, bool may_be_empty, struct manifest *out,
                         struct err *e)
{
    AUTO_BUF struct buf bytes = {.max = MANIFEST_MAX_SIZE};
    if (file_read(room_fd, name, &bytes) < 0)
        return err_sys(e, "cannot read the project's baseline");
    return may_be_empty && !bytes.len ? 0 : manifest_parse(buf_slice(&bytes), out, e);
}

int baseline_open(const char *box, const char *named, struct baseline *out, struct err *e)
{
    if (open_room(box, named, &out->room, e) < 0 ||
        !(out->directory = read_record(out->room.fd, RECORD_DIRECTORY))) {
        err_set(e, &ERR_NO_PROJECT, "HUTCH_HOME has no record of the project of box %s", box);
        return err_remedy(e,
                          "Use the client that made the box, or fetch the changes as an archive "
                          "from GET /v1/projects/%s/changes.",
                          box);
    }
    out->git_dir = read_record(out->room.fd, RECORD_GIT_DIR);
    AUTO_FREE char *name = box_file(box);
    if (baseline_pin(out, box, e) < 0 ||
        load_manifest(out->room.fd, MANIFEST, false, &out->manifest, e) < 0 ||
        load_manifest(out->room.fd, name, true, &out->applied, e) < 0)
        return -1;
    return contents_load(out->room.fd, &out->contents, e);
}

static char *applied_file(const struct manifest_entry *entry)
{
    return mem_format("applied-%s", digest_hex(&entry->digest).text);
}

int baseline_copy(const struct baseline *b, const struct manifest_entry *entry, int out_fd,
                  struct err *e)
{
    AUTO_FREE char *name = applied_file(entry);
    AUTO_FD int fd = openat(b->room.fd, name, O_RDONLY | O_CLOEXEC);
    return fd >= 0 ? contents_copy_from(fd, 0, entry, out_fd, e)
                   : contents_copy(b->room.fd, &b->contents, entry, out_fd, e);
}

int baseline_keep_applied(const struct baseline *b, const struct manifest_entry *entry, int fd,
                          struct err *e)
{
    AUTO_FREE char *name = applied_file(entry);
    AUTO_ATOMIC_FILE struct atomic_file file = ATOMIC_FILE_INIT;
    if (atomic_file_begin(&file, b->room.fd, b->room.path, e) < 0 ||
        contents_copy_from(fd, 0, entry, file.fd, e) < 0)
        return -1;
    return atomic_file_commit(&file, name, 0600, b->room.path, e);
}

int baseline_save_applied(const struct baseline *b, const char *box, struct err *e)
{
    AUTO_FREE char *name = box_file(box);
    AUTO_BUF struct buf bytes = {.max = MANIFEST_MAX_SIZE};
    manifest_write(&b->applied, &bytes);
    if (bytes.overflowed)
        return err_set(e, &ERR_TOO_LARGE, "too many files have been applied to note them down");
    AUTO_ATOMIC_FILE struct atomic_file file = ATOMIC_FILE_INIT;
    if (atomic_file_begin(&file, b->room.fd, b->room.path, e) < 0)
        return -1;
    if (fd_write_all(file.fd, bytes.data, bytes.len) < 0)
        return err_sys(e, "cannot note down what has been applied");
    return atomic_file_commit(&file, name, 0600, b->room.path, e);
}

void baseline_close(struct baseline *b)
{
    workroom_close(&b->room);
    free(b->directory);
    free(b->git_dir);
    manifest_free(&b->manifest);
    manifest_free(&b->applied);
    free(b->contents.places);
    *b = (struct baseline){0};
}
