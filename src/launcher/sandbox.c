#include "launcher/sandbox.h"

#include "base/clock.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/mem.h"
#include "launcher/disk.h"
#include "launcher/files.h"
#include "launcher/jail.h"
#include "launcher/memory.h"
#include "launcher/memory_fit.h"
#include "wire/msg.h"
#include "wire/steward.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

/* The warden has deadlines of its own, and says more. These are for one that has been taken over.
 */
static const int64_t PATIENCE = SECONDS(300);
static const int64_t SAVING_PATIENCE = SECONDS(900);
static const int64_t PASSING_ON = 100, WINDING_UP = SECONDS(5);

int sandbox_clear(const struct launch *launch, const char *folder, struct err *e)
{
    int fd = files_remove(launch->host, launch->dir_fd, folder) < 0
                 ? -1
                 : dir_make_path(launch->dir_fd, folder, 0755);
    return fd < 0 ? disk_explain(e, "make the sandbox's folders") : fd;
}

static void put_start(const struct launch *launch, bool resumes, struct buf *m)
{
    const struct launch_spec *spec = &launch->spec;
    bool is_vm = spec->walls == WALLS_MICROVM;
    AUTO_FREE char *program = jail_program(launch);
    msg_put_u64(m, WF_WALLS, spec->walls);
    msg_put_str(m, WF_PROGRAM, program);
    msg_put_str(m, WF_VERSION, launch->vmm.version);
    msg_put_u64(m, WF_MEMORY, is_vm ? jail_vm_ram(&spec->limits) : spec->limits.memory);
    msg_put_u64(m, WF_CPUS, launch->sandbox_cpus);
    msg_put_u64(m, WF_PIDS, spec->limits.pids);
    msg_put_u64(m, WF_EMULATED, spec->emulated);
    msg_put_u64(m, WF_DURABLE, spec->persistent);
    msg_put_u64(m, WF_RESUMES, resumes);
    for (size_t i = 0; i < spec->grant_count; i++)
        if (spec->grants[i].live)
            msg_put_str(m, WF_LIVE, spec->grants[i].target);
}

int sandbox_start(struct sandbox *s, bool resumes, struct err *e)
{
    const struct launch *launch = s->launch;
    if (start_first_process(launch, s->line.stop_fd, s->box, e) < 0)
        return -1;
    s->line =
        (struct warden_line){s->box->warden_fd, s->line.stop_fd, s->line.deadline, .asked = 0};
    s->still = resumes;
    s->on_disk = false;
    AUTO_BUF struct buf m = WARDEN_MESSAGE;
    put_start(launch, resumes, &m);
    return warden_line_call(&s->line, WARDEN_START, &m, PATIENCE, NULL, e);
}

static int tell_steward(struct sandbox *s, enum warden_op op, const struct buf *words,
                        int64_t patience, struct buf *answer, struct err *e)
{
    AUTO_BUF struct buf m = WARDEN_MESSAGE;
    msg_put(&m, WF_FOR_STEWARD, buf_slice(words));
    m.overflowed = m.overflowed || words->overflowed;
    return warden_line_call(&s->line, op, &m, patience, answer, e);
}

static void put_identity(const struct launch *launch, const char *name, struct buf *m)
{
    msg_put_str(m, STF_NAME, name);
    msg_put_u64(m, STF_MEMORY, launch->spec.limits.memory);
    msg_put_u64(m, STF_PIDS, launch->spec.limits.pids);
}

int sandbox_set_up(struct sandbox *s, const char *name, struct err *e)
{
    const struct launch_spec *spec = &s->launch->spec;
    const struct host *host = s->launch->host;
    AUTO_BUF struct buf m = WARDEN_MESSAGE, answer = WARDEN_MESSAGE;
    put_identity(s->launch, name, &m);
    msg_put(&m, STF_FILTER, buf_slice(&host->filters.allow_list));
    msg_put(&m, STF_FILTER, buf_slice(&host->filters.refusals));
    if (launch_spec_writes_to_host(spec))
        msg_put(&m, STF_FILTER, buf_slice(&host->filters.no_setuid));
    msg_put_u64(&m, STF_HAS_TREE, *spec->image.tree != '\0');
    msg_put_u64(&m, STF_ON_HOST, image_is_on_host(&spec->image));
    msg_put_u64(&m, STF_PACKAGES, spec->root && image_is_on_host(&spec->image));
    msg_put_u64(&m, STF_REVIVE, spec->revive);
    msg_put_u64(&m, STF_REDIRECT, host->may_redirect);
    msg_put_u64(&m, STF_DISK, spec->limits.disk);
    if (tell_steward(s, WARDEN_SET_UP, &m, PATIENCE, &answer, e) < 0)
        return -1;
    s->box->redirects = msg_get_u64(msg_get(buf_slice(&answer), WF_FROM_STEWARD), STF_REDIRECT, 0);
    return 0;
}

int sandbox_note(const struct sandbox *s, struct err *e)
{
    AUTO_FREE struct saved_note *note = mem_zalloc(sizeof *note);
    memory_describe(s->launch, note);
    note->redirects = s->box->redirects;
    AUTO_BUF struct buf m = {.max = SAVED_MAX_NOTE};
    saved_note_put(&m, note);
    if (file_create(s->launch->dir_fd, BOX_NOTE, 0600, buf_slice(&m)) < 0)
        return disk_explain(e, "note what the sandbox is");
    return 0;
}

int sandbox_wake_anew(struct sandbox *s, struct slice inputs, struct err *e)
{
    AUTO_BUF struct buf m = WARDEN_MESSAGE;
    put_identity(s->launch, s->launch->spec.id, &m);
    buf_append(&m, inputs.ptr, inputs.len);
    s->still = false;
    return tell_steward(s, WARDEN_GO, &m, PATIENCE, NULL, e);
}

int sandbox_still(struct sandbox *s, struct err *e)
{
    if (s->still)
        return 0;
    s->still = true;
    return warden_line_call(&s->line, WARDEN_STILL, NULL, PATIENCE, NULL, e);
}

/* Until they are written out, the files are only more memory. */
static void evict(int saved_fd)
{
    AUTO_DIR DIR *listing = dir_list(saved_fd);
    const char *name;
    for (int i = 0; listing && i < SAVED_MAX_FILES && (name = dir_next(listing)); i++) {
        AUTO_FD int fd = openat(saved_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        if (fd >= 0 && fdatasync(fd) == 0)
            posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
    }
}

int sandbox_save(struct sandbox *s, bool leave, struct err *e)
{
    AUTO_BUF struct buf m = WARDEN_MESSAGE, answer = WARDEN_MESSAGE;
    msg_put_u64(&m, WF_LEAVE, leave);
    if (!s->on_disk) {
        if (warden_line_call(&s->line, WARDEN_SAVE, &m, SAVING_PATIENCE, &answer, e) < 0)
            return -1;
        s->on_disk = msg_get_u64(buf_slice(&answer), WF_LEAVE, 0);
    }
    if (leave)
        evict(s->saved_fd);
    return 0;
}

int sandbox_go(struct sandbox *s, struct err *e)
{
    if (!s->still)
        return 0;
    if (warden_line_call(&s->line, WARDEN_GO, NULL, SAVING_PATIENCE, NULL, e) < 0)
        return -1;
    s->still = s->on_disk = false;
    return 0;
}

void sandbox_wind_up(struct sandbox *s)
{
    if (s->launch->spec.walls != WALLS_MICROVM)
        return;
    s->line.stop_fd = -1;
    s->line.deadline = clock_wall_ms() + WINDING_UP;
    sandbox_still(s, &(struct err){0});
}

void sandbox_give_up(struct sandbox *s, const struct err *why)
{
    s->line.lost = true;
    s->line.last_words = *why;
}

void sandbox_sample(struct sandbox *s, int64_t patience, bool if_busy, struct buf *usage)
{
    AUTO_BUF struct buf m = WARDEN_MESSAGE, answer = WARDEN_MESSAGE;
    msg_put_u64(&m, WF_PATIENCE, (uint64_t)patience);
    msg_put_u64(&m, WF_IF_BUSY, if_busy);
    if (s->still || warden_line_call(&s->line, WARDEN_SAMPLE, &m, patience + PASSING_ON, &answer,
                                     &(struct err){0}) < 0)
        return;
    struct slice fields = msg_get(buf_slice(&answer), WF_FROM_STEWARD);
    buf_append(usage, fields.ptr, fields.len);
}

void sandbox_kill_tree(struct sandbox *s, uint64_t pid)
{
    AUTO_BUF struct buf m = {.max = 64};
    msg_put_u64(&m, STF_PID, pid);
    tell_steward(s, WARDEN_KILL_TREE, &m, 0, NULL, &(struct err){0});
}

void sandbox_block_writes(struct sandbox *s, bool blocked)
{
    AUTO_BUF struct buf m = {.max = 64};
    msg_put_u64(&m, STF_BLOCKED, blocked);
    tell_steward(s, WARDEN_BLOCK_WRITES, &m, 0, NULL, &(struct err){0});
}

void sandbox_end(struct sandbox *s)
{
    struct started *box = s->box;
    if (box->guest > 0 && kill(box->guest, SIGKILL) == 0)
        waitpid(box->guest, NULL, 0);
    start_close(box);
}
