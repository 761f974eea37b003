#include "guest/family.h"

#include "base/buf.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/proctree.h"
#include "guest/brand.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

struct member {
    pid_t pid;
    pid_t group;
};

struct census {
    struct family family;
    bool halt;
    pid_t halted_group;
    struct member *members; /* parents first */
    size_t count, capacity;
};

/* A group never spans sessions, and a command starts its own, so a member's group holds only
 * members; but for an instant a new command is still in its supervisor's. */
static pid_t widest_target(const struct census *c, struct member m)
{
    return m.group > 1 && m.group != c->family.supervisor ? -m.group : m.pid;
}

static void add_member(pid_t pid, void *census)
{
    struct census *c = census;
    struct member m = {pid, getpgid(pid)};
    if (m.group < 0)
        return;
    if (c->halt && m.group != c->halted_group)
        kill(widest_target(c, m), SIGSTOP);
    if (c->count == c->capacity) {
        c->capacity = c->capacity * 2 + 16;
        c->members = mem_resize(c->members, c->capacity, sizeof m);
    }
    c->members[c->count++] = m;
}

static void add_member_outside_session(pid_t pid, void *census)
{
    const struct census *c = census;
    if (getsid(pid) != c->family.leader)
        add_member(pid, census);
}

static void add_session(struct census *c)
{
    AUTO_DIR DIR *processes = opendir("/proc");
    for (const char *name; processes && (name = dir_next(processes));) {
        uint64_t pid;
        if (!slice_to_u64(slice_str(name), &pid) || getsid((pid_t)pid) != c->family.leader)
            continue;
        add_member((pid_t)pid, c);
        proctree_visit((pid_t)pid, add_member_outside_session, c);
    }
}

static void add_if_branded(pid_t pid, void *census)
{
    const struct census *c = census;
    if (brand_of(pid, NULL) == c->family.brand)
        add_member(pid, census);
}

static void add_branded(struct census *c)
{
    AUTO_FD int proc_fd = dir_open(AT_FDCWD, "/proc");
    brand_visit_all(proc_fd, add_if_branded, c);
}

static struct census take_census(struct family f, bool halt)
{
    struct census c = {.family = f, .halt = halt};
    if (halt && f.leader_lives && kill(-f.leader, SIGSTOP) == 0)
        c.halted_group = f.leader;
    if (f.brand)
        add_branded(&c);
    else if (f.supervisor)
        proctree_visit(f.supervisor, add_member, &c);
    else if (f.leader)
        add_session(&c);
    return c;
}

bool family_is_empty(struct family f)
{
    struct census c = take_census(f, false);
    free(c.members);
    return c.count == 0;
}

void family_signal(struct family f, int signal_number)
{
    struct census c = take_census(f, false);
    for (size_t i = 0; i < c.count; i++)
        kill(c.members[i].pid, signal_number);
    free(c.members);
}

void family_signal_group(struct family f, int signal_number)
{
    /* Once the leader has gone, its number is ours only while a member is in the group. */
    bool is_ours = f.leader_lives;
    if (!is_ours) {
        struct census c = take_census(f, false);
        for (size_t i = 0; i < c.count; i++)
            is_ours |= c.members[i].group == f.leader;
        free(c.members);
    }
    if (is_ours && f.leader)
        kill(-f.leader, signal_number);
}

static int by_group_descending(const void *a, const void *b)
{
    return ((const struct member *)b)->group - ((const struct member *)a)->group;
}

static void signal_each_group_once(const struct census *c, int signal_number)
{
    pid_t previous = 0;
    for (size_t i = 0; i < c->count; i++) {
        pid_t target = widest_target(c, c->members[i]);
        if (target != previous && target != -c->halted_group)
            kill(target, signal_number);
        previous = target;
    }
    if (c->halted_group)
        kill(-c->halted_group, signal_number);
}

void family_halt_and_signal(struct family f, int signal_number)
{
    struct census c = take_census(f, true);
    /* Younger groups go first, so that a shell does not wake to find its jobs stopped. */
    if (c.count)
        qsort(c.members, c.count, sizeof *c.members, by_group_descending);
    signal_each_group_once(&c, signal_number);
    if (signal_number != SIGKILL)
        signal_each_group_once(&c, SIGCONT);
    free(c.members);
}
