#include "support.h"

#include "walls/cull.h"

#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ORPHAN_IN_BOX = 4, ORPHAN_IN_NEST = 2 };

static void stay(void)
{
    for (;;)
        pause();
}

/* Leaves an orphan with a child, in a nested namespace. That child alone holds `alive`. */
static void be_guest(int alive)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    int orphaned[2];
    if (pipe(orphaned) < 0)
        _exit(1);
    if (fork() == 0) {
        if (unshare(CLONE_NEWPID) < 0)
            _exit(1);
        if (fork() == 0) {
            close(alive);
            stay();
        }
        if (fork() != 0)
            _exit(0);
        if (fork() != 0)
            close(alive);
        else if (read(orphaned[0], &(char){0}, 1) != 1 || write(alive, ".", 1) != 1)
            _exit(1);
        stay();
    }
    close(alive);
    int status;
    if (wait(&status) < 0 || status != 0 || write(orphaned[1], ".", 1) != 1)
        _exit(1);
    stay();
}

static void a_pid_is_the_boxes_and_not_that_of_a_nested_namespace(void **state)
{
    int alive[2];
    assert_int_equal(pipe(alive), 0);
    pid_t guest =
        (pid_t)syscall(SYS_clone, CLONE_NEWUSER | CLONE_NEWPID | SIGCHLD, NULL, NULL, NULL, NULL);
    if (guest == 0)
        be_guest(alive[1]);
    close(alive[1]);
    if (guest < 0)
        skip();
    char byte;
    assert_int_equal(read(alive[0], &byte, 1), 1);

    cull(guest, ORPHAN_IN_NEST);
    assert_int_equal(poll(&(struct pollfd){alive[0], POLLIN, 0}, 1, 0), 0);
    cull(guest, ORPHAN_IN_BOX);
    assert_int_equal(read(alive[0], &byte, 1), 0);

    kill(guest, SIGKILL);
    waitpid(guest, NULL, 0);
    close(alive[0]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pid_is_the_boxes_and_not_that_of_a_nested_namespace),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
