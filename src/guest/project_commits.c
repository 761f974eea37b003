/* Commits go out as git's own files, so that it takes no git in the box. */
#include "guest/project.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/text.h"
#include "wire/msg.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

enum { LONGEST_REF = 250 };

struct branches {
    const struct manifest *manifest;
    int git_fd;
    bool has_new_pack;
    struct buf *summary;
    struct git_id newest;
    time_t newest_time;
};

static bool has_new_pack(const struct manifest *manifest, int git_fd)
{
    AUTO_FD int fd = dir_open(git_fd, "objects/pack");
    AUTO_DIR DIR *listing = fd < 0 ? NULL : dir_list(fd);
    for (const char *name; listing && (name = dir_next(listing));) {
        AUTO_FREE char *path = mem_format(".git/objects/pack/%s", name);
        if (git_is_object_file(path + strlen(".git/objects/")) && !manifest_find(manifest, path))
            return true;
    }
    return false;
}

/* Packs are not read, so after a `git gc` an old commit that was no branch's tip counts too. */
static bool is_new(const struct branches *b, struct git_id id)
{
    AUTO_FREE char *object = mem_format(".git/objects/%.2s/%s", id.hex, id.hex + 2);
    return id.hex[0] && strcmp(id.hex, b->manifest->head.hex) != 0 &&
           !manifest_find(b->manifest, object) &&
           (b->has_new_pack || faccessat(b->git_fd, object + strlen(".git/"), F_OK, 0) == 0);
}

static void note_if_new(struct branches *b, const char *ref, struct slice hex, time_t written)
{
    struct git_id id = git_id_parse(hex);
    if (!is_new(b, id))
        return;
    AUTO_FREE char *line = mem_format("%s %s", id.hex, ref + strlen("refs/heads/"));
    msg_put_str(b->summary, SUMMARY_BRANCH, line);
    if (written >= b->newest_time) {
        b->newest = id;
        b->newest_time = written;
    }
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by LONGEST_REF
static void find_branches(struct branches *b, const char *directory)
{
    AUTO_FD int fd = strlen(directory) > LONGEST_REF ? -1 : dir_open(b->git_fd, directory);
    AUTO_DIR DIR *listing = fd < 0 ? NULL : dir_list(fd);
    for (const char *name; listing && (name = dir_next(listing));) {
        AUTO_FREE char *ref = mem_format("%s/%s", directory, name);
        struct stat st;
        if (fstatat(fd, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        AUTO_BUF struct buf content = {.max = 128};
        if (S_ISDIR(st.st_mode))
            find_branches(b, ref);
        else if (project_read_file(b->git_fd, ref, &content) == 0)
            note_if_new(b, ref, text_without_line_end(buf_slice(&content)), st.st_mtime);
    }
}

/* These count as older than any branch that has a file, which also overrides its line here. */
static void find_packed_branches(struct branches *b)
{
    AUTO_BUF struct buf packed = {.max = MIB(64)};
    project_read_file(b->git_fd, "packed-refs", &packed);
    for (struct slice rest = buf_slice(&packed), line, hex; rest.len;) {
        char ref[LONGEST_REF + NAME_MAX];
        struct stat st;
        slice_split(&rest, '\n', &line);
        if (slice_split(&line, ' ', &hex) && slice_to_str(line, ref, sizeof ref) &&
            text_starts_with(ref, "refs/heads/") &&
            (fstatat(b->git_fd, ref, &st, AT_SYMLINK_NOFOLLOW) < 0 || S_ISDIR(st.st_mode)))
            note_if_new(b, ref, hex, 0);
    }
}

static int send_objects_in(const struct manifest *manifest, int objects_fd, const char *directory,
                           struct archive *archive, struct err *e)
{
    AUTO_FD int dir_fd = dir_open(objects_fd, directory);
    AUTO_DIR DIR *listing = dir_fd < 0 ? NULL : dir_list(dir_fd);
    for (const char *name; listing && (name = dir_next(listing));) {
        AUTO_FREE char *path = mem_format(".git/" CHANGES_OBJECTS "%s/%s", directory, name);
        const char *member = path + strlen(".git/");
        if (!git_is_object_file(member + strlen(CHANGES_OBJECTS)) || manifest_find(manifest, path))
            continue;
        AUTO_FD int fd =
            openat(dir_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
        struct stat st;
        if (fd >= 0 && fstat(fd, &st) == 0 && S_ISREG(st.st_mode) &&
            archive_put_file(archive, member, fd, &st, NULL, NULL, e) < 0)
            return -1;
    }
    return 0;
}

int project_send_commits(const struct manifest *manifest, int root_fd, struct archive *archive,
                         struct buf *summary, struct git_id *tip, struct err *e)
{
    AUTO_FD int git_fd = dir_open(root_fd, ".git");
    struct git_id head = git_head_read(git_fd);
    struct branches branches = {.manifest = manifest,
                                .git_fd = git_fd,
                                .has_new_pack = has_new_pack(manifest, git_fd),
                                .summary = summary};
    find_packed_branches(&branches);
    find_branches(&branches, "refs/heads");
    /* An agent may commit on a branch, and then go back to one that was there. */
    *tip = branches.newest;
    if (head.hex[0] && strcmp(head.hex, manifest->head.hex) != 0 &&
        (!tip->hex[0] || is_new(&branches, head)))
        *tip = head;
    if (!tip->hex[0]) {
        if (!head.hex[0] && manifest->head.hex[0])
            msg_put_u64(summary, SUMMARY_NO_HEAD, true);
        return 0;
    }
    msg_put_str(summary, SUMMARY_TIP, tip->hex);
    AUTO_FD int objects_fd = dir_open(git_fd, "objects");
    AUTO_DIR DIR *listing = objects_fd < 0 ? NULL : dir_list(objects_fd);
    for (const char *name; listing && (name = dir_next(listing));)
        if (send_objects_in(manifest, objects_fd, name, archive, e) < 0)
            return -1;
    return 0;
}
