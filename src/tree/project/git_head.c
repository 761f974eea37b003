#include "tree/project/git_head.h"

#include "base/fd.h"
#include "base/mem.h"
#include "base/text.h"
#include "tree/beneath.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

enum { MOST_SYMBOLIC_REFS = 5 };

static const char HEX[] = "0123456789abcdef";

int project_read_file(int dir_fd, const char *path, struct buf *out)
{
    struct err e = {0};
    struct beneath_path parsed;
    AUTO_FD int parent_fd =
        strlen(path) > TAR_MAX_PATH || beneath_parse(path, &parsed, &e) < 0
            ? -1
            : beneath_open(dir_fd, slice_of(parsed.text, parsed.parent_len), NULL, &e);
    struct stat st;
    if (parent_fd < 0 || fstatat(parent_fd, parsed.name, &st, AT_SYMLINK_NOFOLLOW) < 0 ||
        !S_ISREG(st.st_mode)) {
        errno = ENOENT;
        return -1;
    }
    AUTO_FD int fd =
        openat(parent_fd, parsed.name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    ssize_t n = fd < 0 ? -1 : 1;
    while (n > 0)
        n = fd_read_into(fd, out, KIB(64));
    return (int)n;
}

struct git_id git_id_parse(struct slice text)
{
    struct git_id id = {0};
    if ((text.len != 40 && text.len != 64) || !slice_to_str(text, id.hex, sizeof id.hex) ||
        strspn(id.hex, HEX) != text.len)
        return (struct git_id){0};
    return id;
}

static struct git_id find_packed(int git_dir_fd, const char *ref)
{
    AUTO_BUF struct buf packed = {.max = MIB(64)};
    if (project_read_file(git_dir_fd, "packed-refs", &packed) < 0)
        return (struct git_id){0};
    for (struct slice rest = buf_slice(&packed), line, id; rest.len;) {
        slice_split(&rest, '\n', &line);
        if (slice_split(&line, ' ', &id) && slice_equals(line, ref))
            return git_id_parse(id);
    }
    return (struct git_id){0};
}

struct git_id git_head_read(int git_dir_fd)
{
    char ref[1024] = "HEAD";
    for (int hops = 0; hops < MOST_SYMBOLIC_REFS; hops++) {
        AUTO_BUF struct buf content = {.max = KIB(2)};
        if (project_read_file(git_dir_fd, ref, &content) < 0)
            return find_packed(git_dir_fd, ref);
        struct slice text = text_without_line_end(buf_slice(&content)), word;
        if (!slice_split(&text, ' ', &word))
            return git_id_parse(word);
        if (!slice_equals(word, "ref:") || !slice_to_str(text, ref, sizeof ref))
            break;
    }
    return (struct git_id){0};
}

bool git_is_object_file(const char *path)
{
    if (strspn(path, HEX) == 2 && path[2] == '/') {
        size_t digits = strspn(path + 3, HEX);
        return (digits == 38 || digits == 62) && !path[3 + digits];
    }
    if (!text_starts_with(path, "pack/"))
        return false;
    size_t len = strspn(path + 5, "0123456789abcdefghijklmnopqrstuvwxyz-");
    return len > 0 && len < 100 && strcmp(path + 5 + len, ".pack") == 0;
}
