#include "launcher/kvm.h"

#include "base/fd.h"
#include "base/mem.h"

#define OR_EMULATE " For development only, --emulate runs a microVM without KVM."

#ifdef __x86_64__

#include <cpuid.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/kvm.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { PAGE = 4096, TRIES = 3, INTEL_VMX = 1 << 5, AMD_SVM = 1 << 2 };

/* Hardware, nested too, needs under 1 ms for the loop's 131070 instructions; software over 100. */
static const int64_t SLOWEST_LOOP_NS = 20000000;
static const uint8_t LOOP[] = {
    0xb9, 0xff, 0xff, /* mov cx, 65535 */
    0x49,             /* dec cx */
    0x75, 0xfd,       /* jnz to the dec */
    0xf4,             /* hlt */
};

static bool processor_virtualizes(void)
{
    unsigned a = 0, b = 0, c = 0, d = 0;
    return (__get_cpuid(1, &a, &b, &c, &d) && c & INTEL_VMX) ||
           (__get_cpuid(0x80000001, &a, &b, &c, &d) && c & AMD_SVM);
}

/* CPU time, so that a busy host does not pass for a slow one. */
static int64_t spent_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Returns how long the loop took, or -1. */
static int64_t time_loop(int cpu_fd, const struct kvm_run *run)
{
    struct kvm_sregs segments;
    if (ioctl(cpu_fd, KVM_GET_SREGS, &segments) < 0)
        return -1;
    segments.cs.base = segments.cs.selector = 0;
    if (ioctl(cpu_fd, KVM_SET_SREGS, &segments) < 0 ||
        ioctl(cpu_fd, KVM_SET_REGS, &(struct kvm_regs){.rflags = 2}) < 0)
        return -1;
    int64_t began = spent_ns();
    if (TEMP_FAILURE_RETRY(ioctl(cpu_fd, KVM_RUN, 0)) < 0)
        return -1;
    errno = EIO;
    return run->exit_reason == KVM_EXIT_HLT ? spent_ns() - began : -1;
}

static int64_t time_machine(int kvm_fd, const void *memory)
{
    const struct kvm_userspace_memory_region region = {.memory_size = PAGE,
                                                       .userspace_addr = (uintptr_t)memory};
    AUTO_FD int vm_fd = ioctl(kvm_fd, KVM_CREATE_VM, 0);
    if (vm_fd < 0 || ioctl(vm_fd, KVM_SET_USER_MEMORY_REGION, &region) < 0)
        return -1;
    AUTO_FD int cpu_fd = ioctl(vm_fd, KVM_CREATE_VCPU, 0);
    void *run = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, cpu_fd, 0);
    if (run == MAP_FAILED)
        return -1;
    int64_t took = INT64_MAX;
    for (int i = 0; i < TRIES && took > SLOWEST_LOOP_NS; i++)
        took = time_loop(cpu_fd, run);
    munmap(run, PAGE);
    return took;
}

static int explain_device(struct err *e)
{
    bool closed_to_us = errno == EACCES;
    err_set(e, &ERR_UNSUPPORTED, KVM_DEVICE " cannot be opened: %m");
    return err_remedy(e, "%s" OR_EMULATE,
                      closed_to_us ? "Join the group kvm, log in again and run `hutch daemon stop`."
                                   : "Load the module kvm_intel or kvm_amd.");
}

int kvm_check(struct err *e)
{
    static _Alignas(PAGE) uint8_t memory[PAGE];
    if (!processor_virtualizes()) {
        err_set(e, &ERR_UNSUPPORTED, "this processor offers no hardware virtualization");
        return err_remedy(e, "Turn on VT-x or AMD-V in the firmware or, in a virtual machine, "
                             "nested virtualization; or use --isolation gvisor." OR_EMULATE);
    }
    AUTO_FD int kvm_fd = open(KVM_DEVICE, O_RDWR | O_CLOEXEC);
    if (kvm_fd < 0)
        return explain_device(e);
    memcpy(memory, LOOP, sizeof LOOP);
    int64_t took = time_machine(kvm_fd, memory);
    if (took >= 0 && took <= SLOWEST_LOOP_NS)
        return 0;
    if (took < 0)
        err_set(e, &ERR_UNSUPPORTED, KVM_DEVICE " cannot run a machine: %m");
    else
        err_set(e, &ERR_UNSUPPORTED,
                KVM_DEVICE " is backed by software, and too slow for a kernel");
    return err_remedy(e, "Use a host with hardware KVM, or --isolation gvisor." OR_EMULATE);
}

#else

int kvm_check(struct err *e)
{
    err_set(e, &ERR_UNSUPPORTED, "hutch uses KVM only on x86-64");
    return err_remedy(e, "Use --isolation gvisor.");
}

#endif
