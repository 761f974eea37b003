#include "guest/copy_step.h"

#include "base/fd.h"
#include "base/mem.h"
#include "base/text.h"
#include "guest/user.h"
#include "tree/gather.h"
#include "wire/msg.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct owner {
    uid_t uid;
    gid_t gid;
};

struct placing {
    const char *place;
    bool into_directory, has_owner, has_mode;
    struct owner owner;
    mode_t mode;
};

struct entry {
    enum gathered kind;
    char path[PATH_MAX], link[PATH_MAX];
    struct owner owner;
    mode_t mode;
    uint64_t size, count;
    time_t time;
};

static enum gather_verdict judge(const void *rules, const char *path)
{
    static const char *const not_the_images[] = {"proc", "sys", "dev", &GUEST_RUNTIME_DIR[1]};
    (void)rules;
    for (size_t i = 0; i < ARRAY_LEN(not_the_images); i++)
        if (text_path_is_within(path, not_the_images[i]))
            return GATHER_LEAVE;
    return GATHER_TAKE;
}

static int write_out(void *context, struct slice bytes, bool telling, struct err *e)
{
    (void)telling;
    return fwrite(bytes.ptr, 1, bytes.len, context) == bytes.len ? 0 : err_sys(e, "send the files");
}

static int get(char **patterns, size_t count, struct err *e)
{
    AUTO_FD int root_fd = open("/", O_PATH | O_CLOEXEC);
    const struct gather g = {root_fd, "that image", true, judge, NULL, write_out, stdout};
    if (gather_run(&g, (const char *const *)patterns, count, e) < 0)
        return -1;
    return fflush(stdout) == 0 ? 0 : err_sys(e, "send the files");
}

/* A box with one id has no other owner to give. */
static int give(const char *path, struct owner owner)
{
    return geteuid() == 0 ? lchown(path, owner.uid, owner.gid) : 0;
}

static bool is_directory(const char *path)
{
    struct stat st;
    return stat(path, &st) == 0 && S_ISDIR(st.st_mode);
}

/* All that precedes the last slash. The image's links are followed, as /bin often is one. */
static int make_parents(const char *path, struct owner owner, struct err *e)
{
    AUTO_FREE char *prefix = mem_strdup(path);
    *strrchr(prefix, '/') = '\0';
    if (!*prefix || is_directory(prefix))
        return 0;
    for (char *end = prefix; end; end = strchr(end + 1, '/')) {
        char *next = strchrnul(end + 1, '/'), was = *next;
        *next = '\0';
        if (!is_directory(prefix) && (mkdir(prefix, 0755) < 0 || give(prefix, owner) < 0))
            return err_file(e, "cannot make the directory %s", prefix);
        *next = was;
    }
    return 0;
}

static int take(void *out, size_t len, struct err *e)
{
    return fread(out, 1, len, stdin) == len ? 0 : err_set(e, &ERR_IO, "the files stopped short");
}

static int take_number(size_t width, uint64_t *out, struct err *e)
{
    uint8_t bytes[8] = {0};
    struct slice in = slice_of(bytes, width);
    return take(bytes, width, e) == 0 && slice_take_uint(&in, width, out) ? 0 : -1;
}

static int take_entry(struct entry *out, struct err *e)
{
    uint8_t bytes[GATHER_MAX_MESSAGE];
    uint64_t len, time;
    if (take_number(4, &len, e) < 0 || take(bytes, min_u64(len, sizeof bytes), e) < 0 ||
        take_number(8, &time, e) < 0)
        return -1;
    struct slice m = slice_of(bytes, min_u64(len, sizeof bytes));
    out->kind = (enum gathered)min_u64(msg_get_u64(m, GA_KIND, UINT8_MAX), UINT8_MAX);
    out->owner = (struct owner){(uid_t)msg_get_u64(m, GA_UID, 0), (gid_t)msg_get_u64(m, GA_GID, 0)};
    out->mode = msg_get_u64(m, GA_MODE, 0) & 07777;
    out->size = msg_get_u64(m, GA_SIZE, 0);
    out->count = msg_get_u64(m, GA_COUNT, 0);
    out->time = (time_t)time;
    if (len > sizeof bytes || !msg_is_valid(m) || out->kind > GATHERED_DIRECTORY_END ||
        !slice_to_str(msg_get(m, GA_PATH), out->path, sizeof out->path) ||
        !slice_to_str(msg_get(m, GA_LINK), out->link, sizeof out->link))
        return err_set(e, &ERR_INTERNAL, "the stream of files is malformed");
    return 0;
}

static int write_file(const char *path, uint64_t size, struct err *e)
{
    static uint8_t piece[64 * 1024];
    AUTO_FD int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return err_file(e, "cannot write %s", path);
    for (size_t len; (len = min_u64(size, sizeof piece)); size -= len) {
        if (take(piece, len, e) < 0)
            return -1;
        if (fd_write_all(fd, piece, len) < 0)
            return err_file(e, "cannot write %s", path);
    }
    return 0;
}

/* The owner comes first, since changing it clears the setuid bit. */
static int set_attributes(const struct placing *p, const struct entry *entry, const char *path,
                          struct err *e)
{
    struct stat st;
    if (lstat(path, &st) == 0 && S_ISLNK(st.st_mode) && entry->kind != GATHERED_SYMLINK)
        return 0;
    const struct timespec times[] = {{entry->time, 0}, {entry->time, 0}};
    if (give(path, p->has_owner ? p->owner : entry->owner) < 0 ||
        (entry->kind != GATHERED_SYMLINK && chmod(path, p->has_mode ? p->mode : entry->mode) < 0) ||
        utimensat(AT_FDCWD, path, times, AT_SYMLINK_NOFOLLOW) < 0)
        return err_file(e, "cannot set the owner and mode of %s", path);
    return 0;
}

static int place_leaf(const struct placing *p, const struct entry *entry, const char *path,
                      struct err *e)
{
    if (unlink(path) < 0 && errno != ENOENT)
        return err_file(e, "cannot replace %s", path);
    if (entry->kind == GATHERED_HARD_LINK) {
        AUTO_FREE char *earlier = mem_format("%s/%s", p->place, entry->link);
        return link(earlier, path) < 0 ? err_file(e, "cannot link %s", path) : 0;
    }
    if (entry->kind == GATHERED_SYMLINK && symlink(entry->link, path) < 0)
        return err_file(e, "cannot link %s", path);
    if (entry->kind != GATHERED_SYMLINK && write_file(path, entry->size, e) < 0)
        return -1;
    return set_attributes(p, entry, path, e);
}

static int place_entry(const struct placing *p, const struct entry *entry, struct err *e)
{
    bool is_renamed = entry->kind == GATHERED_NAMED_FILE && !p->into_directory;
    bool is_parent = entry->kind == GATHERED_DIRECTORY;
    AUTO_FREE char *path = is_renamed
                               ? mem_strdup(p->place)
                               : mem_format("%s/%s%s", p->place, entry->path, is_parent ? "/" : "");
    if (entry->kind == GATHERED_DIRECTORY_END)
        return set_attributes(p, entry, path, e);
    if (make_parents(path, p->owner, e) < 0)
        return -1;
    if (is_parent || entry->kind == GATHERED_NAMED_DIRECTORY)
        return 0;
    return place_leaf(p, entry, path, e);
}

static int find_owner(const char *text, struct owner *out, struct err *e)
{
    struct user user = {0};
    if (*text && geteuid() == 0 && user_find(slice_str(text), &user, e) < 0)
        return -1;
    *out = (struct owner){user.uid, user.gid};
    return 0;
}

static int put(char *place, const char *owner, const char *mode, struct err *e)
{
    char *last = strchr(place, '\0') - 1;
    struct placing p = {.place = place,
                        .into_directory = *last == '/' || is_directory(place),
                        .has_owner = *owner,
                        .has_mode = *mode,
                        .mode = strtoul(mode, NULL, 8) & 07777};
    if (*last == '/')
        *last = '\0';
    if (find_owner(owner, &p.owner, e) < 0)
        return -1;
    /* Docker's rule, where WORKDIR takes the user's own group. */
    if (!strchr(owner, ':'))
        p.owner.gid = p.owner.uid;
    for (struct entry entry; take_entry(&entry, e) == 0;) {
        if (entry.kind == GATHERED_END)
            return 0;
        if (entry.kind == GATHERED_SOURCES && entry.count > 1 && !p.into_directory) {
            err_set(e, &ERR_INVALID, "several files cannot all become %s", place);
            return err_remedy(e, "End the destination with a slash.");
        }
        if (entry.kind != GATHERED_SOURCES && place_entry(&p, &entry, e) < 0)
            return -1;
    }
    return -1;
}

static int make_directory(const char *path, const char *user, struct err *e)
{
    AUTO_FREE char *inside = mem_format("%s/", path);
    struct owner owner;
    if (is_directory(path))
        return 0;
    return find_owner(user, &owner, e) < 0 ? -1 : make_parents(inside, owner, e);
}

static int dispatch(char **words, struct err *e)
{
    size_t count = 0;
    while (words[count])
        count++;
    if (count > 1 && strcmp(words[0], "get") == 0)
        return get(words + 1, count - 1, e);
    if (count == 4 && strcmp(words[0], "put") == 0 && *words[1] == '/')
        return put(words[1], words[2], words[3], e);
    if (count == 3 && strcmp(words[0], "mkdir") == 0 && *words[1] == '/')
        return make_directory(words[1], words[2], e);
    return err_set(e, &ERR_USAGE, "this is for `hutch image build` alone");
}

int copy_step_main(char **words)
{
    struct err e = {0};
    umask(022);
    if (dispatch(words, &e) == 0)
        return EXIT_SUCCESS;
    AUTO_BUF struct buf message = {.max = KIB(4)};
    msg_put_err(&message, &e);
    fd_write_all(STDERR_FILENO, message.data, message.len);
    return EXIT_FAILURE;
}
