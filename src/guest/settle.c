/* SETTLE: what a box's user needs and an image may lack. It runs before any command does. */
#include "guest/file_call.h"

#include "base/mem.h"
#include "base/text.h"
#include "guest/place.h"
#include "guest/settings.h"
#include "wire/guest.h"
#include "wire/msg.h"
#include "wire/own_files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { MAX_TABLE = 1024 * 1024 };

/* A link of the image's could lead to a mount of the host's. */
static bool is_on_own_disk(const char *path)
{
    struct statx root, other;
    return statx(AT_FDCWD, "/", 0, STATX_MNT_ID, &root) == 0 &&
           statx(AT_FDCWD, path, 0, STATX_MNT_ID, &other) == 0 &&
           (root.stx_mask & STATX_MNT_ID ? root.stx_mnt_id == other.stx_mnt_id /* or else gVisor */
                                         : root.stx_dev_major == other.stx_dev_major &&
                                               root.stx_dev_minor == other.stx_dev_minor);
}

static bool make_directory(const char *path, bool insist)
{
    struct stat st;
    if (insist && (stat(path, &st) < 0 || !S_ISDIR(st.st_mode)))
        unlink(path);
    if (mkdir(path, 0755) < 0)
        return false;
    place_mark(AT_FDCWD, path);
    return true;
}

/* Returns whether the last name is new. With `insist`, a file or a dead link makes way. */
static bool make_directories(const char *path, bool insist)
{
    AUTO_FREE char *step = mem_format("%s/", path);
    bool made = false, may_make = true;
    for (char *end = strchr(step + 1, '/'); end; end = strchr(end + 1, '/')) {
        *end = '\0';
        if (end[-1] != '/')
            made = may_make && make_directory(step, insist);
        may_make = is_on_own_disk(step);
        *end = '/';
    }
    return made;
}

static int give_directory(const char *path, const struct user *user, struct err *e)
{
    make_directories(path, true);
    struct stat st;
    if (stat(path, &st) < 0)
        return err_file(e, "cannot make %s", path);
    if (user_can_write(user, path) || !is_on_own_disk(path))
        return 0;
    if (chown(path, user->uid, user->gid) < 0 || chmod(path, (st.st_mode & 0777) | S_IRWXU) < 0)
        return err_file(e, "cannot give %s to the box's user", path);
    place_mark(AT_FDCWD, path);
    return 0;
}

static int add_line(const char *path, const char *first_line, const char *line, struct err *e)
{
    AUTO_BUF struct buf table = {.max = MAX_TABLE};
    if (place_read(path, &table, e) < 0)
        return -1;
    place_end_line(&table);
    if (!buf_printf(&table, "%s%s", table.len ? "" : first_line, line))
        return err_set(e, &ERR_TOO_LARGE, "%s is over %d bytes", path, MAX_TABLE);
    return place_in_etc(path, buf_slice(&table), e);
}

static char *free_name(const char *table, unsigned id)
{
    return id == GUEST_UID && !user_is_listed(table, "user") ? mem_strdup("user")
                                                             : mem_format("user%u", id);
}

static int add_account(const struct user *user, struct err *e)
{
    AUTO_FREE char *uid = mem_format("%u", user->uid);
    AUTO_FREE char *gid = mem_format("%u", user->gid);
    AUTO_FREE char *name = free_name("/etc/passwd", user->uid);
    AUTO_FREE char *group_name = free_name("/etc/group", user->gid);
    AUTO_FREE char *account = mem_format("%s:*:%s:%s" OWN_ACCOUNT "%s:%s\n", name, uid, gid,
                                         user->home, user_default_shell());
    AUTO_FREE char *group = mem_format("%s" OWN_GROUP "%s:\n", group_name, gid);
    if (!user_is_listed("/etc/passwd", uid) &&
        add_line("/etc/passwd", "root:*:0:0" OWN_ACCOUNT "/root:/bin/sh\n", account, e) < 0)
        return -1;
    if (user->gid == 0 || user_is_listed("/etc/group", gid))
        return 0;
    return add_line("/etc/group", "root" OWN_GROUP "0:\n", group, e);
}

static int give_home(uid_t uid, struct user *user, struct err *e)
{
    AUTO_FREE char *id = mem_format("%u", uid);
    if (user_find(slice_str(id), user, e) < 0)
        return -1;
    /* The account's own home will do if it is new, or only has the wrong owner. */
    if (user_is_listed("/etc/passwd", id) && user->home[0] == '/' &&
        (make_directories(user->home, false) || strncmp(user->home, "/home/", 6) == 0))
        give_directory(user->home, user, e);
    user_of_id(uid, user);
    return give_directory(user->home, user, e);
}

static int give_images_home(const struct user *user, struct err *e)
{
    struct slice hello = buf_slice(&settings()->hello), value, name;
    char home[PATH_MAX] = "";
    while (settings_next_variable_for(user->uid, &hello, &value))
        if (slice_split(&value, '=', &name) && slice_equals(name, "HOME"))
            slice_to_str(value, home, sizeof home);
    if (home[0] != '/' || !home[1])
        return 0;
    struct stat st;
    make_directories(home, false);
    return stat(home, &st) == 0 && S_ISDIR(st.st_mode) ? give_directory(home, user, e) : 0;
}

static int make_directories_for(const struct user *user, struct err *e)
{
    if (give_directory(GUEST_PROJECT_DIR, user, e) < 0 || give_directory("/out", user, e) < 0)
        return -1;
    make_directories("/tmp", true);
    if (is_on_own_disk("/tmp") && !user_can_write(user, "/tmp")) {
        if (chmod("/tmp", 01777) < 0)
            return err_file(e, "cannot make /tmp writable");
        place_mark(AT_FDCWD, "/tmp");
    }
    return make_directories(settings()->cwd, false) ? give_directory(settings()->cwd, user, e) : 0;
}

/* The door answers DNS, and /etc/hosts has the box's own name. */
static int settle_name_service(struct err *e)
{
    AUTO_BUF struct buf before = {.max = MAX_TABLE};
    AUTO_BUF struct buf after = {.max = 2 * MAX_TABLE};
    if (place_read("/etc/nsswitch.conf", &before, e) < 0)
        return -1;
    struct slice wrong = {0};
    for (struct slice rest = buf_slice(&before), line; rest.len;) {
        slice_split(&rest, '\n', &line);
        struct slice services = line, name;
        slice_split(&services, ':', &name);
        if (!slice_equals(name, "hosts") || wrong.len) {
            buf_printf(&after, "%.*s\n", (int)line.len, line.ptr);
        } else if (slice_contains(line, "files") && slice_contains(line, "dns")) {
            return 0;
        } else {
            wrong = line;
        }
    }
    buf_printf(&after, OWN_BEGIN ".\n");
    if (wrong.len)
        buf_printf(&after, OWN_WAS "%.*s\n", (int)wrong.len, wrong.ptr);
    buf_printf(&after, "hosts: files dns\n" OWN_END "\n");
    return place_in_etc("/etc/nsswitch.conf", buf_slice(&after), e);
}

/* Most systems' /etc/profile sets PATH anew, which would lose our sudo and the image's additions.
 */
static int keep_path_at_login(struct err *e)
{
    struct stat st;
    if (!settings()->at_home || stat("/etc/profile.d", &st) < 0 || !S_ISDIR(st.st_mode))
        return 0;
    return place_in_etc("/etc/profile.d/00-hutch-path.sh", slice_str("PATH=${HUTCH_PATH:-$PATH}\n"),
                        e);
}

/* Rootless, the host image's / and /etc pose as root's, but a build must write to them. */
static void unlock(const char *path)
{
    struct stat st;
    if (stat(path, &st) == 0 && st.st_uid == GUEST_UID && !(st.st_mode & S_IWUSR))
        chmod(path, st.st_mode | S_IWUSR);
}

int file_op_settle(struct file_call *call, struct err *e)
{
    if (msg_get_u64(call->request, GF_AS_BUILT, 0)) {
        unlock("/");
        unlock("/etc");
        return settle_name_service(e);
    }
    if (*settings()->user_warning)
        msg_put_str(&call->result, GF_WARNING, settings()->user_warning);
    /* Directories come first, since writing a file may cost us our rights. */
    struct user first, own;
    if (give_home(GUEST_UID, &first, e) < 0 || give_home(user_ordinary_id(), &own, e) < 0)
        return -1;
    if (own.uid == settings()->user.uid)
        own.gid = settings()->user.gid;
    if (make_directories_for(&own, e) < 0 || give_images_home(&own, e) < 0 ||
        add_account(&own, e) < 0 || (own.uid != first.uid && add_account(&first, e) < 0) ||
        keep_path_at_login(e) < 0)
        return -1;
    return settle_name_service(e);
}
