/* The disk with the host's programs. It is the same for every user and every box, --root or not. */
#include "launcher/vm_host.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "launcher/overlay.h"
#include "launcher/vm_files.h"
#include "launcher/vm_pack.h"
#include "wire/msg.h"
#include "wire/saved.h"

#include <fcntl.h>
#include <glob.h>
#include <stdio.h>

/* Walking all of /usr would take a second. */
static const char SIGNS_OF_CHANGE[] =
    "{/var/lib/{dpkg/status,rpm/rpmdb.sqlite,rpm/Packages,pacman/local},/lib/apk/db/installed,"
    "/usr/{.,*,lib/node_modules,lib/python3*/*-packages}}";

enum { LAYOUT = 1, LOCAL_FILE_DEPTH = 2, LOCAL_DIR_DEPTH = 3 };

/* A sum, since the order of a listing means nothing. */
// NOLINTNEXTLINE(misc-no-recursion): LOCAL_DIR_DEPTH bounds it
static uint64_t sum_versions(int parent_fd, const char *name, int depth)
{
    AUTO_FD int fd = dir_open(parent_fd, name);
    AUTO_DIR DIR *listing = fd < 0 ? NULL : dir_list(fd);
    uint64_t sum = 0;
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        struct stat st;
        bool may_be_dir = entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN;
        if (entry->d_name[0] == '.' || (depth > LOCAL_FILE_DEPTH && !may_be_dir) ||
            fstatat(fd, entry->d_name, &st, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT) < 0)
            continue;
        sum += vm_hash_version(0, &st);
        if (S_ISDIR(st.st_mode) && (st.st_mode & 05) == 05 && depth < LOCAL_DIR_DEPTH)
            sum += sum_versions(fd, entry->d_name, depth + 1);
    }
    return sum;
}

struct vm_name vm_host_current(void)
{
    uint64_t hash = LAYOUT + sum_versions(AT_FDCWD, "/usr/local", 1);
    glob_t signs = {0};
    glob(SIGNS_OF_CHANGE, GLOB_BRACE, NULL, &signs);
    for (size_t i = 0; i < signs.gl_pathc; i++) {
        struct stat st;
        if (lstat(signs.gl_pathv[i], &st) == 0)
            hash = vm_hash_version(hash, &st);
    }
    globfree(&signs);
    return vm_name(SAVED_HOST, hash);
}

int vm_host_link_as(const struct host *host, const struct vm_name *name, int dir_fd, struct err *e)
{
    struct pack pack = {host, PACK_HOST, .what = "the host's programs"};
    char places[LAUNCHER_MAX_GRANTS][32];
    for (size_t i = 0; i < IMAGE_HOST_DIR_COUNT; i++) {
        struct host_part part;
        int found = host_part_at(i, &part);
        if (found < 0)
            return err_sys(e, "look at the host's %s", part.path);
        if (!found)
            continue;
        snprintf(places[i], sizeof places[i], "/programs%s", part.path);
        pack.sources[pack.count++] = (struct pack_source){part.path, .place = places[i]};
    }
    /* It names the host's accounts, and dpkg stops at one that the box lacks. */
    AUTO_BUF struct buf hidden = {.max = 64};
    msg_put_str(&hidden, LF_HIDDEN, "statoverride");
    struct stat st;
    if (lstat(PACKAGE_DATABASE.path, &st) == 0 && S_ISDIR(st.st_mode))
        pack.sources[pack.count++] = (struct pack_source){
            PACKAGE_DATABASE.path, .place = "/packages/var/lib/dpkg", .hidden = buf_slice(&hidden)};
    return vm_cache_link(name, vm_pack, &pack, dir_fd, SAVED_HOST, e);
}

int vm_host_link(const struct launch *launch, int dir_fd, struct err *e)
{
    struct vm_name name = vm_host_current();
    return vm_host_link_as(launch->host, &name, dir_fd, e);
}
