#include "base/signals.h"

#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

void signals_restore_defaults(void)
{
    /* The C library refuses to touch its own two signals, yet its posix_spawn() leaves them
     * ignored. The kernel's struct is smaller than this one, and all zeros is the default. */
    static const struct sigaction by_default;
    for (int number = 1; number < NSIG; number++)
        syscall(SYS_rt_sigaction, number, &by_default, NULL, NSIG / 8);
}
