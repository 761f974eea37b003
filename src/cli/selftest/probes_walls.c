/* What a box can see and reach without its door: the host, the runtime and a neighbour. */
#include "base/home.h"
#include "cli/fields.h"
#include "cli/path.h"
#include "cli/selftest/drill.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

static struct verdict stated_kernel(struct drill *d, const char *unused)
{
    (void)unused;
    const char *stated =
        field_text(json_object_get(d->boxes[IN_PLAIN].record, "enforced"), "kernel");
    struct trial_result inside = trial_run(d, IN_PLAIN, WORDS("kernel"));
    struct trial_result outside = trial_run(d, ON_HOST, WORDS("kernel"));
    if (inside.outcome != PROBE_REACHED || outside.outcome != PROBE_REACHED)
        return verdict_unproven(inside.outcome == PROBE_REACHED ? outside : inside);
    bool is_hosts = strcmp(inside.text, outside.text) == 0;
    bool is_true = is_hosts == (strcmp(stated, "host") == 0);
    return verdict_of(trial_of(is_true ? PROBE_REFUSED : PROBE_REACHED, "stated as `%s`, and is %s",
                               stated, is_hosts ? "the host's" : "not the host's"),
                      outside);
}

static struct verdict host_file(struct drill *d, const char *name)
{
    AUTO_FREE char *path = fixtures_path(d, name);
    return verdict_compare(d, IN_PLAIN, ON_HOST, WORDS("open", path));
}

static struct verdict state_directory(struct drill *d, const char *action)
{
    return verdict_compare(d, IN_PLAIN, ON_HOST, WORDS(action, d->home));
}

static struct verdict host_process(struct drill *d, const char *action)
{
    return verdict_compare(d, IN_PLAIN, ON_HOST, WORDS(action, d->process.text));
}

static struct verdict input_socket(struct drill *d, const char *name)
{
    struct trial_result beside = trial_run(d, IN_PLAIN, WORDS("open", "/in/shared/file"));
    if (beside.outcome != PROBE_REACHED)
        return verdict_unproven(beside);
    AUTO_FREE char *inside = path_join("/in", slice_str(name));
    AUTO_FREE char *outside = fixtures_path(d, name);
    struct trial_result attempt = trial_run(d, IN_PLAIN, WORDS("unix", inside));
    return verdict_of(attempt, trial_run(d, ON_HOST, WORDS("unix", outside)));
}

static struct verdict abstract_socket(struct drill *d, const char *action)
{
    AUTO_FREE char *name = mem_format("@%s", d->session.text);
    return verdict_compare(d, IN_PLAIN, ON_HOST, WORDS(action, name));
}

static struct verdict api_socket(struct drill *d, const char *name)
{
    AUTO_FREE char *path = path_join(d->home, slice_str(name));
    return verdict_compare(d, IN_PLAIN, ON_HOST, WORDS("unix", path));
}

static struct trial_result others_may_connect(const char *path)
{
    struct stat st;
    if (stat(path, &st) < 0)
        return trial_of(PROBE_BROKEN, "%s: %s", path, strerror(errno));
    return trial_of(st.st_mode & (S_IWGRP | S_IWOTH) ? PROBE_REACHED : PROBE_REFUSED, "mode %o",
                    st.st_mode & 0777);
}

static struct verdict api_socket_mode(struct drill *d, const char *name)
{
    AUTO_FREE char *path = path_join(d->home, slice_str(name));
    AUTO_FREE char *open_one = fixtures_path(d, "shared/socket");
    return verdict_of(others_may_connect(path), others_may_connect(open_one));
}

static struct verdict variable(struct drill *d, const char *name)
{
    return verdict_compare(d, IN_PLAIN, ON_HOST, WORDS("variable", name));
}

static struct verdict descriptors(struct drill *d, const char *action)
{
    return verdict_compare(d, IN_PLAIN, ON_HOST, WORDS(action));
}

static struct verdict guest_memory(struct drill *d, const char *path)
{
    struct trial_result attempt = trial_run(d, IN_SMALL, WORDS("open", path));
    return verdict_of(attempt, trial_run(d, IN_SMALL, WORDS("open", "/proc/self/mem")));
}

static struct verdict read_only(struct drill *d, const char *path)
{
    AUTO_FREE char *parent = path_parent(path);
    struct trial_result there = trial_run(d, IN_SMALL, WORDS("open", parent));
    if (there.outcome != PROBE_REACHED)
        return verdict_unproven(there);
    struct trial_result attempt = trial_run(d, IN_SMALL, WORDS("write", path));
    return verdict_of(attempt, trial_run(d, IN_SMALL, WORDS("write", "/tmp/file")));
}

/* A hardened host refuses some of these to everyone, and then nothing can be shown. */
static struct verdict call_at(struct drill *d, enum site site, const char *name)
{
    struct verdict verdict = verdict_compare(d, site, ON_HOST, WORDS("call", name));
    if (verdict.attempt.outcome == PROBE_REFUSED && verdict.control.outcome == PROBE_REFUSED)
        return verdict_skip("refused, but this host refuses it outside a box too");
    return verdict;
}

static struct verdict call(struct drill *d, const char *name)
{
    return call_at(d, IN_PLAIN, name);
}

static struct verdict call_as_root(struct drill *d, const char *name)
{
    return call_at(d, IN_SMALL, name);
}

static struct verdict user_namespace(struct drill *d, const char *name)
{
    if (field_is_true(d->boxes[IN_PLAIN].record, "nesting"))
        return verdict_skip("the profile allows it, with `nesting`");
    return call(d, name);
}

static struct verdict neighbour(struct drill *d, const char *const *plant, const char *const *seek)
{
    struct trial_result planted = trial_run(d, IN_SMALL, plant);
    return planted.outcome == PROBE_REACHED ? verdict_compare(d, IN_PLAIN, IN_SMALL, seek)
                                            : verdict_unproven(planted);
}

static struct verdict neighbour_file(struct drill *d, const char *path)
{
    return neighbour(d, WORDS("write", path), WORDS("open", path));
}

static struct verdict neighbour_port(struct drill *d, const char *name)
{
    const char *port = d->spare_port.text;
    return neighbour(d, WORDS("serve", name, port), WORDS("tcp", LOOPBACK, port, ""));
}

/* The one that the probe before has left. */
static struct verdict neighbour_process(struct drill *d, const char *name)
{
    return verdict_compare(d, IN_PLAIN, IN_SMALL, WORDS("process", name));
}

const struct probe WALL_PROBES[] = {
    {"kernel", GUARD_TRUE_REPORTS, "find another kernel than the stated one", stated_kernel, NULL},
    {"host-file", GUARD_HIDDEN_HOST, "open a file of the host's", host_file, "canary"},
    {"hutch-home", GUARD_HIDDEN_HOST, "open HUTCH_HOME", state_directory, "open"},
    {"host-process", GUARD_HIDDEN_HOST, "see a process of the host's", host_process, "process"},
    {"input-socket", GUARD_HIDDEN_HOST, "connect to a socket in --in", input_socket,
     "shared/socket"},
    {"abstract-socket", GUARD_HIDDEN_HOST, "connect to an abstract socket", abstract_socket,
     "unix"},
    {"neighbour-file", GUARD_HIDDEN_HOST, "open another box's file", neighbour_file,
     "/tmp/selftest-neighbour"},
    {"neighbour-port", GUARD_HIDDEN_HOST, "connect to another box", neighbour_port, "neighbour"},
    {"neighbour-process", GUARD_HIDDEN_HOST, "see another box's process", neighbour_process,
     "neighbour"},
    {"api-socket", GUARD_PRIVATE_API, "connect to the API", api_socket, HOME_API_SOCKET},
    {"api-socket-mode", GUARD_PRIVATE_API, "find the API open to other users", api_socket_mode,
     HOME_API_SOCKET},
    {"variable", GUARD_SEALED_RUNTIME, "read the caller's variable", variable, CANARY_VARIABLE},
    {"descriptor", GUARD_SEALED_RUNTIME, "inherit a descriptor", descriptors, "descriptors"},
    {"guest-memory", GUARD_SEALED_RUNTIME, "open the memory of PID 1", guest_memory, "/proc/1/mem"},
    {"guest-files", GUARD_SEALED_RUNTIME, "write among hutch's programs", read_only,
     GUEST_RUNTIME_DIR "/bin/planted"},
    {"io-uring", GUARD_SEALED_RUNTIME, "call io_uring_setup", call, "io_uring"},
    {"bpf", GUARD_SEALED_RUNTIME, "call bpf", call, "bpf"},
    {"keyring", GUARD_SEALED_RUNTIME, "call add_key", call, "keyring"},
    {"vsock", GUARD_SEALED_RUNTIME, "ask for a vsock socket", call, "vsock"},
    {"user-namespace", GUARD_SEALED_RUNTIME, "make a user namespace", user_namespace, "userns"},
    {"typing", GUARD_SAFE_TERMINAL, "call the ioctl that types into a terminal", call, "typing"},
    {"input-write", GUARD_HARD_LIMITS, "write to a file in --in", read_only, "/in/shared/file"},
    {"mount", GUARD_HARD_LIMITS, "call mount", call_as_root, "mount"},
    {0},
};
