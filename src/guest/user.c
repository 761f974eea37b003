#include "guest/user.h"

#include "base/fd.h"
#include "base/mem.h"
#include "guest/settings.h"
#include "wire/guest.h"
#include "wire/msg.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_ID = 65535, MAX_TABLE_SIZE = 1024 * 1024 };
enum column { NAME, ID = 2, PRIMARY_GROUP = 3, MEMBERS = 3, HOME = 5, SHELL, COLUMN_COUNT };

struct row {
    struct slice column[COLUMN_COUNT];
    uint64_t id;
};

/* Anything but a regular file counts as an empty table. */
static void read_table(const char *path, struct buf *out)
{
    struct stat st;
    if (stat(path, &st) == 0 && S_ISREG(st.st_mode))
        file_read(AT_FDCWD, path, out);
}

static bool parse_id(struct slice text, uint64_t *id)
{
    return slice_to_u64(text, id) && *id <= MAX_ID;
}

static bool next_row(struct slice *table, struct row *row)
{
    while (table->len) {
        struct slice line;
        slice_split(table, '\n', &line);
        for (size_t i = 0; i < COLUMN_COUNT; i++)
            slice_split(&line, ':', &row->column[i]);
        if (parse_id(row->column[ID], &row->id))
            return true;
    }
    return false;
}

static bool find_row(struct slice table, struct slice key, struct row *row)
{
    uint64_t id;
    char name[64];
    bool by_id = parse_id(key, &id);
    if (!by_id && (!key.len || !slice_to_str(key, name, sizeof name)))
        return false;
    while (next_row(&table, row))
        if (by_id ? row->id == id : slice_equals(row->column[NAME], name))
            return true;
    return false;
}

static void copy_column(struct slice column, char *out, size_t size)
{
    if (column.len)
        slice_to_str(column, out, size);
}

/* What stands in for a missing entry. */
static void describe_id(uint64_t id, struct user *out)
{
    *out = (struct user){.uid = (uid_t)id, .gid = (gid_t)id};
    if (id == 0 || id == GUEST_UID)
        snprintf(out->name, sizeof out->name, "%s", id ? "user" : "root");
    else
        snprintf(out->name, sizeof out->name, "%u", out->uid);
    snprintf(out->home, sizeof out->home, "%s", id == GUEST_UID ? USER_HOME : id ? "/" : "/root");
    snprintf(out->shell, sizeof out->shell, "%s", user_default_shell());
}

static bool find_account(struct slice key, struct user *out)
{
    AUTO_BUF struct buf table = {.max = MAX_TABLE_SIZE};
    read_table("/etc/passwd", &table);
    struct row row;
    uint64_t id;
    if (find_row(buf_slice(&table), key, &row)) {
        describe_id(row.id, out);
        if (parse_id(row.column[PRIMARY_GROUP], &id))
            out->gid = (gid_t)id;
        copy_column(row.column[NAME], out->name, sizeof out->name);
        copy_column(row.column[HOME], out->home, sizeof out->home);
        copy_column(row.column[SHELL], out->shell, sizeof out->shell);
        return true;
    }
    if (slice_equals(key, "root"))
        id = 0;
    else if (slice_equals(key, "user"))
        id = GUEST_UID;
    else if (!parse_id(key, &id))
        return false;
    describe_id(id, out);
    return true;
}

static bool find_group(struct slice key, gid_t *out)
{
    struct row row;
    if (!parse_id(key, &row.id)) {
        AUTO_BUF struct buf table = {.max = MAX_TABLE_SIZE};
        read_table("/etc/group", &table);
        if (!find_row(buf_slice(&table), key, &row))
            return false;
    }
    *out = (gid_t)row.id;
    return true;
}

void user_add_memberships(struct user *user)
{
    user->group_count = 0;
    AUTO_BUF struct buf table = {.max = MAX_TABLE_SIZE};
    read_table("/etc/group", &table);
    struct slice rest = buf_slice(&table), member;
    for (struct row row; user->group_count < USER_MAX_GROUPS && next_row(&rest, &row);) {
        bool is_member = false;
        while (!is_member && row.column[MEMBERS].len) {
            slice_split(&row.column[MEMBERS], ',', &member);
            is_member = slice_equals(member, user->name);
        }
        if (is_member)
            user->groups[user->group_count++] = (gid_t)row.id;
    }
}

int user_find(struct slice spec, struct user *out, struct err *e)
{
    struct slice group = spec, account;
    bool has_group = slice_split(&group, ':', &account);
    if (find_account(account, out) && (!has_group || find_group(group, &out->gid)))
        return 0;
    err_set(e, &ERR_INVALID, "the box has no user %.*s", (int)min_u64(spec.len, 128), spec.ptr);
    return err_remedy(e, "Use a name from its /etc/passwd, or a uid or uid:gid up to %d.", MAX_ID);
}

bool user_is_listed(const char *table, const char *key)
{
    AUTO_BUF struct buf rows = {.max = MAX_TABLE_SIZE};
    read_table(table, &rows);
    return find_row(buf_slice(&rows), slice_str(key), &(struct row){0});
}

void user_name_in(const char *table, unsigned id, char *out, size_t size)
{
    AUTO_BUF struct buf rows = {.max = MAX_TABLE_SIZE};
    read_table(table, &rows);
    struct row row;
    snprintf(out, size, "%u", id);
    if (find_row(buf_slice(&rows), slice_str(out), &row))
        copy_column(row.column[NAME], out, size);
}

bool user_can_write(const struct user *user, const char *directory)
{
    struct stat st;
    if (stat(directory, &st) < 0 || !S_ISDIR(st.st_mode))
        return false;
    int shift = st.st_uid == user->uid ? 6 : st.st_gid == user->gid ? 3 : 0;
    return (st.st_mode >> shift & S_IRWXO) == S_IRWXO;
}

uid_t user_ordinary_id(void)
{
    return settings()->user.uid ? settings()->user.uid : GUEST_UID;
}

static void choose_home(struct user *user)
{
    if (!settings()->has_image_user ||
        (user->uid != GUEST_UID && user->uid != user_ordinary_id()) ||
        (user->home[0] == '/' && user->home[1] && user_can_write(user, user->home)))
        return;
    if (user->uid == GUEST_UID)
        snprintf(user->home, sizeof user->home, USER_HOME);
    else
        snprintf(user->home, sizeof user->home, USER_HOME "%u", user->uid);
}

void user_of_id(uid_t uid, struct user *out)
{
    char id[16];
    snprintf(id, sizeof id, "%u", uid);
    find_account(slice_str(id), out);
    choose_home(out);
}

int user_of_request(struct slice request, struct user *out, struct err *e)
{
    const struct user *own = &settings()->user;
    struct slice spec = msg_get(request, GF_USER);
    char ids[32];
    snprintf(ids, sizeof ids, "%u:%u", own->uid, own->gid);
    if (user_find(spec.len ? spec : slice_str(ids), out, e) < 0)
        return -1;
    choose_home(out);
    bool is_own = out->uid == own->uid && out->gid == own->gid;
    bool is_ordinary = is_own || (out->uid == GUEST_UID && out->gid == GUEST_UID);
    if (!is_ordinary && !settings()->allow_root) {
        err_set(e, &ERR_DENIED, "cannot run as %.*s: the box was made without --root",
                (int)min_u64(spec.len, 128), spec.ptr);
        return err_remedy(e, "To run as another user, make the box with --root.");
    }
    if (!is_ordinary && getuid() != 0) {
        err_set(e, &ERR_UNSUPPORTED, "this box has no other id than %d", GUEST_UID);
        return err_remedy(e, "Start hutch as root to get boxes with other users.");
    }
    if (settings()->allow_root) {
        user_add_memberships(out);
    } else if (is_own) {
        out->group_count = own->group_count;
        memcpy(out->groups, own->groups, sizeof out->groups);
    }
    return 0;
}

const char *user_default_shell(void)
{
    static const char *const places[] = {"/bin/bash", "/usr/bin/bash", "/usr/local/bin/bash"};
    for (size_t i = 0; i < ARRAY_LEN(places); i++)
        if (access(places[i], X_OK) == 0)
            return places[i];
    return "/bin/sh";
}
