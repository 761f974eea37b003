#include "launcher/gate.h"

#include "base/fd.h"
#include "base/log.h"
#include "base/mem.h"
#include "launcher/ids.h"
#include "launcher/tool.h"
#include "wire/gate.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static pid_t gate;

static void exec_gate(const struct host *host, int link_fd, pid_t launcher)
{
    char *argv[] = {mem_format("%s/hutch-gate", host->program_dir),
                    mem_format("%u", host->privileged ? IDS_GATE : geteuid()), NULL};
    int nothing = open("/dev/null", O_RDWR);
    const int own[] = {nothing, nothing, host->log_fd, [GATE_LINK_FD] = link_fd};
    /* A change of id clears the signal, so the gate asks for it again. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) == 0 && getppid() == launcher && setsid() > 0 &&
        fd_arrange(own, ARRAY_LEN(own), STDIN_FILENO) == 0 && chdir("/") == 0) {
        fd_close_others(&(int){GATE_LINK_FD}, 1);
        tool_exec_own(argv);
    }
    log_line("cannot start %s: %m", argv[0]);
    _exit(125);
}

void gate_start(const struct host *host, int link_fd)
{
    gate_stop();
    pid_t launcher = getpid();
    gate = fork();
    if (gate == 0)
        exec_gate(host, link_fd, launcher);
    if (gate < 0)
        log_line("cannot start the gate: %m");
}

void gate_note_exit(pid_t pid, int status)
{
    if (pid != gate)
        return;
    gate = 0;
    if (WIFSIGNALED(status))
        log_line("the gate died of signal %d", WTERMSIG(status));
}

void gate_stop(void)
{
    /* Waited for, so that two gates never write to one box's channel. */
    if (gate > 0 && kill(gate, SIGKILL) == 0)
        waitpid(gate, NULL, 0);
    gate = 0;
}
