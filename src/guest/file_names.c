/* The file operations on names: STAT, LIST, MKDIR, MOVE and REMOVE. */
#include "guest/file_call.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "guest/path.h"
#include "wire/guest.h"
#include "wire/msg.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_PAGE = 10000 };

/* The first `wanted` names of a directory of any size. */
struct page {
    char **names; /* room for twice as many */
    size_t count, wanted;
};

static int describe_path(struct file_call *call, bool follow, struct err *e)
{
    struct stat st;
    if (fstatat(AT_FDCWD, call->path, &st, follow ? 0 : AT_SYMLINK_NOFOLLOW) < 0)
        return err_file(e, "cannot inspect %s", call->path);
    file_call_describe(&call->result, &st, AT_FDCWD, call->path);
    file_call_add_details(call, &call->result, &st, call->path);
    return 0;
}

int file_op_stat(struct file_call *call, struct err *e)
{
    return describe_path(call, msg_get_u64(call->request, GF_FOLLOW, 0), e);
}

static int by_name(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static void page_keep_first(struct page *page, size_t count)
{
    qsort(page->names, page->count, sizeof *page->names, by_name);
    while (page->count > count)
        free(page->names[--page->count]);
}

static void page_free(struct page *page)
{
    while (page->count)
        free(page->names[--page->count]);
    free(page->names);
}

static int send_entry(struct file_call *call, int dir_fd, const char *name, struct err *e)
{
    /* A name that has just gone still takes its place, so that the page's last name is right. */
    struct stat st = {0};
    if (fstatat(dir_fd, name, &st, AT_SYMLINK_NOFOLLOW) < 0 && errno != ENOENT)
        return err_file(e, "cannot inspect %s/%s", call->path, name);
    AUTO_BUF struct buf entry = {.max = FRAME_MAX_DATA};
    msg_put_str(&entry, GF_NAME, name);
    file_call_describe(&entry, &st, dir_fd, name);
    AUTO_FREE char *path = mem_format("%s/%s", call->path, name);
    file_call_add_details(call, &entry, &st, path);
    return file_call_send(call, FRAME_DATA, buf_slice(&entry), e);
}

int file_op_list(struct file_call *call, struct err *e)
{
    uint64_t limit = msg_get_u64(call->request, GF_LIMIT, 0);
    AUTO_FREE char *after = slice_dup(msg_get(call->request, GF_AFTER));
    if (limit == 0 || limit > MAX_PAGE || !after)
        return err_set(e, &ERR_INVALID, "a page is 1 to %d names after one without NUL", MAX_PAGE);
    AUTO_DIR DIR *listing = opendir(call->path);
    if (!listing)
        return err_file(e, "cannot list %s", call->path);
    __attribute__((cleanup(page_free))) struct page page = {.wanted = limit + 1};
    page.names = mem_resize(NULL, 2 * page.wanted, sizeof *page.names);
    for (const char *name; (name = dir_next(listing));) {
        if (strcmp(name, after) > 0)
            page.names[page.count++] = mem_strdup(name);
        if (page.count == 2 * page.wanted)
            page_keep_first(&page, page.wanted);
    }
    msg_put_u64(&call->result, GF_MORE, page.count > limit);
    page_keep_first(&page, limit);
    for (size_t i = 0; i < page.count; i++)
        if (send_entry(call, dirfd(listing), page.names[i], e) < 0)
            return -1;
    return 0;
}

int file_op_mkdir(struct file_call *call, struct err *e)
{
    struct stat st;
    bool existed = stat(call->path, &st) == 0;
    if (existed && !S_ISDIR(st.st_mode))
        return err_set(e, &ERR_EXISTS, "%s exists and is not a directory", call->path);
    if (path_make_directories(call->path, e) < 0)
        return -1;
    if (!existed && msg_has(call->request, GF_MODE) &&
        chmod(call->path, (mode_t)msg_get_u64(call->request, GF_MODE, 0755) & 0777) < 0)
        return err_file(e, "cannot set the mode of %s", call->path);
    return describe_path(call, true, e);
}

int file_op_move(struct file_call *call, struct err *e)
{
    char target[PATH_MAX];
    struct path_parts parts;
    struct stat st;
    if (file_call_get_path(call, GF_TARGET, target, e) < 0 || path_split(target, &parts, e) < 0)
        return -1;
    if (lstat(call->path, &st) < 0)
        return err_file(e, "cannot move %s", call->path);
    if (path_make_directories(parts.parent, e) < 0)
        return -1;
    if (rename(call->path, target) == 0)
        return 0;
    err_file(e, "cannot move %s to %s", call->path, target);
    if (e->errnum == EXDEV)
        err_remedy(e, "It would have to be copied: run `mv` in the box instead.");
    return -1;
}

int file_op_remove(struct file_call *call, struct err *e)
{
    struct path_parts parts;
    if (path_split(call->path, &parts, e) < 0)
        return -1;
    AUTO_FD int parent_fd = open(parts.parent, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct stat st;
    if (parent_fd < 0 || fstatat(parent_fd, parts.name, &st, AT_SYMLINK_NOFOLLOW) < 0)
        return err_file(e, "cannot remove %s", call->path);
    bool is_directory = S_ISDIR(st.st_mode);
    if ((is_directory && msg_get_u64(call->request, GF_RECURSIVE, 0)
             ? dir_remove_tree(parent_fd, parts.name)
             : unlinkat(parent_fd, parts.name, is_directory ? AT_REMOVEDIR : 0)) == 0)
        return 0;
    err_file(e, "cannot remove %s", call->path);
    if (e->errnum == ENOTEMPTY)
        err_remedy(e, "Ask for a recursive removal to take its contents too.");
    return -1;
}
