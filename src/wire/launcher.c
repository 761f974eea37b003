#include "wire/launcher.h"

#include "base/mem.h"
#include "base/text.h"
#include "base/units.h"
#include "wire/guest.h"
#include "wire/msg.h"

#include <inttypes.h>
#include <string.h>

bool box_id_is_valid(const char *id)
{
    return strlen(id) == BOX_ID_SIZE - 1 && strspn(id, "0123456789abcdef") == BOX_ID_SIZE - 1;
}

bool tree_id_is_valid(const char *id)
{
    return strlen(id) == TREE_ID_SIZE - 1 && strspn(id, "0123456789abcdef") == TREE_ID_SIZE - 1;
}

const char *storage_kind_name(enum storage_kind kind)
{
    static const char *const names[] = {"pool", "image", "directory", "memory"};
    return (size_t)kind < ARRAY_LEN(names) ? names[kind] : "unknown";
}

bool launch_spec_is_again(const struct launch_spec *spec)
{
    return spec->revive || spec->origin == ORIGIN_OWN || spec->origin == ORIGIN_ROLLBACK;
}

static int check_size(const char *what, uint64_t value, uint64_t least, uint64_t most,
                      struct err *e)
{
    if (value >= least && value <= most)
        return 0;
    err_set(e, &ERR_INVALID, "a %s limit of %s is out of range", what, units_size(value).text);
    return err_remedy(e, "Give a size from %s to %s, with its unit.", units_size(least).text,
                      units_size(most).text);
}

static int check_limits(const struct launch_limits *limits, struct err *e)
{
    if (limits->millicpus < 10 || limits->millicpus > 1024000) {
        err_set(e, &ERR_INVALID, "the cpus limit is out of range");
        return err_remedy(e, "Give a number of CPUs from 0.01 to 1024.");
    }
    if (limits->pids < 4 || limits->pids > 1000000) {
        err_set(e, &ERR_INVALID, "a pids limit of %" PRIu64 " is out of range", limits->pids);
        return err_remedy(e, "Give a number of processes from 4 to 1000000.");
    }
    if (check_size("memory", limits->memory, MIB(16), GIB(16384), e) < 0 ||
        check_size("disk", limits->disk, MIB(8), GIB(8192), e) < 0)
        return -1;
    if (limits->disk_in_memory && limits->disk > limits->memory / 4 * 3) {
        err_set(e, &ERR_INVALID, "a disk of %s in memory leaves too little of the %s memory limit",
                units_size(limits->disk).text, units_size(limits->memory).text);
        return err_remedy(e, "Keep --disk to three quarters of --memory, or raise --memory.");
    }
    return 0;
}

static bool is_plain_absolute_path(const char *path)
{
    if (path[0] != '/')
        return false;
    struct slice rest = slice_str(path + 1), part;
    for (bool more = true; more;) {
        more = slice_split(&rest, '/', &part);
        if (part.len == 0 || slice_equals(part, ".") || slice_equals(part, ".."))
            return false;
    }
    return true;
}

static int check_grant(const struct launch_spec *spec, size_t index, struct err *e)
{
    static const char *const reserved[] = {"/proc", "/sys", "/dev", GUEST_RUNTIME_DIR};
    const struct launch_grant *grant = &spec->grants[index];
    if (grant->writable && !grant->live)
        return err_set(e, &ERR_INVALID, "%s cannot be writable unless it is live", grant->target);
    bool usable = is_plain_absolute_path(grant->target);
    for (size_t i = 0; i < ARRAY_LEN(reserved); i++)
        usable = usable && !text_path_is_within(grant->target, reserved[i]);
    if (!usable) {
        err_set(e, &ERR_INVALID, "nothing can be mounted at '%s' in a box", grant->target);
        return err_remedy(e, "Give an absolute path without '.' or '..', other than / and outside "
                             "/proc, /sys, /dev and " GUEST_RUNTIME_DIR ".");
    }
    for (size_t i = 0; i < index; i++) {
        const char *other = spec->grants[i].target;
        if (text_path_is_within(grant->target, other) ||
            text_path_is_within(other, grant->target)) {
            err_set(e, &ERR_INVALID, "%s and %s overlap in the box", other, grant->target);
            return err_remedy(e, "Rename one, or give it a place of its own with --mount SRC:DST.");
        }
    }
    return 0;
}

bool launch_spec_writes_to_host(const struct launch_spec *spec)
{
    for (size_t i = 0; i < spec->grant_count; i++)
        if (spec->grants[i].writable)
            return true;
    return false;
}

static int check_walls(const struct launch_spec *spec, struct err *e)
{
    bool is_vm = spec->walls == WALLS_MICROVM;
    if (spec->walls > WALLS_MICROVM || (spec->emulated && !is_vm) ||
        (spec->with_memory && (spec->walls == WALLS_NAMESPACES || !*spec->snapshot)))
        return err_set(e, &ERR_INVALID, "the box's walls are malformed");
    if (is_vm && spec->limits.disk_in_memory) {
        err_set(e, &ERR_UNSUPPORTED, "a microvm box cannot have its disk in memory");
        return err_remedy(e, "Leave out --disk-in-memory: its disk has a hard limit in any case.");
    }
    for (size_t i = 0; is_vm && i < spec->grant_count; i++) {
        if (!spec->grants[i].live)
            continue;
        err_set(e, &ERR_UNSUPPORTED,
                "a microvm box shares no directory with the host, so %s cannot be a live mount",
                spec->grants[i].target);
        return err_remedy(e, "Use --in, --out or --project, which copy, or --isolation gvisor.");
    }
    return 0;
}

static int check_nesting(const struct launch_spec *spec, struct err *e)
{
    if (spec->nesting && spec->walls != WALLS_NAMESPACES) {
        err_set(e, &ERR_UNSUPPORTED, "only a container can have `nesting`, and this box is a %s",
                spec->walls == WALLS_GVISOR ? "gvisor box" : "microvm");
        return err_remedy(e, "Use --isolation container, or a profile without `nesting`: for a "
                             "browser, --image browser.");
    }
    /* Root of a nested namespace could give a file capabilities that hold on the host. */
    if (spec->nesting && launch_spec_writes_to_host(spec)) {
        err_set(e, &ERR_UNSUPPORTED, "a box with `nesting` cannot have a writable live mount");
        return err_remedy(e, "Use --out or --project, which copy, or mount it read-only.");
    }
    return 0;
}

int launch_spec_check(const struct launch_spec *spec, struct err *e)
{
    if (!box_id_is_valid(spec->id) || spec->deadline <= 0)
        return err_set(e, &ERR_INVALID, "a box needs an id and a deadline");
    bool has_snapshot = spec->origin != ORIGIN_EMPTY && spec->origin != ORIGIN_OWN;
    if ((*spec->image.tree ? !tree_id_is_valid(spec->image.tree) : spec->image.on_host) ||
        spec->origin > ORIGIN_ROLLBACK ||
        (has_snapshot ? !box_id_is_valid(spec->snapshot) : *spec->snapshot != '\0'))
        return err_set(e, &ERR_INVALID, "the box's image or snapshot is malformed");
    if (spec->persistent && spec->limits.disk_in_memory) {
        err_set(e, &ERR_INVALID, "a disk in memory cannot be persistent");
        return err_remedy(e, "Leave out --persistent or --disk-in-memory.");
    }
    for (size_t i = 0; i < spec->grant_count; i++)
        if (check_grant(spec, i, e) < 0)
            return -1;
    return check_walls(spec, e) < 0 || check_nesting(spec, e) < 0 ? -1
                                                                  : check_limits(&spec->limits, e);
}

void launch_spec_put(struct buf *m, const struct launch_spec *spec)
{
    msg_put_str(m, LF_BOX, spec->id);
    msg_put_u64(m, LF_DEADLINE, (uint64_t)spec->deadline);
    msg_put_u64(m, LF_MILLICPUS, spec->limits.millicpus);
    msg_put_u64(m, LF_MEMORY, spec->limits.memory);
    msg_put_u64(m, LF_DISK, spec->limits.disk);
    msg_put_u64(m, LF_PIDS, spec->limits.pids);
    msg_put_u64(m, LF_DISK_IN_MEMORY, spec->limits.disk_in_memory);
    msg_put_u64(m, LF_CPUS_REQUIRED, spec->limits.cpus_required);
    msg_put_u64(m, LF_MEMORY_REQUIRED, spec->limits.memory_required);
    msg_put_u64(m, LF_ROOT, spec->root);
    msg_put_u64(m, LF_NESTING, spec->nesting);
    msg_put_u64(m, LF_REVIVE, spec->revive);
    msg_put_str(m, LF_TREE, spec->image.tree);
    msg_put_u64(m, LF_ON_HOST, spec->image.on_host);
    msg_put_u64(m, LF_ORIGIN, spec->origin);
    msg_put_str(m, LF_SNAPSHOT, spec->snapshot);
    msg_put_u64(m, LF_PERSISTENT, spec->persistent);
    msg_put_u64(m, LF_WALLS, spec->walls);
    msg_put_u64(m, LF_EMULATED, spec->emulated);
    msg_put_u64(m, LF_WITH_MEMORY, spec->with_memory);
    for (size_t i = 0; i < spec->grant_count; i++) {
        AUTO_BUF struct buf grant = {.max = KIB(1)};
        msg_put_str(&grant, LF_HANDLE, spec->grants[i].handle);
        msg_put_str(&grant, LF_TARGET, spec->grants[i].target);
        msg_put_u64(&grant, LF_LIVE, spec->grants[i].live);
        msg_put_u64(&grant, LF_WRITABLE, spec->grants[i].writable);
        msg_put(m, LF_GRANT, buf_slice(&grant));
    }
}

int launch_spec_get(struct slice m, struct launch_spec *out, struct err *e)
{
    if (!msg_is_valid(m) || !msg_get_str(m, LF_BOX, out->id, sizeof out->id))
        return err_set(e, &ERR_INVALID, "a malformed request to start a box");
    out->deadline = (int64_t)msg_get_u64(m, LF_DEADLINE, 0);
    out->limits = (struct launch_limits){
        .millicpus = msg_get_u64(m, LF_MILLICPUS, 0),
        .memory = msg_get_u64(m, LF_MEMORY, 0),
        .disk = msg_get_u64(m, LF_DISK, 0),
        .pids = msg_get_u64(m, LF_PIDS, 0),
        .disk_in_memory = msg_get_u64(m, LF_DISK_IN_MEMORY, 0),
        .cpus_required = msg_get_u64(m, LF_CPUS_REQUIRED, 1),
        .memory_required = msg_get_u64(m, LF_MEMORY_REQUIRED, 1),
    };
    out->root = msg_get_u64(m, LF_ROOT, 0);
    out->nesting = msg_get_u64(m, LF_NESTING, 0);
    out->revive = msg_get_u64(m, LF_REVIVE, 0);
    out->image.on_host = msg_get_u64(m, LF_ON_HOST, 0);
    out->origin = (enum launch_origin)min_u64(msg_get_u64(m, LF_ORIGIN, 0), ORIGIN_ROLLBACK + 1);
    out->persistent = msg_get_u64(m, LF_PERSISTENT, 0);
    out->walls = (enum walls)min_u64(msg_get_u64(m, LF_WALLS, 0), WALLS_MICROVM + 1);
    out->emulated = msg_get_u64(m, LF_EMULATED, 0);
    out->with_memory = msg_get_u64(m, LF_WITH_MEMORY, 0);
    if (!msg_get_str(m, LF_TREE, out->image.tree, sizeof out->image.tree) ||
        !msg_get_str(m, LF_SNAPSHOT, out->snapshot, sizeof out->snapshot))
        return err_set(e, &ERR_INVALID, "a malformed request to start a box");
    out->grant_count = 0;
    for (struct slice nested; msg_next(&m, LF_GRANT, &nested);) {
        if (out->grant_count == LAUNCHER_MAX_GRANTS)
            return err_set(e, &ERR_INVALID, "a box takes at most %d mounts", LAUNCHER_MAX_GRANTS);
        struct launch_grant *grant = &out->grants[out->grant_count++];
        if (!msg_get_str(nested, LF_HANDLE, grant->handle, sizeof grant->handle) ||
            !msg_get_str(nested, LF_TARGET, grant->target, sizeof grant->target))
            return err_set(e, &ERR_INVALID, "a malformed mount");
        grant->live = msg_get_u64(nested, LF_LIVE, 0);
        grant->writable = msg_get_u64(nested, LF_WRITABLE, 0);
    }
    return launch_spec_check(out, e);
}
