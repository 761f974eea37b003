#include "wire/own_files.h"

#include <fnmatch.h>

/* Patterns, with spaces between. A star also matches slashes, so it can stand for any home. */
static const char ALWAYS[] =
    "dev proc sys .hutch etc/hostname etc/hosts etc/resolv.conf etc/apt/keyrings/hutch-*.gpg "
    "etc/apt/apt.conf.d/50hutch etc/apt/sources.list.d/hutch.sources "
    "etc/ca-certificates/update.d/hutch */.pki/nssdb";
static const char SHARED[] =
    "etc/passwd etc/passwd- etc/group etc/group- etc/nsswitch.conf etc/pip.conf etc/uv/uv.toml "
    ".cargo/config.toml */.npmrc */.config/go/env etc/apt/sources.list* */cacerts "
    "etc/*.crt etc/*.pem etc/*/certs/*.[0-9]";
static const char DIRECTORIES[] =
    "home home/user* root etc/uv .cargo */.config */.config/go */.pki etc/ssl etc/ssl/certs "
    "etc/ca-certificates etc/ca-certificates/update.d etc/apt etc/apt/keyrings etc/apt/apt.conf.d "
    "etc/apt/sources.list.d var var/lib var/log var/cache var/cache/apt var/cache/apt/archives "
    "var/lib/apt var/lib/apt/lists";
/* Mount points, and one whose mode hutch changes. */
static const char PLACES[] = "etc in in/* var/lib/dpkg";

enum { MARK_NANOSECONDS = 731000000, MARK_OWNERS = 65536 };

static bool is_listed(const char *list, const char *path)
{
    for (struct slice rest = slice_str(list), word; rest.len;) {
        char pattern[64];
        slice_split(&rest, ' ', &word);
        if (slice_to_str(word, pattern, sizeof pattern) && fnmatch(pattern, path, 0) == 0)
            return true;
    }
    return false;
}

enum own_kind own_path_kind(const char *path)
{
    if (is_listed(ALWAYS, path))
        return OWN_ALWAYS;
    if (is_listed(DIRECTORIES, path) || is_listed(PLACES, path))
        return OWN_DIRECTORY;
    return is_listed(SHARED, path) ? OWN_SHARED : OWN_NOT;
}

void own_directory_mark(uid_t owner, struct timespec now, struct timespec out[2])
{
    /* A second back, so that it is never in the future. */
    out[0] = out[1] = (struct timespec){now.tv_sec - 1, MARK_NANOSECONDS + owner % MARK_OWNERS};
}

bool own_directory(const char *path, const struct stat *now, const struct stat *before,
                   bool is_empty)
{
    if (is_listed(PLACES, path) ||
        now->st_mtim.tv_nsec == MARK_NANOSECONDS + now->st_uid % MARK_OWNERS)
        return true;
    if (!is_listed(DIRECTORIES, path))
        return false;
    if (!S_ISDIR(before->st_mode))
        return !is_empty;
    return now->st_mode == before->st_mode && now->st_uid == before->st_uid &&
           now->st_gid == before->st_gid;
}

static bool is_own_account(const char *path, struct slice line)
{
    if (is_listed("etc/passwd etc/passwd-", path))
        return slice_contains(line, OWN_ACCOUNT);
    return is_listed("etc/group etc/group-", path) && slice_contains(line, OWN_GROUP);
}

bool own_part_undo(const char *path, struct slice content, struct buf *out)
{
    /* Java's store is sealed by a checksum, so it is hutch's as a whole or not at all. */
    if (is_listed("*/cacerts", path))
        return slice_contains(content, "hutch:");
    AUTO_BUF struct buf kept = {.max = content.len + 1};
    bool found = false;
    for (bool inside = false; content.len;) {
        struct slice line;
        bool is_ended = slice_split(&content, '\n', &line), is_kept = false;
        if (inside ? slice_skip(&line, OWN_END) : slice_skip(&line, OWN_BEGIN))
            inside = !inside;
        else if (inside)
            is_kept = slice_skip(&line, OWN_WAS);
        else
            is_kept = !is_own_account(path, line);
        found = found || !is_kept;
        if (is_kept) {
            buf_append(&kept, line.ptr, line.len);
            buf_append(&kept, "\n", is_ended);
        }
    }
    if (found)
        buf_append(out, kept.data, kept.len);
    return found;
}
