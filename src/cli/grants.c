#include "cli/grants.h"

#include "base/fd.h"
#include "base/mem.h"
#include "base/packet.h"
#include "cli/daemon.h"
#include "cli/path.h"
#include "wire/msg.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_LINKS = 1024 }; /* far more than a path that resolves can have */

static bool is_grantable(const struct stat *st)
{
    return S_ISREG(st->st_mode) || S_ISDIR(st->st_mode);
}

static int open_source(struct grant *grant, const char *option, const char *path, struct err *e)
{
    struct stat st;
    if (stat(path, &st) < 0)
        return err_file(e, "%s: cannot open %s", option, path);
    /* Asked beforehand too, because merely opening a device can do something. */
    if (is_grantable(&st)) {
        grant->fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
        if (grant->fd < 0 || fstat(grant->fd, &st) < 0 || !(grant->source = realpath(path, NULL)))
            return err_file(e, "%s: cannot open %s", option, path);
    }
    if (is_grantable(&st))
        return 0;
    err_set(e, &ERR_NOT_FILE, "%s: %s is neither a regular file nor a directory", option, path);
    return err_remedy(e, "Save the data in a file, or send it on stdin.");
}

static int set_target(struct grant *grant, struct slice target, struct err *e)
{
    if (slice_to_str(target, grant->place.target, sizeof grant->place.target))
        return 0;
    err_set(e, &ERR_INVALID, "the place for %s in the box is too long", grant->source);
    return err_remedy(e, "Keep it below %d bytes.", GRANT_TARGET_SIZE);
}

static int open_input(struct grant *grant, const char *path, struct err *e)
{
    if (open_source(grant, "--in", path, e) < 0)
        return -1;
    /* A link keeps the name that was typed, which is the one that the command will use. */
    struct slice name = path_name(path).len ? path_name(path) : path_name(grant->source);
    if (name.len == 0) {
        err_set(e, &ERR_INVALID, "--in: %s has no name to go by under /in", path);
        return err_remedy(e, "Pass only the directory that the command needs.");
    }
    AUTO_FREE char *target = path_join("/in", name);
    return set_target(grant, slice_str(target), e);
}

static int open_mount(struct grant *grant, const char *text, struct err *e)
{
    AUTO_FREE char *source = mem_strdup(text);
    char *colon = strrchr(source, ':');
    if (colon && (strcmp(colon, ":rw") == 0 || strcmp(colon, ":ro") == 0)) {
        grant->place.writable = strcmp(colon, ":rw") == 0;
        *colon = '\0';
        colon = strrchr(source, ':');
    }
    if (!colon || colon == source || colon[1] != '/') {
        err_set(e, &ERR_INVALID, "--mount: '%.300s' is not SRC:DST[:ro|:rw]", text);
        return err_remedy(e, "Give DST as an absolute path, as in ./data:/data:ro.");
    }
    *colon = '\0';
    grant->place.live = true;
    if (open_source(grant, "--mount", source, e) < 0)
        return -1;
    return set_target(grant, path_trimmed(colon + 1), e);
}

static struct grant *add(struct grants *grants, struct err *e)
{
    if (grants->count == LAUNCHER_MAX_GRANTS) {
        err_set(e, &ERR_INVALID, "a box takes at most %d of --in, --mount and toolchains together",
                LAUNCHER_MAX_GRANTS);
        err_remedy(e, "Pass a directory that holds them.");
        return NULL;
    }
    grants->items[grants->count] = (struct grant){.fd = -1};
    return &grants->items[grants->count++];
}

struct grant *grants_add_toolchain(struct grants *grants, const char *path, struct err *e)
{
    struct grant *grant = add(grants, e);
    if (!grant || open_source(grant, "--toolchain", path, e) < 0 ||
        set_target(grant, slice_str(path), e) < 0)
        return NULL;
    grant->hidden = json_object();
    return grant;
}

int grants_add_file(struct grants *grants, const char *path, const char *target, struct err *e)
{
    struct grant *grant = add(grants, e);
    if (!grant || open_source(grant, "the program", path, e) < 0)
        return -1;
    return set_target(grant, slice_str(target), e);
}

int grants_open(const struct args *args, struct grants *out, struct err *e)
{
    for (size_t i = 0; i < args->option_count; i++) {
        const struct given_option *given = &args->options[i];
        if (given->id != OPT_IN && given->id != OPT_MOUNT)
            continue;
        struct grant *grant = add(out, e);
        if (!grant || (given->id == OPT_IN ? open_input : open_mount)(grant, given->text, e) < 0)
            return -1;
    }
    return 0;
}

static const struct grant *grant_of(const struct grants *grants, const char *path, bool writable)
{
    struct stat wanted, st;
    if (stat(path, &wanted) < 0)
        return NULL;
    for (const struct grant *grant = grants->items; grant < grants->items + grants->count; grant++)
        if (grant->place.writable >= writable && fstat(grant->fd, &st) == 0 &&
            st.st_dev == wanted.st_dev && st.st_ino == wanted.st_ino)
            return grant;
    return NULL;
}

/* Cuts path short as it goes. */
static const struct grant *grant_above(const struct grants *grants, char *path, bool writable)
{
    const struct grant *grant = NULL;
    for (char *end = path ? strchr(path, '\0') : NULL; end && !grant; end = strrchr(path, '/')) {
        *end = '\0';
        grant = grant_of(grants, path, writable);
    }
    return grant;
}

const struct grant *grants_showing(const struct grants *grants, const char *path)
{
    AUTO_FREE char *real = realpath(path, NULL);
    return grant_above(grants, real, false);
}

/* Where the link at path points, as a path from here; NULL if it is no link. */
static char *link_target(const char *path)
{
    char target[PATH_MAX] = "";
    if (readlink(path, target, sizeof target - 1) < 0)
        return NULL;
    AUTO_FREE char *parent = path_parent(path);
    return *target == '/' ? mem_strdup(target) : path_join(parent, slice_str(target));
}

/* Each link on the way counts too: it may lead through a mount and out again. */
/* NOLINTNEXTLINE(misc-no-recursion): links_left bounds it */
static const struct grant *steering(const struct grants *grants, const char *path, int *links_left)
{
    AUTO_FREE char *prefix = mem_strdup(path);
    const struct grant *grant = NULL;
    for (char *end = strchr(prefix, '\0'); end && !grant; end = strrchr(prefix, '/')) {
        *end = '\0';
        AUTO_FREE char *real = realpath(prefix, NULL);
        AUTO_FREE char *target = link_target(prefix);
        grant = grant_above(grants, real, true);
        if (!grant && target && (*links_left)-- > 0)
            grant = steering(grants, target, links_left);
    }
    return grant;
}

const struct grant *grants_steering(const struct grants *grants, const char *path)
{
    AUTO_FREE char *from_here = *path == '/' ? mem_strdup(path) : path_join(".", slice_str(path));
    return steering(grants, from_here, &(int){MAX_LINKS});
}

static json_t *register_one(int launcher_fd, const struct grant *grant, struct err *e)
{
    AUTO_BUF struct buf message = {.max = LAUNCHER_MAX_MESSAGE};
    msg_put_u64(&message, LF_OP, LAUNCHER_GRANT);
    if (grant->place.live)
        msg_put_u64(&message, LF_LIVE, 1);
    if (grant->place.writable)
        msg_put_u64(&message, LF_WRITABLE, 1);
    if (grant->hidden)
        msg_put_u64(&message, LF_SCRATCH, 1);
    const char *path;
    const json_t *unused;
    json_object_foreach (grant->hidden, path, unused)
        msg_put_str(&message, LF_HIDDEN, path);
    if (message.overflowed) {
        err_set(e, &ERR_TOO_LARGE, "%s has too many files to hide", grant->source);
        err_remedy(e, "Give --toolchain a narrower directory.");
        return NULL;
    }
    const struct packet_fds fds = {.fd = {grant->fd}, .count = 1};
    bool sent = packet_send(launcher_fd, buf_slice(&message), &fds) == 0;
    json_t *handle = daemon_take_handle(sent ? launcher_fd : -1, e);
    if (!handle)
        return NULL;
    return json_pack("{s:o,s:o,s:o,s:b,s:b}", "grant", handle, "source",
                     json_lossy(slice_str(grant->source)), "target",
                     json_exact(slice_str(grant->place.target)), "live", grant->place.live,
                     "writable", grant->place.writable);
}

int grants_register(const struct grants *grants, json_t *request, struct err *e)
{
    AUTO_FD int launcher_fd = daemon_connect_launcher(e);
    if (launcher_fd < 0)
        return -1;
    AUTO_JSON json_t *mounts = json_array();
    for (size_t i = 0; i < grants->count; i++) {
        json_t *mount = register_one(launcher_fd, &grants->items[i], e);
        if (!mount)
            return -1;
        json_array_append_new(mounts, mount);
    }
    json_object_set(request, "mounts", mounts);
    return fd_take(&launcher_fd);
}

bool grants_have_lapsed(int handles_fd)
{
    return poll(&(struct pollfd){.fd = handles_fd, .events = POLLRDHUP}, 1, 0) > 0;
}

void grants_close(struct grants *grants)
{
    for (; grants->count; grants->count--) {
        fd_drop(&grants->items[grants->count - 1].fd);
        free(grants->items[grants->count - 1].source);
        json_decref(grants->items[grants->count - 1].hidden);
    }
}
