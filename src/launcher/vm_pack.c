#include "launcher/vm_pack.h"

#include "base/fd.h"
#include "base/mem.h"
#include "base/text.h"
#include "launcher/disk.h"
#include "launcher/files.h"
#include "launcher/ids.h"
#include "launcher/tool.h"
#include "launcher/vm_cache.h"
#include "walls/caps.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define OUTPUT_PATH "/proc/self/fd/3"
#define COMMON_OPTIONS                                                                             \
    "-noappend -no-recovery -exit-on-error -quiet -no-progress -mem 128M -comp lz4 -b 128K "       \
    "-mkfs-time 0 -no-duplicates -no-exports"
#define LISTED                                                                                     \
    ". " OUTPUT_PATH " -wildcards -ef /proc/self/fd/0 -root-mode 755 -root-time 0 -no-xattrs "

enum { OUTPUT_FD = 3, PACKER_ID = IDS_GATE + 1 };

static const char *const ARGUMENTS[] = {
    [PACK_TREE] = ". " OUTPUT_PATH,
    [PACK_SKELETON] = ". " OUTPUT_PATH " -no-xattrs -all-root -all-time 946684800",
    [PACK_HOST] = LISTED "-all-root",
    [PACK_INPUTS] = LISTED "-force-uid 1000 -force-gid 1000",
};

struct packer {
    const struct pack *pack;
    char *program;
    int output_fd, said_fd;
    int userns_fd;       /* root's packer enters it */
    struct err *failure; /* shared with the keeper, until mksquashfs runs */
};

static int keep_reading_across_exec(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    const uint32_t bit = CAP_BIT(CAP_DAC_READ_SEARCH);
    struct __user_cap_data_struct data[2] = {{bit, bit, bit}};
    if (syscall(SYS_capset, &header, data) < 0)
        return -1;
    return prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_DAC_READ_SEARCH, 0, 0);
}

static int give_up_rights(const struct packer *p, struct err *e)
{
    const struct pack *pack = p->pack;
    bool privileged = pack->host->privileged;
    if (privileged &&
        (setgroups(0, NULL) < 0 || setns(p->userns_fd, CLONE_NEWUSER) < 0 ||
         caps_survive_id_changes() < 0 || setresgid(PACKER_ID, PACKER_ID, PACKER_ID) < 0 ||
         setresuid(PACKER_ID, PACKER_ID, PACKER_ID) < 0))
        return err_sys(e, "enter the user namespace of mksquashfs");
    bool reads_all = pack->kind == PACK_INPUTS ? privileged : pack->kind != PACK_HOST;
    rlim_t room = files_room(p->output_fd);
    struct rlimit size;
    getrlimit(RLIMIT_FSIZE, &size);
    size.rlim_cur = size.rlim_max = min_u64(size.rlim_cur, room);
    /* A change of id has cleared the signal. */
    if (caps_keep_only(reads_all ? CAP_BIT(CAP_DAC_READ_SEARCH) : 0) < 0 ||
        (reads_all && keep_reading_across_exec() < 0) || signal(SIGXFSZ, SIG_IGN) == SIG_ERR ||
        setrlimit(RLIMIT_FSIZE, &size) < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) < 0)
        return err_sys(e, "take the rights from mksquashfs");
    return syscall_filters_load(&pack->host->filters, true, e);
}

/* Returns what is to be the standard input of mksquashfs. */
static int make_list(const struct pack *pack, const int *source_fds, struct err *e)
{
    AUTO_BUF struct buf list = {.max = GIB(1)};
    bool is_listed = pack->kind == PACK_HOST || pack->kind == PACK_INPUTS;
    for (size_t i = 0; is_listed && i < pack->count; i++)
        if (vm_pack_list(pack, &pack->sources[i], source_fds[i], &list, &(uint64_t){0}, e) < 0)
            return -1;
    AUTO_FD int fd = memfd_create("list", MFD_CLOEXEC);
    if (fd < 0 || fd_write_all(fd, list.data, list.len) < 0 || lseek(fd, 0, SEEK_SET) < 0)
        return disk_explain(e, "list the files for a microVM's disk");
    return fd_take(&fd);
}

static int become_mksquashfs(const struct packer *p, struct err *e)
{
    int source_fds[LAUNCHER_MAX_GRANTS];
    if (vm_pack_enter_root(p->pack, source_fds, e) < 0 || give_up_rights(p, e) < 0)
        return -1;
    AUTO_FD int list_fd = make_list(p->pack, source_fds, e);
    if (list_fd < 0)
        return -1;
    AUTO_FREE char *line = mem_format("%s " COMMON_OPTIONS, ARGUMENTS[p->pack->kind]);
    char *argv[48] = {p->program}, *rest = line;
    for (size_t i = 1; rest && i < ARRAY_LEN(argv) - 1; i++)
        argv[i] = strsep(&rest, " ");
    const int own[] = {list_fd, p->said_fd, p->said_fd, p->output_fd};
    if (fd_arrange(own, ARRAY_LEN(own), STDIN_FILENO) == 0) {
        fd_close_others((const int[]){OUTPUT_FD}, 1);
        tool_exec_own(argv);
    }
    return err_sys(e, "run %s", p->program);
}

/* Only a child can be in the new PID namespace. Returns its exit status. */
static int supervise(struct packer *p, pid_t keeper, struct err *e)
{
    if (p->pack->host->privileged
            ? (p->userns_fd = ids_plain_namespace("make a user namespace for mksquashfs", e)) < 0
            : ids_enter_own_namespace(&(enum ids_mapping){0}, e) < 0)
        return -1;
    files_die_with(keeper);
    if (unshare(CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWNET) < 0)
        return ids_explain_refusal(e, "make the namespaces of mksquashfs");
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
        _exit(become_mksquashfs(p, e));
    }
    fd_close_others(NULL, 0);
    int status;
    if (child < 0 || waitpid(child, &status, 0) < 0)
        return err_sys(e, "run mksquashfs");
    if (WIFSIGNALED(status))
        return err_set(e, &ERR_INTERNAL, "mksquashfs died of signal %d", WTERMSIG(status));
    return WEXITSTATUS(status);
}

/* Reads until the packer has gone, and keeps the beginning. */
static int listen_to(int said_fd, struct buf *said, struct err *e)
{
    for (char bytes[4096];;) {
        if (vm_wait(said_fd, -1, e) < 0)
            return -1;
        ssize_t n = read(said_fd, bytes, sizeof bytes);
        if (n <= 0)
            return 0;
        buf_append(said, bytes, min_u64((size_t)n, said->max - said->len));
    }
}

static int explain(const struct pack *pack, struct buf *said, struct err *e)
{
    errno = ENOSPC;
    static const int full[] = {ENOSPC, EDQUOT, EFBIG};
    for (size_t i = 0; i < ARRAY_LEN(full); i++) {
        if (strstr(buf_str(said), strerror(full[i]))) {
            AUTO_FREE char *step = mem_format("make a microVM's disk of %s", pack->what);
            return disk_explain(e, step);
        }
    }
    /* Its reason follows a path, which may be long. */
    struct slice words = text_without_line_end(buf_slice(said));
    slice_take(&words, words.len - min_u64(words.len, 300), &(struct slice){0});
    err_set(e, pack->kind == PACK_TREE ? &ERR_BAD_IMAGE : &ERR_IO,
            "mksquashfs cannot make a microVM's disk of %s: %.*s", pack->what, (int)words.len,
            (const char *)words.ptr);
    return err_remedy(e, "If those files were changing, try again; otherwise use another tier. "
                         "hutch needs squashfs-tools 4.5 or later.");
}

static int run(struct packer *p, struct err *e)
{
    int ends[2];
    /* It opens the file anew, and for root under another id. The directory is closed to others. */
    if (fchmod(p->output_fd, 0666) < 0 || pipe2(ends, O_CLOEXEC) < 0)
        return err_sys(e, "run mksquashfs");
    AUTO_FD int reader = ends[0];
    p->said_fd = ends[1];
    pid_t keeper = getpid(), child = fork();
    if (child == 0)
        _exit(supervise(p, keeper, p->failure));
    fd_drop(&p->said_fd);
    if (child < 0)
        return err_sys(e, "run mksquashfs");
    AUTO_BUF struct buf said = {.max = KIB(16)};
    bool stopped = listen_to(reader, &said, e) < 0;
    if (stopped)
        kill(child, SIGKILL);
    int status = -1;
    waitpid(child, &status, 0);
    if (stopped || status == 0)
        return stopped ? -1 : 0;
    if (!p->failure->kind)
        return explain(p->pack, &said, e);
    *e = *p->failure;
    return -1;
}

int vm_pack(const void *pack, int fd, struct err *e)
{
    AUTO_FREE char *program = tool_find("mksquashfs");
    if (!program) {
        err_set(e, &ERR_UNSUPPORTED, "a microVM needs mksquashfs, which is not installed");
        return err_remedy(e, "Install the package squashfs-tools.");
    }
    struct packer p = {pack, program, fd, .userns_fd = -1};
    p.failure =
        mmap(NULL, sizeof *p.failure, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (p.failure == MAP_FAILED)
        return err_sys(e, "run mksquashfs");
    int status = run(&p, e);
    munmap(p.failure, sizeof *p.failure);
    return status;
}
