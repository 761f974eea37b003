#include "cli/project/commits.h"

#include "base/dir.h"
#include "base/fd.h"
#include "cli/print.h"
#include "cli/project/host_git.h"
#include "cli/project/tally.h"
#include "tree/project/archive.h"
#include "wire/msg.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { MOST_BRANCHES_CHECKED = 32 };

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

static void warn_of_other_branches(const struct workroom *repo, const struct report *report)
{
    struct tally others = {0};
    struct slice rest = buf_slice(&report->summary), name, hex;
    for (int i = 0; i < MOST_BRANCHES_CHECKED && msg_next(&rest, SUMMARY_BRANCH, &name); i++) {
        slice_split(&name, ' ', &hex);
        struct git_id id = git_id_parse(hex);
        char text[TALLY_NAME_SIZE] = "?";
        slice_to_str(name, text, sizeof text);
        if (id.hex[0] && strcmp(id.hex, report->tip.hex) != 0 &&
            host_git_run(repo, GIT_ARGS("merge-base", "--is-ancestor", id.hex, report->tip.hex),
                         (struct git_io){0}, &(struct err){0}) < 0)
            tally_add(&others, text);
    }
    if (others.count)
        print_note("warning: one branch comes back, and these have commits that it lacks: %s",
                   tally_text(&others).text);
}

int commits_pack(const struct baseline *baseline, int staging_fd, const struct report *report,
                 struct err *e)
{
    const char *tip = report->tip.hex;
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
    warn_of_other_branches(&repo, report);
    return lseek(fd, 0, SEEK_SET) < 0 ? err_sys(e, "cannot rewind the box's commits")
                                      : fd_take(&fd);
}
