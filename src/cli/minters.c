#include "cli/minters.h"

#include "base/fd.h"
#include "base/mem.h"
#include "base/packet.h"
#include "cli/daemon.h"
#include "cli/executable.h"
#include "cli/fields.h"
#include "cli/variable.h"
#include "wire/msg.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* PATH, less its relative entries and those that the box can write to. */
static char *trusted_search_path(const struct grants *grants)
{
    AUTO_BUF struct buf kept = {.max = SIZE_MAX / 2};
    for (struct slice rest = slice_str(variable_or("PATH", "")), entry; rest.len;) {
        slice_split(&rest, ':', &entry);
        AUTO_FREE char *directory = slice_dup(entry);
        if (*directory == '/' && !grants_steering(grants, directory))
            buf_printf(&kept, "%s%s", kept.len ? ":" : "", directory);
    }
    return mem_strdup(kept.len ? buf_str(&kept) : "/usr/bin:/bin");
}

struct surroundings {
    const struct local_policy *policy;
    const struct grants *grants;
    const char *search_path;
};

static char *find_program(const struct surroundings *around, const char *secret, const char *name,
                          struct err *e)
{
    char *path = strchr(name, '/') ? local_policy_path(around->policy, secret, name)
                                   : executable_find(around->search_path, name);
    if (path && executable_is_at(path))
        return path;
    err_set(e, &ERR_NOT_FOUND, "the secret %s needs the program '%s', which %s", secret,
            path ? path : name, path ? "is missing or not executable" : "is not on your PATH");
    err_remedy(e, "Give its path, and each argument as an item of its own: no shell reads them.");
    free(path);
    return NULL;
}

static int put_argv(struct minter *minter, uint8_t tag, const json_t *argv,
                    const struct surroundings *around, struct err *e)
{
    for (size_t i = 0; i < json_array_size(argv); i++) {
        const char *given = json_string_value(json_array_get(argv, i));
        AUTO_FREE char *word =
            i ? mem_strdup(given) : find_program(around, minter->secret, given, e);
        if (!word)
            return -1;
        const struct grant *grant = *word == '/' ? grants_steering(around->grants, word) : NULL;
        if (grant) {
            err_set(e, &ERR_FORBIDDEN,
                    "the command of the secret %s uses %s, which the box could change through %s",
                    minter->secret, word, grant->place.target);
            return err_remedy(e, "Move it out of that mount, or make the mount read-only.");
        }
        msg_put_str(&minter->description, tag, word);
    }
    return 0;
}

static void put_environment(struct buf *description, const char *search_path)
{
    for (char **entry = environ; *entry; entry++) {
        struct slice value = slice_str(*entry), name;
        slice_split(&value, '=', &name);
        if (!slice_equals(name, "PATH") && !slice_equals(name, "PWD") &&
            !slice_equals(name, "OLDPWD"))
            msg_put_str(description, LF_ENV, *entry);
    }
    AUTO_FREE char *path = mem_format("PATH=%s", search_path);
    msg_put_str(description, LF_ENV, path);
}

int minters_add(struct minters *minters, const struct local_policy *p, const char *secret,
                const json_t *from, const struct grants *grants, struct err *e)
{
    if (minters->count == ARRAY_LEN(minters->items))
        return err_set(e, &ERR_INVALID, "a box takes at most %d secrets", POLICY_MAX_SECRETS);
    struct minter *minter = &minters->items[minters->count++];
    *minter = (struct minter){secret, {.max = LAUNCHER_MAX_COMMAND - 1}, -1};
    AUTO_FREE char *search_path = trusted_search_path(grants);
    const struct surroundings around = {p, grants, search_path};
    if (put_argv(minter, LF_ARG, json_object_get(from, "command"), &around, e) < 0 ||
        put_argv(minter, LF_REVOKE_ARG, json_object_get(from, "revoke"), &around, e) < 0)
        return -1;
    msg_put_u64(&minter->description, LF_LIFETIME,
                (uint64_t)(json_number_value(json_object_get(from, "ttl")) * 1000));
    put_environment(&minter->description, search_path);
    if (!minter->description.overflowed)
        return 0;
    err_set(e, &ERR_TOO_LARGE, "your environment is too large for the secret %s's command", secret);
    return err_remedy(e, "Unset the largest variables.");
}

/* The launcher never sees the description: it goes over a link, straight to the new minter. */
static bool offer(int launcher_fd, struct minter *minter)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return false;
    fd_drop(&minter->link_fd);
    minter->link_fd = pair[0];
    AUTO_BUF struct buf request = {.max = KIB(1)};
    msg_put_u64(&request, LF_OP, LAUNCHER_COMMAND);
    struct packet_fds theirs = {{pair[1]}, 1};
    bool sent = packet_send(launcher_fd, buf_slice(&request), &theirs) == 0;
    packet_fds_close(&theirs);
    struct slice rest = buf_slice(&minter->description), done;
    for (ssize_t n; rest.len && (n = packet_send_some(minter->link_fd, rest, NULL)) > 0;)
        slice_take(&rest, (size_t)n, &done);
    shutdown(minter->link_fd, SHUT_WR);
    return sent;
}

int minters_register(struct minters *minters, json_t *request, struct err *e)
{
    AUTO_FD int launcher_fd = minters->count ? daemon_connect_launcher(e) : -1;
    for (size_t i = 0; i < minters->count; i++) {
        struct minter *minter = &minters->items[i];
        if (launcher_fd < 0)
            return -1;
        json_t *handle = daemon_take_handle(offer(launcher_fd, minter) ? minter->link_fd : -1, e);
        if (!handle)
            return -1;
        json_object_set_new(field_object(request, "secret_values"), minter->secret,
                            json_pack("{s:o}", "command", handle));
    }
    return 0;
}

void minters_close(struct minters *minters)
{
    for (; minters->count; minters->count--) {
        fd_drop(&minters->items[minters->count - 1].link_fd);
        buf_free(&minters->items[minters->count - 1].description);
    }
}
