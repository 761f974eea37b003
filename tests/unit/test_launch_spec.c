#include "support.h"

#include "wire/launcher.h"
#include "wire/msg.h"

#include <stdio.h>

static const struct launch_spec VALID = {
    .id = "0123456789ab",
    .deadline = 1,
    .limits =
        {.millicpus = 500, .memory = MIB(64), .disk = MIB(48), .pids = 9, .cpus_required = true},
    .root = true,
    .grant_count = 2,
    .grants = {{"h1", "/in/data", false, false}, {"h2", "/work", true, true}},
};

static struct err pass_on(const struct launch_spec *spec, struct launch_spec *out)
{
    AUTO_BUF struct buf m = {.max = LAUNCHER_MAX_MESSAGE};
    launch_spec_put(&m, spec);
    assert_false(m.overflowed);
    struct err e = {0};
    int result = launch_spec_get(buf_slice(&m), out, &e);
    assert_int_equal(result, e.kind ? -1 : 0);
    return e;
}

static bool is_accepted(const struct launch_spec *spec)
{
    struct launch_spec out;
    return !pass_on(spec, &out).kind;
}

static void spec_reads_back(void **state)
{
    struct launch_spec out;
    assert_null(pass_on(&VALID, &out).kind);
    assert_string_equal(out.id, VALID.id);
    assert_true(out.deadline == 1 && out.root && !out.revive && out.grant_count == 2);
    assert_true(out.limits.millicpus == 500 && out.limits.pids == 9);
    assert_true(out.limits.memory == MIB(64) && out.limits.disk == MIB(48));
    assert_true(out.limits.cpus_required && !out.limits.memory_required);
    assert_string_equal(out.grants[1].handle, "h2");
    assert_string_equal(out.grants[1].target, "/work");
    assert_true(out.grants[1].live && out.grants[1].writable);
    assert_false(out.grants[0].live || out.grants[0].writable);
}

static void id_is_twelve_hexadecimal_digits(void **state)
{
    static const char *const ids[] = {"ffffffffffff", "", "0123456789a", "0123456789AB",
                                      "../../../abc"};
    struct launch_spec spec = VALID;
    for (size_t i = 0; i < ARRAY_LEN(ids); i++) {
        snprintf(spec.id, sizeof spec.id, "%s", ids[i]);
        assert_int_equal(is_accepted(&spec), i == 0);
    }
}

static void limits_have_a_floor_and_a_ceiling(void **state)
{
    struct launch_spec spec = VALID;
    const struct {
        uint64_t *field, least, most;
    } rows[] = {
        {&spec.limits.millicpus, 10, 1024000},
        {&spec.limits.pids, 4, 1000000},
        {&spec.limits.memory, MIB(16), GIB(16384)},
        {&spec.limits.disk, MIB(8), GIB(8192)},
    };
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        for (uint64_t beyond = 0; beyond <= 1; beyond++) {
            *rows[i].field = rows[i].least - beyond;
            assert_int_equal(is_accepted(&spec), !beyond);
            *rows[i].field = rows[i].most + beyond;
            assert_int_equal(is_accepted(&spec), !beyond);
        }
        spec = VALID;
    }
    spec.limits.disk_in_memory = true;
    assert_true(is_accepted(&spec));
    spec.limits.disk++;
    assert_false(is_accepted(&spec));
}

static void targets_are_plain_unreserved_and_apart(void **state)
{
    static const char *const rows[][3] = {
        {"/a", "a", "mounted"},
        {"/a", "", "mounted"},
        {"/a", "/", "mounted"},
        {"/a/b", "/a//b", "mounted"},
        {"/a/b", "/a/", "mounted"},
        {"/a/.b", "/./proc", "mounted"},
        {"/a/..b", "/a/../proc", "mounted"},
        {"/process", "/proc", "mounted"},
        {"/system/fs", "/sys/fs", "mounted"},
        {"/devices", "/dev/shm", "mounted"},
        {"/.hutch2", "/.hutch/guest", "mounted"},
        {"/in/data2", "/in/data", "overlap"},
        {"/in/dat", "/in/data/sub", "overlap"},
        {"/i", "/in", "overlap"},
    };
    struct launch_spec spec = VALID, out;
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        snprintf(spec.grants[1].target, GRANT_TARGET_SIZE, "%s", rows[i][0]);
        assert_true(is_accepted(&spec));
        snprintf(spec.grants[1].target, GRANT_TARGET_SIZE, "%s", rows[i][1]);
        struct err e = pass_on(&spec, &out);
        assert_error(e, ERR_INVALID, rows[i][2]);
    }
    spec = VALID;
    spec.grants[1].live = false;
    struct err e = pass_on(&spec, &out);
    assert_error(e, ERR_INVALID, "unless it is live");
}

static void grants_are_bounded(void **state)
{
    struct launch_spec spec = VALID, out;
    for (spec.grant_count = 0; spec.grant_count < LAUNCHER_MAX_GRANTS; spec.grant_count++)
        snprintf(spec.grants[spec.grant_count].target, GRANT_TARGET_SIZE, "/%0*zu",
                 GRANT_TARGET_SIZE - 2, spec.grant_count);
    assert_true(is_accepted(&spec));
    AUTO_BUF struct buf m = {.max = LAUNCHER_MAX_MESSAGE};
    launch_spec_put(&m, &spec);
    launch_spec_put(&m, &VALID);
    struct err e = {0};
    assert_int_equal(launch_spec_get(buf_slice(&m), &out, &e), -1);
    assert_error(e, ERR_INVALID, "at most 64");
}

static void message_cut_inside_a_field_is_refused(void **state)
{
    AUTO_BUF struct buf m = {.max = LAUNCHER_MAX_MESSAGE};
    launch_spec_put(&m, &VALID);
    for (size_t len = 0; len < m.len; len++) {
        struct slice cut = slice_of(m.data, len);
        struct launch_spec out;
        struct err e;
        bool complete = msg_is_valid(cut) && msg_has(cut, LF_SNAPSHOT);
        assert_int_equal(launch_spec_get(cut, &out, &e), complete ? 0 : -1);
    }
}

static void walls_take_only_what_they_can_hold(void **state)
{
    struct launch_spec spec = VALID, out;
    spec.walls = WALLS_GVISOR;
    assert_null(pass_on(&spec, &out).kind);
    assert_int_equal(out.walls, WALLS_GVISOR);
    spec.emulated = true;
    assert_error(pass_on(&spec, &out), ERR_INVALID, "walls");
    spec.walls = WALLS_MICROVM;
    assert_error(pass_on(&spec, &out), ERR_UNSUPPORTED, "/work cannot be a live mount");
    spec.grant_count = 1;
    assert_null(pass_on(&spec, &out).kind);
    assert_true(out.walls == WALLS_MICROVM && out.emulated);
    spec.with_memory = true;
    assert_error(pass_on(&spec, &out), ERR_INVALID, "walls");
    spec.with_memory = false;
    spec.limits.disk_in_memory = true;
    assert_error(pass_on(&spec, &out), ERR_UNSUPPORTED, "disk in memory");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spec_reads_back),
        cmocka_unit_test(walls_take_only_what_they_can_hold),
        cmocka_unit_test(id_is_twelve_hexadecimal_digits),
        cmocka_unit_test(limits_have_a_floor_and_a_ceiling),
        cmocka_unit_test(targets_are_plain_unreserved_and_apart),
        cmocka_unit_test(grants_are_bounded),
        cmocka_unit_test(message_cut_inside_a_field_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
