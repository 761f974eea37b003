#include "cli/toolchain/hiding.h"

#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

enum { MAX_DEPTH = 8, MAX_ENTRIES = 500000 };

/* Tools write these when one logs in. */
static const char *const LOGINS[] = {"credentials", "credentials.toml", ".npmrc", "pip.conf",
                                     ".netrc",      ".condarc",         ".env"};
static const char *const FILES[] = {"npmrc",
                                    ".yarnrc",
                                    ".yarnrc.yml",
                                    "bunfig.toml",
                                    ".bunfig.toml",
                                    "pip.ini",
                                    ".pypirc",
                                    "uv.toml",
                                    "uv-receipt.toml",
                                    "pipx_metadata.json",
                                    "auth.toml",
                                    "auth.json",
                                    "condarc",
                                    ".mambarc",
                                    "credentials.json",
                                    ".credentials*",
                                    ".env.*",
                                    ".envrc",
                                    ".git-credentials",
                                    ".gitconfig",
                                    "id_rsa",
                                    "id_ecdsa",
                                    "id_ed25519",
                                    "id_dsa",
                                    "*.keyring",
                                    "*.token",
                                    ".*_history",
                                    ".pgpass",
                                    "[Nn]u[Gg]et.[Cc]onfig",
                                    "gradle.properties",
                                    "settings-security.xml"};
static const char *const DIRECTORIES[] = {".git",      ".ssh",          ".gnupg",  ".aws",
                                          ".azure",    ".kube",         ".docker", "keyrings",
                                          "condarc.d", "python_keyring"};
/* Installed code: large, and with modules that are merely named like the files above. */
static const char *const UNSEARCHED[] = {"node_modules", "site-packages", "python[23].*", "include",
                                         "doc",          "man",           "rustlib",      "gems",
                                         "__pycache__",  "terminfo"};

struct search {
    struct grant *grant;
    size_t entries;
};

static bool matches(const char *name, const char *const *patterns, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (fnmatch(patterns[i], name, 0) == 0)
            return true;
    return false;
}

#define MATCHES(name, patterns) matches(name, patterns, ARRAY_LEN(patterns))

void hiding_add(struct grant *grant, const char *path)
{
    json_object_set_new_nocheck(grant->hidden, path, json_true());
}

static bool is_directory(int dir_fd, const struct dirent *entry)
{
    struct stat st;
    if (entry->d_type != DT_UNKNOWN)
        return entry->d_type == DT_DIR;
    return fstatat(dir_fd, entry->d_name, &st, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(st.st_mode);
}

// NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it
static void search_in(struct search *s, int dir_fd, const char *prefix, int depth)
{
    AUTO_DIR DIR *listing = dir_list(dir_fd);
    for (const struct dirent *entry;
         listing && s->entries <= MAX_ENTRIES && (entry = readdir(listing)); s->entries++) {
        const char *name = entry->d_name;
        if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
            continue;
        AUTO_FREE char *path = mem_format("%s%s", prefix, name);
        bool directory = is_directory(dir_fd, entry);
        if (directory ? MATCHES(name, DIRECTORIES) : MATCHES(name, LOGINS) || MATCHES(name, FILES))
            hiding_add(s->grant, path);
        else if (directory && depth < MAX_DEPTH && !MATCHES(name, UNSEARCHED) &&
                 !json_object_get(s->grant->hidden, path)) {
            AUTO_FD int fd = dir_open(dir_fd, name);
            AUTO_FREE char *deeper = mem_format("%s/", path);
            if (fd >= 0)
                search_in(s, fd, deeper, depth + 1);
        }
    }
}

int hiding_find_credentials(struct grant *grant, struct err *e)
{
    for (size_t i = 0; i < ARRAY_LEN(LOGINS); i++)
        hiding_add(grant, LOGINS[i]);
    struct search s = {.grant = grant};
    search_in(&s, grant->fd, "", 1);
    if (s.entries <= MAX_ENTRIES)
        return 0;
    err_set(e, &ERR_TOO_LARGE, "--toolchain: %s has more than %d files to search for credentials",
            grant->source, MAX_ENTRIES);
    return err_remedy(e, "Name a narrower directory.");
}

void hiding_leave_programs(struct grant *grant)
{
    AUTO_DIR DIR *listing = dir_list(grant->fd);
    for (const char *name; listing && (name = dir_next(listing));) {
        struct stat st;
        if (fstatat(grant->fd, name, &st, AT_SYMLINK_NOFOLLOW) < 0 || S_ISDIR(st.st_mode) ||
            !(st.st_mode & 0111))
            hiding_add(grant, name);
    }
}
