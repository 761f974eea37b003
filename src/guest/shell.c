#include "guest/shell.h"

#include "base/fd.h"
#include "base/mem.h"
#include "guest/children.h"
#include "guest/launch.h"
#include "guest/loop.h"
#include "guest/plumbing.h"
#include "guest/shell_script.h"
#include "wire/guest.h"
#include "wire/msg.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_SHELLS = 64, MAX_STATE = 1024 * 1024, MAX_ALL_STATES = 8 * 1024 * 1024 };

struct shell {
    char name[64];
    uid_t uid;
    struct buf state;
    bool was_bash, had_terminal;
};

struct shell_run {
    struct shell *shell;
    bool is_bash, has_terminal;
    struct watch restore, save;
    struct buf unsent, saved;
};

static struct shell *shells[MAX_SHELLS];
static size_t shell_count, size_of_all_states;

static struct shell *find_or_add(struct slice name, uid_t uid, struct err *e)
{
    struct shell wanted = {.uid = uid, .state.max = MAX_STATE};
    if (!slice_to_str(name, wanted.name, sizeof wanted.name)) {
        err_set(e, &ERR_INVALID, "a shell's name is at most %zu bytes", sizeof wanted.name - 1);
        return NULL;
    }
    for (size_t i = 0; i < shell_count; i++)
        if (shells[i]->uid == uid && strcmp(shells[i]->name, wanted.name) == 0)
            return shells[i];
    if (shell_count == MAX_SHELLS) {
        err_set(e, &ERR_LIMIT, "the box already has %d persistent shells", MAX_SHELLS);
        err_remedy(e, "Use the name of one that exists.");
        return NULL;
    }
    struct shell *added = mem_zalloc(sizeof *added);
    *added = wanted;
    shells[shell_count++] = added;
    return added;
}

static void send_state(void *shell_run)
{
    struct shell_run *run = shell_run;
    if (fd_flush(run->restore.fd, &run->unsent) == 0 && run->unsent.len) {
        watch_want(&run->restore, EPOLLOUT);
        return;
    }
    watch_close(&run->restore);
    buf_free(&run->unsent);
}

/* A state that is too large is still read to its end, or the shell would die of SIGPIPE. */
static bool receive_some(struct shell_run *run)
{
    uint8_t bytes[16 * 1024];
    ssize_t n = read(run->save.fd, bytes, sizeof bytes);
    if (n == 0)
        watch_close(&run->save);
    return n > 0 && buf_append(&run->saved, bytes, (size_t)n) && !run->saved.overflowed;
}

static void receive_state(void *shell_run)
{
    receive_some(shell_run);
}

struct shell_run *shell_run_new(struct parcel *launch, struct slice request, uid_t uid,
                                bool terminal, struct err *e)
{
    const char *program = user_default_shell();
    bool is_bash = strcmp(basename(program), "bash") == 0;
    struct shell *shell = find_or_add(msg_get(request, GF_SHELL), uid, e);
    if (!shell || launch_put_shell_text(launch, program, msg_get(request, GF_COMMAND),
                                        shell_script_wrapper(is_bash), e) < 0)
        return NULL;
    AUTO_FD int restore = plumbing_add_pipe(launch, true);
    AUTO_FD int save = plumbing_add_pipe(launch, false);
    if (restore < 0 || save < 0) {
        child_explain_failure(errno, e);
        return NULL;
    }
    msg_put_u64(&launch->message, LAUNCH_SHELL_FDS, 1);
    if (msg_has(request, GF_FRESH)) {
        size_of_all_states -= shell->state.len;
        buf_free(&shell->state);
    }

    struct shell_run *run = mem_zalloc(sizeof *run);
    *run = (struct shell_run){
        .shell = shell,
        .is_bash = is_bash,
        .has_terminal = terminal,
        .restore = watch_of(fd_take(&restore), send_state, run),
        .save = watch_of(fd_take(&save), receive_state, run),
        .unsent.max = MIB(8),
        .saved.max = MAX_STATE,
    };
    /* sh cannot read what bash wrote. */
    struct shell_resumption resumption = {
        .is_bash = is_bash,
        .state = is_bash || !shell->was_bash ? buf_slice(&shell->state) : slice_str(""),
        .had_terminal = shell->had_terminal,
        .has_terminal = terminal,
        .launch = buf_slice(&launch->message),
        .request = request,
    };
    shell_script_restore(&run->unsent, &resumption);
    send_state(run);
    watch_want(&run->save, EPOLLIN);
    return run;
}

bool shell_run_commit(struct shell_run *run)
{
    while (run->save.fd >= 0 && receive_some(run))
        continue;
    struct shell *shell = run->shell;
    size_t total = size_of_all_states - shell->state.len + run->saved.len;
    if (run->saved.overflowed || total > MAX_ALL_STATES ||
        !shell_script_state_is_whole(buf_slice(&run->saved)))
        return false;
    size_of_all_states = total;
    buf_free(&shell->state);
    shell->state = run->saved;
    run->saved = (struct buf){0};
    shell->was_bash = run->is_bash;
    shell->had_terminal = run->has_terminal;
    return true;
}

void shell_run_free(struct shell_run *run)
{
    if (!run)
        return;
    watch_close(&run->restore);
    watch_close(&run->save);
    buf_free(&run->unsent);
    buf_free(&run->saved);
    free(run);
}

void shells_export(struct slice variables)
{
    for (size_t i = 0; variables.len && i < shell_count; i++) {
        size_of_all_states -= shells[i]->state.len;
        shell_script_add_exports(&shells[i]->state, shells[i]->was_bash, variables);
        size_of_all_states += shells[i]->state.len;
    }
}
