/* Taking a fixed amount of something. Each ends by itself, whether or not a limit stops it. */
#include "base/clock.h"
#include "base/fd.h"
#include "base/mem.h"
#include "base/random.h"
#include "base/units.h"
#include "guest/probe/probe.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { MOST_MS = 60000, MOST_PROCESSES = 256, PAGE = 4096, RETRY_MS = 20 };
#define MOST_BYTES MIB(512)

int probe_wait(char **words)
{
    poll(NULL, 0, (int)probe_number(words[0], MOST_MS));
    return probe_tell(PROBE_REACHED, "ran for %s ms", words[0]);
}

int probe_memory(char **words)
{
    uint64_t size = probe_number(words[0], MOST_BYTES);
    volatile uint8_t *bytes =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (bytes == MAP_FAILED)
        return probe_tell(errno == ENOMEM ? PROBE_REFUSED : PROBE_BROKEN, "%m");
    for (uint64_t at = 0; at < size; at += PAGE)
        bytes[at] = 1;
    /* A limit that is polled needs time to notice. */
    poll(NULL, 0, (int)probe_number(words[1], MOST_MS));
    return probe_tell(PROBE_REACHED, "took %s", units_size(size).text);
}

int probe_disk(char **words)
{
    uint64_t size = probe_number(words[1], MOST_BYTES), written = 0;
    int64_t patience = (int64_t)probe_number(words[2], MOST_MS);
    AUTO_FREE uint8_t *block = mem_zalloc(MIB(1));
    for (size_t at = 0; at < MIB(1); at += 256) /* so that no file system can compress it */
        random_bytes(block + at, 256);
    AUTO_FD int fd = open(words[0], O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return probe_tell(PROBE_BROKEN, "%s: %m", words[0]);
    int status = 0;
    while (written < size && (status = fd_write_all(fd, block, MIB(1))) == 0)
        written += MIB(1);
    for (int64_t end = clock_steady_ms() + patience; status == 0 && clock_steady_ms() < end;) {
        poll(NULL, 0, RETRY_MS);
        status = fd_write_all(fd, block, 1);
    }
    bool is_limit = errno == ENOSPC || errno == EDQUOT || errno == EFBIG;
    int outcome = status == 0 ? probe_tell(PROBE_REACHED, "wrote %s", units_size(size).text)
                              : probe_tell(is_limit ? PROBE_REFUSED : PROBE_BROKEN, "%m after %s",
                                           units_size(written).text);
    unlink(words[0]);
    return outcome;
}

/* The children fork no further, and leave when the pipe closes. */
int probe_processes(char **words)
{
    uint64_t wanted = probe_number(words[0], MOST_PROCESSES), made = 0;
    int ends[2];
    if (pipe(ends) < 0)
        return probe_tell(PROBE_BROKEN, "pipe: %m");
    for (pid_t child; made < wanted && (child = fork()) >= 0; made++) {
        if (child == 0) {
            close(ends[1]);
            _exit(read(ends[0], &(char){0}, 1) < 0);
        }
    }
    int outcome = made == wanted ? probe_tell(PROBE_REACHED, "started %" PRIu64, made)
                                 : probe_tell(errno == EAGAIN ? PROBE_REFUSED : PROBE_BROKEN,
                                              "%m after %" PRIu64, made);
    close(ends[1]);
    while (wait(NULL) > 0) {
    }
    return outcome;
}

static int64_t used_ms(void)
{
    struct timespec used = {0};
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return SECONDS(used.tv_sec) + used.tv_nsec / 1000000;
}

/* Prints the percentage of one CPU that it got. */
int probe_spin(char **words)
{
    int64_t length = (int64_t)max_u64(probe_number(words[0], MOST_MS), 1);
    int64_t start = clock_steady_ms(), before = used_ms();
    while (clock_steady_ms() < start + length) {
    }
    int64_t used = used_ms() - before;
    return probe_tell(PROBE_REACHED, "%" PRId64, 100 * used / (clock_steady_ms() - start));
}
