#include "cli/thread.h"

#include <errno.h>
#include <pthread.h>

int thread_start(void *(*run)(void *), void *argument, struct err *e)
{
    pthread_t thread;
    errno = pthread_create(&thread, NULL, run, argument);
    if (errno)
        return err_sys(e, "cannot start a thread");
    pthread_detach(thread);
    return 0;
}
