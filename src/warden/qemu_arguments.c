/* The machine's shape. A saved one resumes only in the same, so a change to its devices or its
 * processor needs a new SAVED_SHAPE. */
#include "warden/qemu.h"

#include "base/mem.h"
#include "wire/saved.h"
#include "wire/steward.h"
#include "wire/warden.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* x86-64-v2, which current distributions need; emulating more makes every program slower. Without
 * `arat`, the kernel trusts no timer to wake it, and so never stops its tick. */
#define EMULATED_CPU "qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt,+aes,+pclmulqdq,+rdrand,+arat,-svm"

/* A panic ends QEMU. Huge pages would make a fork copy 2 MiB at a time, and the watchdog would keep
 * an idle machine awake. The other security modules would have no policy. */
#define KERNEL_OPTIONS                                                                             \
    "console=ttyS0 quiet panic=-1 reboot=t pci=off tsc=reliable no_timer_check nowatchdog "        \
    "audit=0 cryptomgr.notests transparent_hugepage=never rcupdate.rcu_expedited=1 "               \
    "lsm=landlock,yama psi=0 noautogroup"

enum { CALIBRATION_US = 20000 };

__attribute__((format(printf, 3, 4))) static void put(struct buf *out, const char *option,
                                                      const char *fmt, ...)
{
    char value[1024];
    va_list args;
    va_start(args, fmt);
    vsnprintf(value, sizeof value, fmt, args);
    va_end(args);
    buf_append(out, option, strlen(option) + 1);
    buf_append(out, value, strlen(value) + 1);
}

#ifdef __x86_64__
struct moment {
    uint64_t cycles, nanoseconds;
};

/* The best of several, since we may be interrupted between the two clocks. */
static struct moment read_clocks(void)
{
    struct moment best = {0};
    for (uint64_t tries = 0, narrowest = UINT64_MAX; tries < 16; tries++) {
        struct timespec now;
        uint64_t before = __builtin_ia32_rdtsc();
        clock_gettime(CLOCK_MONOTONIC, &now);
        uint64_t width = __builtin_ia32_rdtsc() - before;
        if (width >= narrowest)
            continue;
        narrowest = width;
        best = (struct moment){before, (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec};
    }
    return best;
}

/* The machine has no timer to measure this against. */
static uint64_t cycles_per_millisecond(void)
{
    struct moment first = read_clocks();
    usleep(CALIBRATION_US);
    struct moment last = read_clocks();
    return (uint64_t)((double)(last.cycles - first.cycles) * 1e6 /
                      (double)(last.nanoseconds - first.nanoseconds));
}
#else
static uint64_t cycles_per_millisecond(void)
{
    return 0;
}
#endif

bool qemu_opens_ram_read_only(const struct sandbox *s)
{
    char *rest;
    unsigned long major = strtoul(s->version, &rest, 10);
    return major > 8 || (major == 8 && *rest == '.' && strtoul(rest + 1, NULL, 10) >= 2);
}

static void put_machine(const struct sandbox *s, enum qemu_ram ram, struct buf *out)
{
    static const char *const backends[] = {
        [QEMU_RAM_FRESH] = "ram",
        [QEMU_RAM_BY_NAME] = "file,mem-path=" JAIL_ORIGIN "/" SAVED_RAM ",readonly=on,rom=off",
        [QEMU_RAM_BY_FD] = ("file,mem-path=" SAVED_RAM),
    };
    put(out, "-accel", "%s", s->emulated ? "tcg,tb-size=128" : "kvm");
    put(out, "-cpu", "%s", s->emulated ? EMULATED_CPU : "host,-vmx,-svm");
    put(out, "-M",
        "microvm,pit=off,pic=off,rtc=on,ioapic2=off,memory-backend=ram,suppress-vmdesc=on");
    put(out, "-smp", "%" PRIu64, s->cpus);
    put(out, "-m", "%" PRIu64 "B", s->memory);
    /* Merging equal pages would let one box probe another's memory. */
    put(out, "-object", "memory-backend-%s,id=ram,size=%" PRIu64 ",share=off,merge=off,dump=off",
        backends[ram], s->memory);
    put(out, "-rtc", "clock=vm");
    put(out, "-display", "none");
    put(out, "-global", "migration.send-configuration=off");
    put(out, "-sandbox", "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny");
}

static void put_channels(struct buf *out)
{
    static const struct {
        const char *name;
        int fd;
    } ports[] = {
        {PORT_CONTROL, QEMU_CONTROL_FD},
        {PORT_DOOR, QEMU_DOOR_FD},
        {PORT_STEWARD, QEMU_STEWARD_FD},
    };
    put(out, "-add-fd", "fd=%d,set=1", QEMU_CONSOLE_FD);
    put(out, "-chardev", "file,id=console,path=/dev/fdset/1,append=on");
    put(out, "-serial", "chardev:console");
    put(out, "-chardev", "socket,id=monitor,fd=%d", QEMU_MONITOR_FD);
    /* `-mon` is deprecated, and QEMU 7.2 lacks the object that replaces it. */
    put(out, "-qmp", "chardev:monitor");
    /* The first number is kept for a console. */
    put(out, "-device", "virtio-serial-device,max_ports=%zu", ARRAY_LEN(ports) + 1);
    for (size_t i = 0; i < ARRAY_LEN(ports); i++) {
        put(out, "-chardev", "socket,id=%s,fd=%d", ports[i].name, ports[i].fd);
        put(out, "-device", "virtserialport,chardev=%s,name=%s", ports[i].name, ports[i].name);
    }
}

static void put_disk(struct buf *out, const char *serial, const char *path, const char *options)
{
    put(out, "-blockdev", "driver=file,node-name=%s,filename=%s,locking=off,%s", serial, path,
        options);
    /* By default, a full disk on the host would stop the machine without a word. */
    put(out, "-device", "virtio-blk-device,drive=%s,serial=%s,werror=report,rerror=report", serial,
        serial);
}

static void put_disks(const struct sandbox *s, struct buf *out)
{
    static const char *const read_only[] = {SAVED_TREE, SAVED_SKELETON, SAVED_HOST, SAVED_INPUTS};
    put_disk(out, VM_DISK, JAIL_DISK,
             s->durable ? "discard=unmap" : "discard=unmap,cache.no-flush=on");
    for (size_t i = 0; i < ARRAY_LEN(read_only); i++) {
        AUTO_FREE char *path = mem_format(JAIL_VM "/%s", read_only[i]);
        put_disk(out, read_only[i], access(path, F_OK) == 0 ? path : QEMU_NO_DISK, "read-only=on");
    }
}

static int put_kernel(struct buf *out, struct err *e)
{
    uint64_t rate = cycles_per_millisecond();
    if (!rate)
        return err_set(e, &ERR_UNSUPPORTED, "a microVM needs an x86-64 host");
    put(out, "-kernel", JAIL_KERNEL);
    put(out, "-initrd", JAIL_INITRAMFS);
    put(out, "-append", KERNEL_OPTIONS " tsc_early_khz=%" PRIu64 " -- %s %s", rate, STEWARD_OPTION,
        STEWARD_MICROVM);
    return 0;
}

int qemu_put_arguments(const struct sandbox *s, enum qemu_ram ram, struct buf *out, struct err *e)
{
    static const char flags[] = "-nodefaults\0-no-user-config\0-no-reboot";
    buf_append(out, s->program, strlen(s->program) + 1);
    buf_append(out, flags, sizeof flags);
    put_machine(s, ram, out);
    put_channels(out);
    put_disks(s, out);
    if (ram == QEMU_RAM_FRESH)
        return put_kernel(out, e);
    put(out, "-incoming", "fd:%d", QEMU_DEVICES_FD);
    return 0;
}
