#include "walls/machine.h"

#include "base/fd.h"
#include "base/mem.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <unistd.h>

int machine_choose_cpus(uint64_t millicpus, unsigned turn, cpu_set_t *out)
{
    cpu_set_t ours;
    if (sched_getaffinity(0, sizeof ours, &ours) < 0)
        return -1;
    uint64_t have = (uint64_t)CPU_COUNT(&ours), wanted = (millicpus + 999) / 1000;
    uint64_t rank = have - turn * wanted % have;
    CPU_ZERO(out);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &ours) && rank++ % have < wanted)
            CPU_SET(cpu, out);
    return 0;
}

int machine_describe_cpus(int dir_fd, const cpu_set_t *cpus)
{
    AUTO_BUF struct buf online = {.max = KIB(8)};
    int last = 0;
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (!CPU_ISSET(cpu, cpus))
            continue;
        if (cpu == 0 || !CPU_ISSET(cpu - 1, cpus))
            buf_printf(&online, "%s%d", online.len ? "," : "", cpu);
        else if (!CPU_ISSET(cpu + 1, cpus))
            buf_printf(&online, "-%d", cpu);
        char name[16];
        snprintf(name, sizeof name, "cpu%d", cpu);
        if (mkdirat(dir_fd, name, 0755) < 0)
            return -1;
        last = cpu;
    }
    buf_append(&online, "\n", 1);
    /* The CPUs keep the host's numbers, and programs size arrays for those by `possible`. */
    AUTO_FREE char *possible = last ? mem_format("0-%d\n", last) : mem_strdup("0\n");
    if (file_create(dir_fd, "online", 0444, buf_slice(&online)) < 0 ||
        file_create(dir_fd, "present", 0444, buf_slice(&online)) < 0)
        return -1;
    return file_create(dir_fd, "possible", 0444, slice_str(possible));
}

void machine_put_cpuinfo(struct buf *out, struct slice host_cpuinfo, const cpu_set_t *cpus)
{
    bool shown = true;
    for (struct slice line; slice_split(&host_cpuinfo, '\n', &line);) {
        struct slice value = line, key;
        uint64_t cpu;
        if (slice_split(&value, ' ', &key) && slice_equals(key, "processor\t:") &&
            slice_to_u64(value, &cpu))
            shown = CPU_ISSET(cpu, cpus);
        if (shown) {
            buf_append(out, line.ptr, line.len);
            buf_append(out, "\n", 1);
        }
    }
}

int machine_write_meminfo(int fd, uint64_t limit, uint64_t used, uint64_t cached)
{
    struct sysinfo host;
    if (sysinfo(&host) < 0)
        return -1;
    uint64_t total = min_u64(limit, (uint64_t)host.totalram * host.mem_unit);
    used = min_u64(used, total);
    cached = min_u64(cached, used);
    const struct {
        const char *name;
        uint64_t bytes;
    } rows[] = {
        {"MemTotal:", total},
        {"MemFree:", total - used},
        {"MemAvailable:", total - used + cached},
        {"Buffers:", 0},
        {"Cached:", cached},
        {"SwapCached:", 0},
        {"Active:", used - cached},
        {"Inactive:", cached},
        {"SwapTotal:", 0},
        {"SwapFree:", 0},
        {"Shmem:", 0},
        {"Slab:", 0},
        {"SReclaimable:", 0},
    };
    /* Every version has the same length, so one write replaces the last. */
    AUTO_BUF struct buf text = {.max = KIB(1)};
    for (size_t i = 0; i < ARRAY_LEN(rows); i++)
        buf_printf(&text, "%-14s%12" PRIu64 " kB\n", rows[i].name, rows[i].bytes / 1024);
    return pwrite(fd, text.data, text.len, 0) < 0 ? -1 : 0;
}
