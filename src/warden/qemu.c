#include "warden/qemu.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/mem.h"
#include "walls/rights.h"
#include "warden/driver.h"
#include "wire/guest.h"
#include "wire/saved.h"
#include "wire/warden.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define DEVICES_FILE JAIL_SCRATCH "/" SAVED_DEVICES
#define OWN_RAM SAVED_RAM ".own"

enum { MAX_ARGUMENTS = 128, MAX_DEVICES = 4 * 1024 * 1024, SAVE_TRIES = 3, LOAD_S = 60 };
enum { ASLEEP_MS = 5, ADDED_UP_MS = 100, EMULATION_SLOWNESS = 10 };

static enum qemu_ram ram;
static int base_fd = -1; /* the file beneath its RAM */

/* Before 8.2, QEMU asks to write even to a file that it maps privately. That is its only open()
 * with no flag but O_RDWR, and this has the call "fail" with errno 0, which returns descriptor 0.
 */
static int redirect_opening_of_ram(void)
{
    _Static_assert(QEMU_RAM_FD == 0, "no other number can be returned");
    static const struct sock_filter program[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_openat, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, O_RDWR, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    return rights_load_filter(slice_of(program, sizeof program));
}

static int qemu_prepare(struct err *e)
{
    /* With huge pages, QEMU's scattered few kilobytes would each cost 2 MiB. */
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    /* A host that shuts down signals every process, and the keeper is to end this one. */
    sigset_t shutdown;
    sigemptyset(&shutdown);
    sigaddset(&shutdown, SIGTERM);
    sigprocmask(SIG_BLOCK, &shutdown, NULL);
    if (ram == QEMU_RAM_BY_FD && redirect_opening_of_ram() < 0)
        return err_sys(e, "load QEMU's seccomp filter");
    return 0;
}

static int read_devices(int dir_fd, const char *path, struct buf *out)
{
    AUTO_FD int fd = openat(dir_fd, path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat st;
    if (fd < 0 || fstat(fd, &st) < 0)
        return -1;
    errno = EINVAL;
    if (!S_ISREG(st.st_mode) || st.st_size == 0 || st.st_size > MAX_DEVICES)
        return -1;
    return fd_read_into(fd, out, (size_t)st.st_size) == st.st_size ? 0 : -1;
}

/* A snapshot may have a link to the saved file, and that mount is writable. */
static int take_own_copy(const struct sandbox *s)
{
    unlinkat(WARDEN_SAVED_FD, OWN_RAM, 0);
    AUTO_FD int copy =
        openat(WARDEN_SAVED_FD, OWN_RAM, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0400);
    AUTO_FD int reader = copy < 0 ? -1 : openat(WARDEN_SAVED_FD, OWN_RAM, O_RDONLY | O_CLOEXEC);
    if (reader < 0 || unlinkat(WARDEN_SAVED_FD, OWN_RAM, 0) < 0 ||
        qemu_ram_copy(base_fd, copy, s->memory) < 0)
        return -1;
    fd_drop(&base_fd);
    base_fd = fd_take(&reader);
    return 0;
}

/* Sets base_fd, and reads the devices' state. */
static int open_memory(const struct sandbox *s, int memory_fd, struct buf *devices, struct err *e)
{
    struct stat st;
    base_fd = openat(memory_fd, SAVED_RAM, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (base_fd < 0 || fstat(base_fd, &st) < 0 ||
        read_devices(memory_fd, SAVED_DEVICES, devices) < 0)
        return err_sys(e, "read the microVM's saved memory");
    if (!S_ISREG(st.st_mode) || (uint64_t)st.st_size != s->memory)
        return err_set(e, &ERR_INVALID, "the saved memory is not of this microVM's size");
    if (memory_fd == WARDEN_SAVED_FD && take_own_copy(s) < 0)
        return err_file(e, "take up the microVM's saved memory");
    return 0;
}

/* Through a socket, since QEMU 11 takes no plain file as the `fd:` of a migration. */
static int send_devices(struct sandbox *s, int fd, struct buf *devices, struct err *e)
{
    int64_t deadline = clock_steady_ms() + SECONDS(LOAD_S);
    /* A QEMU that hangs up is about to end, and then its own words tell why. */
    while (fd_flush(fd, devices) == 0 && devices->len) {
        if (clock_steady_ms() >= deadline)
            return sandbox_fail(s, e, "QEMU did not load the devices' state in time");
        if (sandbox_wait(s, fd, POLLOUT, deadline, e) < 0)
            return -1;
    }
    return 0;
}

static enum qemu_ram choose_ram(const struct sandbox *s, int memory_fd)
{
    if (memory_fd < 0)
        return QEMU_RAM_FRESH;
    return memory_fd != WARDEN_SAVED_FD && qemu_opens_ram_read_only(s) ? QEMU_RAM_BY_NAME
                                                                       : QEMU_RAM_BY_FD;
}

static int start(struct sandbox *s, int memory_fd, struct err *e)
{
    ram = choose_ram(s, memory_fd);
    if (file_create(AT_FDCWD, QEMU_NO_DISK, 0644, slice_str("")) < 0)
        return err_sys(e, "make an empty disk");
    AUTO_BUF struct buf devices = {.max = MAX_DEVICES}, words = {.max = KIB(16)};
    if ((memory_fd >= 0 && open_memory(s, memory_fd, &devices, e) < 0) ||
        qemu_put_arguments(s, ram, &words, e) < 0)
        return -1;
    int ends[2] = {-1, -1};
    if (devices.len && socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) < 0)
        return err_sys(e, "make a channel for the state of the microVM's devices");
    AUTO_FD int sending_fd = ends[0], devices_fd = ends[1];
    const char *argv[MAX_ARGUMENTS + 1] = {0};
    for (size_t at = 0, count = 0; at < words.len && count < MAX_ARGUMENTS; count++) {
        argv[count] = (const char *)words.data + at;
        at += strlen(argv[count]) + 1;
    }
    AUTO_FD int monitor_fd = qemu_monitor_open(e);
    const int fds[QEMU_FD_COUNT] = {
        [QEMU_RAM_FD] = ram == QEMU_RAM_BY_FD ? base_fd : -1,
        [STDOUT_FILENO] = s->output_fd,
        [STDERR_FILENO] = s->output_fd,
        [QEMU_CONTROL_FD] = GUEST_CONTROL_FD,
        [QEMU_DOOR_FD] = GUEST_DOOR_FD,
        [QEMU_STEWARD_FD] = s->steward_fd,
        [QEMU_MONITOR_FD] = monitor_fd,
        [QEMU_CONSOLE_FD] = s->output_fd,
        [QEMU_DEVICES_FD] = devices_fd,
    };
    if (monitor_fd < 0 || sandbox_spawn(s, argv, fds, QEMU_FD_COUNT, qemu_prepare, e) < 0)
        return -1;
    fd_drop(&devices_fd);
    return send_devices(s, sending_fd, &devices, e);
}

static int still(struct sandbox *s, struct err *e)
{
    return qemu_monitor_ask(s, "stop", "{}", e);
}

static int go(struct sandbox *s, struct err *e)
{
    return qemu_monitor_ask(s, "cont", "{}", e);
}

/* Despite its name, this has nothing of Xen's: it is the one command that leaves RAM out. */
static int fetch_devices(struct sandbox *s, struct buf *out, struct err *e)
{
    if (qemu_monitor_ask(s, "xen-save-devices-state",
                         "{\"filename\":\"" DEVICES_FILE "\",\"live\":false}", e) < 0)
        return -1;
    int status = read_devices(AT_FDCWD, DEVICES_FILE, out);
    if (status < 0)
        err_sys(e, "read the state of the microVM's devices");
    unlink(DEVICES_FILE);
    return status;
}

/* Returns 1 if the devices changed meanwhile: a port that had output left goes on sending it. */
static int try_saving(struct sandbox *s, struct err *e)
{
    AUTO_BUF struct buf before = {.max = MAX_DEVICES}, after = {.max = MAX_DEVICES};
    unlinkat(WARDEN_SAVED_FD, SAVED_RAM, 0);
    AUTO_FD int fd =
        openat(WARDEN_SAVED_FD, SAVED_RAM, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (fd < 0)
        return err_file(e, "save the box's memory");
    if (fetch_devices(s, &before, e) < 0 || qemu_ram_write(s, base_fd, fd, e) < 0 ||
        fetch_devices(s, &after, e) < 0)
        return -1;
    if (file_create(WARDEN_SAVED_FD, SAVED_DEVICES, 0644, buf_slice(&after)) < 0)
        return err_file(e, "save the state of the microVM's devices");
    return !slice_same(buf_slice(&before), buf_slice(&after));
}

static int save(struct sandbox *s, bool leave, struct err *e)
{
    (void)leave;
    /* A port's queue is short, so what still differs in the end is a clock of KVM's. */
    int status = 1;
    for (int tries = 0; status > 0 && tries < SAVE_TRIES; tries++)
        status = try_saving(s, e);
    return status < 0 ? -1 : 0;
}

static void end(struct sandbox *s)
{
    (void)s;
    fd_drop(&base_fd);
    qemu_monitor_close();
}

/* The first call only sets the mark. What is little each time counts once it has added up. */
static bool has_slept(const struct sandbox *s)
{
    static int64_t last_ms, unmeasured_ms;
    clockid_t clock;
    struct timespec spent;
    if (!s->pid || clock_getcpuclockid(s->pid, &clock) != 0 || clock_gettime(clock, &spent) < 0)
        return false;
    int64_t now_ms = spent.tv_sec * 1000 + spent.tv_nsec / 1000000;
    int64_t more_ms = last_ms ? now_ms - last_ms : 0;
    last_ms = now_ms;
    unmeasured_ms += more_ms;
    int64_t slowness = s->emulated ? EMULATION_SLOWNESS : 1;
    if (more_ms >= 0 && more_ms < ASLEEP_MS * slowness && unmeasured_ms < ADDED_UP_MS * slowness)
        return true;
    unmeasured_ms = 0;
    return false;
}

/* After a fault of KVM's, QEMU stops the machine and stays. */
static int64_t tick(struct sandbox *s)
{
    if (qemu_monitor_saw_stop())
        sandbox_end(s);
    return SECONDS(2);
}

const struct driver driver_qemu = {
    .name = "QEMU",
    .start = start,
    .still = still,
    .save = save,
    .go = go,
    .end = end,
    .has_slept = has_slept,
    .tick = tick,
};
