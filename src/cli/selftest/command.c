#include "cli/command.h"

#include "base/random.h"
#include "cli/daemon.h"
#include "cli/fields.h"
#include "cli/launcher.h"
#include "cli/path.h"
#include "cli/print.h"
#include "cli/selftest/janitor.h"

#include <string.h>

enum { EXIT_BREACHED = 1, EXIT_UNPROVEN = 2 };

static const struct {
    const char *name;
    enum style style;
} STATUSES[VERDICT_COUNT] = {
    [VERDICT_PASS] = {"pass", STYLE_GOOD},
    [VERDICT_FAIL] = {"fail", STYLE_BAD},
    [VERDICT_UNPROVEN] = {"unproven", STYLE_WARN},
    [VERDICT_SKIP] = {"skip", STYLE_DIM},
};

struct report {
    bool is_json;
    json_t *probes;
    size_t counts[VERDICT_COUNT];
    bool is_probed[GUARD_COUNT];
};

static json_t *first_line(const struct trial_result *result)
{
    size_t len = strcspn(result->text, "\r\n");
    return len ? json_lossy(slice_of(result->text, len)) : json_null();
}

static void print_row(const json_t *row, enum verdict_status status)
{
    print_text(stdout, STATUSES[status].style, "%-8s", STATUSES[status].name);
    print_line("  %-16s  %-18s  %s", field_text(row, "guard"), field_text(row, "name"),
               field_text(row, "tries"));
    if (status != VERDICT_PASS)
        print_line("%10s%s", "", field_text(row, "attempt"));
    if (status == VERDICT_UNPROVEN && *field_text(row, "control") &&
        !field_is(row, "control", field_text(row, "attempt")))
        print_line("%10scontrol: %s", "", field_text(row, "control"));
    fflush(stdout);
}

static void run_probe(struct drill *d, const struct probe *probe, struct report *report)
{
    struct verdict verdict = probe->run(d, probe->detail);
    json_t *row = json_pack("{s:s,s:s,s:s,s:s,s:o,s:o}", "name", probe->name, "guard",
                            GUARDS[probe->guard].name, "status", STATUSES[verdict.status].name,
                            "tries", probe->tries, "attempt", first_line(&verdict.attempt),
                            "control", first_line(&verdict.control));
    json_array_append_new(report->probes, row);
    report->counts[verdict.status]++;
    report->is_probed[probe->guard] = true;
    if (!report->is_json)
        print_row(row, verdict.status);
}

static void print_heading(const json_t *box)
{
    print_line("Tier %s%s, profile %s, image %s.", field_text(box, "isolation"),
               field_is_true(box, "emulated") ? " (emulated, so no security boundary)" : "",
               field_text(box, "profile"), field_text(box, "image"));
    print_text(stdout, STYLE_BOLD, "%-8s  %-16s  %-18s  %s", "STATUS", "GUARD", "PROBE",
               "TRIES TO");
    putchar('\n');
}

static int run_probes(struct drill *d, struct report *report, struct err *e)
{
    static const struct probe *const lists[] = {WALL_PROBES, DOOR_PROBES, RETURN_PROBES,
                                                FORK_PROBES, LIMIT_PROBES};
    const json_t *box = fixtures_plant(d, e) < 0 ? NULL : boxes_get(d, IN_PLAIN, e);
    if (!box)
        return -1;
    if (!report->is_json)
        print_heading(box);
    for (size_t i = 0; i < ARRAY_LEN(lists); i++)
        for (const struct probe *probe = lists[i]; probe->name; probe++)
            run_probe(d, probe, report);
    return 0;
}

static int conclude(const struct drill *d, const struct report *report, bool is_tidy)
{
    const size_t *counts = report->counts;
    bool lacks_proof =
        counts[VERDICT_UNPROVEN] || (counts[VERDICT_SKIP] && args_has(d->args, OPT_NO_SKIPS));
    int status = counts[VERDICT_FAIL] ? EXIT_BREACHED
                 : !is_tidy           ? EXIT_HUTCH_FAILED
                 : lacks_proof        ? EXIT_UNPROVEN
                                      : 0;
    AUTO_JSON json_t *unprobed = json_array();
    for (size_t i = 0; i < GUARD_COUNT; i++) {
        if (report->is_probed[i])
            continue;
        json_array_append_new(
            unprobed, json_pack("{s:s,s:s}", "guard", GUARDS[i].name, "tests", GUARDS[i].tests));
        if (!report->is_json)
            print_line("No probe tries %s; hutch's %s does.", GUARDS[i].name, GUARDS[i].tests);
    }
    if (!report->is_json) {
        print_line("A probe samples its guard; docs/selftest.md says what is left to the tests.");
        print_line("%zu passed, %zu failed, %zu unproven, %zu skipped", counts[VERDICT_PASS],
                   counts[VERDICT_FAIL], counts[VERDICT_UNPROVEN], counts[VERDICT_SKIP]);
        return status;
    }
    const json_t *box = d->boxes[IN_PLAIN].record;
    AUTO_JSON json_t *all =
        json_pack("{s:b,s:s,s:s,s:b,s:s,s:s,s:O,s:O}", "ok", status == 0, "session",
                  d->session.text, "isolation", field_text(box, "isolation"), "emulated",
                  field_is_true(box, "emulated"), "profile", field_text(box, "profile"), "image",
                  field_text(box, "image"), "probes", report->probes, "unprobed", unprobed);
    for (size_t i = 0; i < VERDICT_COUNT; i++)
        json_object_set_new(field_object(all, "counts"), STATUSES[i].name,
                            json_integer((json_int_t)counts[i]));
    print_json(all);
    return status;
}

static int prepare(struct drill *d, struct err *e)
{
    for (size_t i = 0; i < SITE_COUNT; i++)
        d->boxes[i].holder = CONN_INIT;
    char random[17], launcher[PATH_MAX];
    random_hex(random, sizeof random);
    snprintf(d->session.text, sizeof d->session.text, "selftest-%s", random);
    snprintf(d->process.text, sizeof d->process.text, "selftest-%.6s", random);
    const struct home *home = daemon_home(e);
    if (!home || launcher_find(launcher, e) < 0)
        return -1;
    d->home = home->path;
    AUTO_FREE char *programs = path_parent(launcher);
    snprintf(d->prober, sizeof d->prober, "%s/hutch-guest", programs);
    return 0;
}

static int selftest(const struct args *args, struct conn *conn, struct err *e)
{
    struct drill d = {.args = args, .conn = conn};
    if (prepare(&d, e) < 0 || janitor_start(&d, e) < 0)
        return -1;
    AUTO_JSON json_t *probes = json_array();
    struct report report = {.is_json = args_has(args, OPT_JSON), .probes = probes};
    int status = run_probes(&d, &report, e);
    bool is_tidy = janitor_finish();
    if (status == 0)
        status = conclude(&d, &report, is_tidy);
    boxes_free(&d);
    return status;
}

const struct command COMMAND_SELFTEST = {
    .name = "selftest",
    .usage = "[OPTIONS]",
    .summary = "Plant canaries, and check that boxes on this host cannot get at them",
    .details =
        "Each probe has a control, which must succeed where the guard is absent. The drill aims\n"
        "only at what it has made, and then removes that. It exits with 0 if all held, 1 if a\n"
        "guard failed, 2 if a probe or a control did not work, and 125 if it could not run.\n"
        "\n"
        "A manifest's ceiling must allow these two rules, with any one free port:\n"
        "  " CANARY_HOST ":80=" LOOPBACK ":7399\n"
        "  {host: " LOOPBACK ", port: 7399, private: true}",
    .examples = "hutch selftest\n"
                "hutch selftest --isolation gvisor --profile reviewer\n"
                "hutch selftest --json --strict",
    .options = OPTION(OPT_ISOLATION) | OPTION(OPT_EMULATE) | OPTION(OPT_PROFILE) |
               OPTION(OPT_NO_SKIPS) | OPTION(OPT_JSON),
    .run = selftest,
};
