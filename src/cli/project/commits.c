#include "cli/project/commits.h"

#include "base/dir.h"
#include "base/fd.h"
#include "cli/project/host_git.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* The box's own indexes of its packs are never used: git makes new ones, as after a fetch. */
static int import_packs(const struct workroom *repo, int objects_fd, struct err *e)
{
    AUTO_FD int packs_fd = dir_open(objects_fd, "pack");
    AUTO_DIR DIR *listing = packs_fd < 0 ? NULL : dir_list(packs_fd);
    for (const char *name; listing && (name = dir_next(listing));) {
        AUTO_FD int fd = openat(packs_fd, name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
        if (fd < 0)
            return err_sys(e, "cannot open the box's pack");
        if (host_git_run(repo, GIT_ARGS("index-pack", "--stdin"), (struct git_io){.input_fd = fd},
                         e) < 0)
            return -1;
    }
    return 0;
}

static int import_objects(const struct workroom *repo, int staging_fd, struct err *e)
{
    AUTO_FD int from_fd = dir_open(staging_fd, "objects"), to_fd = dir_open(repo->fd, "objects");
    AUTO_DIR DIR *listing = from_fd < 0 ? NULL : dir_list(from_fd);
    for (const char *name; listing && (name = dir_next(listing));)
        if (strlen(name) == 2 && renameat(from_fd, name, to_fd, name) < 0)
            return err_sys(e, "cannot move the box's objects");
    return listing ? import_packs(repo, from_fd, e) : 0;
}

int commits_pack(const struct baseline *baseline, int staging_fd, const char *tip, struct err *e)
{
    AUTO_WORKROOM struct workroom repo = {0};
    if (host_git_init(&repo, e) < 0 || host_git_configure(&repo, strlen(tip) == 64, "", e) < 0 ||
        host_git_borrow(&repo, baseline->git_dir, e) < 0 ||
        import_objects(&repo, staging_fd, e) < 0)
        return -1;
    AUTO_FD int git_fd = dir_open(AT_FDCWD, baseline->git_dir);
    AUTO_BUF struct buf shallow = {.max = MIB(16)};
    if (project_read_file(git_fd, "shallow", &shallow) == 0)
        file_create(repo.fd, "shallow", 0644, buf_slice(&shallow));
    const char *base = baseline->manifest.head.hex;
    AUTO_FREE char *revisions = mem_format("%s^{commit}\n%s%s\n", tip, *base ? "^" : "", base);
    AUTO_FD int fd = openat(repo.fd, "commits.pack", O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return err_sys(e, "cannot make a file for the box's commits");
    if (host_git_run(&repo, GIT_ARGS("pack-objects", "-q", "--revs", "--stdout"),
                     (struct git_io){.input = slice_str(revisions), .output_fd = fd}, e) < 0)
        return -1;
    return lseek(fd, 0, SEEK_SET) < 0 ? err_sys(e, "cannot rewind the box's commits")
                                      : fd_take(&fd);
}
