/* gVisor's driver. The main process is `runsc run` or `runsc restore`, whose standard streams are
 * the box's three channels: those are the only host descriptors that a restore connects again. */
#include "base/clock.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "warden/driver.h"
#include "warden/gvisor_bundle.h"
#include "warden/gvisor_ids.h"
#include "warden/gvisor_watch.h"
#include "warden/line.h"
#include "wire/guest.h"
#include "wire/launcher.h"
#include "wire/msg.h"
#include "wire/saved.h"
#include "wire/warden.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define BUNDLE JAIL_SCRATCH "/bundle"
#define CONTAINER "box"

/* The dates of releases from which these can be relied on. */
enum {
    SINCE_DIRECTFS = 20230501,
    SINCE_SYSTRAP = 20230801,
    SINCE_SAVING_EPOLL = 20240729,
    SINCE_SPEC_POLICY = 20250301,
};

enum { PAUSE_S = 20, SAVE_S = 60, SAVED_PER_SECOND = 4 << 20, RELIEVE_S = 2 };
enum { GROWTH_PER_MS = 2 << 20, QUICKEST_TICK_MS = 5, SLOWEST_TICK_MS = 500, RECLAIM_MS = 250 };

struct command {
    const char *argv[24];
    size_t count;
};

static uint64_t peak_memory;

/* Every build has its date in its version, as in 0.0~20221219.0 and release-20250407.0, unless it
 * was made from source, and then it is taken to be new. */
static long release_date(const char *version)
{
    for (const char *at = version; *at; at++)
        if (strncmp(at, "20", 2) == 0 && strspn(at, "0123456789") >= 8) {
            char date[9] = "";
            memcpy(date, at, 8);
            return strtol(date, NULL, 10);
        }
    return LONG_MAX;
}

static void add(struct command *c, const char *word)
{
    c->argv[c->count++] = word;
}

static struct command runsc(const struct sandbox *s)
{
    long date = release_date(s->version);
    struct command c = {0};
    add(&c, s->program);
    add(&c, "--root=" BUNDLE "/state");
    add(&c, "--ignore-cgroups");
    add(&c, "--network=none");
    add(&c, date >= SINCE_SYSTRAP ? "--platform=systrap" : "--platform=ptrace");
    if (date >= SINCE_DIRECTFS) {
        add(&c, "--overlay2=none");
        /* With it, gVisor's kernel would itself hold the box's directories, and rights over them.
         */
        add(&c, "--directfs=false");
    }
    if (date >= SINCE_SPEC_POLICY)
        add(&c, "--restore-spec-validation=ignore");
    return c;
}

/* Not inherited, or runsc would hand it on to the sandbox. */
static char *by_path(const char *option, int fd)
{
    return mem_format("%s=/proc/1/fd/%d", option, fd);
}

static int start(struct sandbox *s, int memory_fd, struct err *e)
{
    bool one_id = getuid() != 0;
    if ((one_id && gvisor_ids_install() < 0) || dir_remove_tree(AT_FDCWD, BUNDLE) < 0 ||
        mkdir(BUNDLE, 0755) < 0)
        return err_sys(e, "make a directory for runsc");
    if (gvisor_bundle_write(BUNDLE, buf_slice(&s->live), one_id, e) < 0)
        return -1;
    AUTO_FREE char *panics = by_path("--panic-log", s->output_fd);
    AUTO_FREE char *image = by_path("--image-path", memory_fd);
    struct command c = runsc(s);
    add(&c, panics);
    add(&c, memory_fd < 0 ? "run" : "restore");
    if (memory_fd >= 0)
        add(&c, image);
    add(&c, "--bundle=" BUNDLE);
    add(&c, CONTAINER);
    const int channels[] = {GUEST_CONTROL_FD, GUEST_DOOR_FD, s->steward_fd};
    return sandbox_spawn(s, c.argv, channels, ARRAY_LEN(channels), NULL, e);
}

static int tell(struct sandbox *s, const char *verb, const char *option, const char *doing,
                int64_t patience, struct err *e)
{
    struct command c = runsc(s);
    add(&c, verb);
    if (option)
        add(&c, option);
    add(&c, CONTAINER);
    return sandbox_run(s, c.argv, doing, clock_steady_ms() + patience, e);
}

static int still(struct sandbox *s, struct err *e)
{
    return tell(s, "pause", NULL, "pause the box", SECONDS(PAUSE_S), e);
}

static int go(struct sandbox *s, struct err *e)
{
    return tell(s, "resume", NULL, "resume the box", SECONDS(PAUSE_S), e);
}

static void put_weaknesses(const struct sandbox *s, struct buf *request)
{
    msg_put_u64(request, STF_NO_EPOLL, release_date(s->version) < SINCE_SAVING_EPOLL);
}

/* The steward has looked too, but the processes ran on after that. */
static int check_saveable(const struct sandbox *s, uint64_t size, struct err *e)
{
    char path[PATH_MAX];
    if (gvisor_watch_deleted(s, path)) {
        err_set(e, &ERR_CONFLICT, STEWARD_GVISOR_DELETED, "a process", path);
        return err_remedy(e, STEWARD_GVISOR_DELETED_REMEDY);
    }
    struct statvfs disk;
    if (fstatvfs(WARDEN_SAVED_FD, &disk) == 0 && disk.f_blocks &&
        disk.f_bavail * disk.f_frsize < size) {
        err_set(e, &ERR_DISK_FULL, "saving the box's memory may take %d MiB, and less is free",
                (int)(size >> 20));
        return err_remedy(e, "Free some space on the disk that holds HUTCH_HOME.");
    }
    return 0;
}

static int save_guest(struct err *e)
{
    AUTO_BUF struct buf program = {.max = SAVED_MAX_GUEST};
    if (file_read(AT_FDCWD, JAIL_BOX GUEST_RUNTIME_DIR "/guest", &program) < 0 ||
        file_create(WARDEN_SAVED_FD, SAVED_GUEST, 0644, buf_slice(&program)) < 0)
        return err_file(e, "save the box's guest");
    return 0;
}

static int save(struct sandbox *s, bool leave, struct err *e)
{
    (void)leave; /* it always does */
    uint64_t size = gvisor_watch_memory(s);
    size += size / 16 + MIB(16);
    if (check_saveable(s, size, e) < 0 || save_guest(e) < 0)
        return -1;
    AUTO_FREE char *image = by_path("--image-path", WARDEN_SAVED_FD);
    int status = tell(s, "checkpoint", image, "save the box, and has lost it",
                      SECONDS(SAVE_S + size / SAVED_PER_SECOND), e);
    sandbox_end(s);
    return status;
}

static void end(struct sandbox *s)
{
    (void)s;
    gvisor_watch_forget();
}

static uint64_t memory_now(const struct sandbox *s)
{
    uint64_t used = gvisor_watch_memory(s);
    peak_memory = max_u64(peak_memory, min_u64(used, s->memory));
    return used;
}

static void measure(struct sandbox *s, struct buf *usage)
{
    msg_put_u64(usage, LF_USED_MEMORY, min_u64(memory_now(s), s->memory));
    msg_put_u64(usage, LF_PEAK_MEMORY, peak_memory);
}

/* gVisor has no memory limit of its own, and the host's could only end the whole box. So the jail's
 * cgroup has some headroom, and this looks again before that could be used up. */
static int64_t tick(struct sandbox *s)
{
    static uint64_t at_last_kill;
    static int64_t reclaimed_by;
    uint64_t used = memory_now(s);
    if (used <= s->memory) {
        reclaimed_by = 0;
        return (int64_t)min_u64(QUICKEST_TICK_MS + (s->memory - used) / GROWTH_PER_MS,
                                SLOWEST_TICK_MS);
    }
    if (used > GVISOR_MOST_MEMORY(s->memory)) { /* so the jail has no cgroup */
        s->outgrew_memory = true;
        sandbox_end(s);
        return SLOWEST_TICK_MS;
    }
    /* gVisor takes a while to give back what the last victim held. */
    if (clock_steady_ms() >= reclaimed_by || used > at_last_kill + MIB(8)) {
        struct err ignored;
        line_ask(s, STEWARD_RELIEVE, slice_str(""), SECONDS(RELIEVE_S), NULL, &ignored);
        at_last_kill = memory_now(s);
        reclaimed_by = clock_steady_ms() + RECLAIM_MS + (int64_t)(used / GROWTH_PER_MS);
    }
    return QUICKEST_TICK_MS;
}

const struct driver driver_gvisor = {
    .name = "gVisor",
    .fragile = true,
    .start = start,
    .still = still,
    .save = save,
    .go = go,
    .end = end,
    .put_weaknesses = put_weaknesses,
    .measure = measure,
    .tick = tick,
};
