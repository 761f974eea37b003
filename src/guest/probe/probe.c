#include "guest/probe/probe.h"

#include "base/buf.h"
#include "base/mem.h"

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int probe_tell(enum probe_outcome outcome, const char *fmt, ...)
{
    va_list list;
    va_start(list, fmt);
    vdprintf(STDOUT_FILENO, fmt, list);
    va_end(list);
    return (int)outcome;
}

uint64_t probe_number(const char *word, uint64_t most)
{
    uint64_t number = 0;
    if (!slice_to_u64(slice_str(word), &number) || number > most)
        _exit(probe_tell(PROBE_BROKEN, "'%s' is out of range", word));
    return number;
}

static int say(char **words)
{
    return probe_tell(PROBE_REACHED, "%s", words[0]);
}

int probe_main(char **words)
{
    static const struct {
        const char *name;
        size_t least_words;
        probe_action *run;
    } actions[] = {
        {"open", 1, probe_open},
        {"write", 1, probe_write},
        {"setuid", 1, probe_setuid},
        {"link", 2, probe_link},
        {"variable", 1, probe_variable},
        {"descriptors", 0, probe_descriptors},
        {"process", 1, probe_process},
        {"kernel", 0, probe_kernel},
        {"call", 1, probe_call},
        {"unix", 1, probe_unix},
        {"tcp", 3, probe_tcp},
        {"udp", 3, probe_udp},
        {"lookup", 1, probe_lookup},
        {"serve", 2, probe_serve},
        {"memory", 2, probe_memory},
        {"disk", 3, probe_disk},
        {"processes", 1, probe_processes},
        {"spin", 1, probe_spin},
        {"wait", 1, probe_wait},
        {"say", 1, say},
    };
    size_t count = 0;
    while (words[count])
        count++;
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    for (size_t i = 0; count && i < ARRAY_LEN(actions); i++)
        if (strcmp(words[0], actions[i].name) == 0 && count > actions[i].least_words)
            return actions[i].run(words + 1);
    return probe_tell(PROBE_BROKEN, "no such probe; this is for `hutch selftest`");
}
