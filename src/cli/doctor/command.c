#include "cli/command.h"
#include "base/clock.h"
#include "cli/doctor/apparmor.h"
#include "cli/doctor/checks.h"
#include "cli/fields.h"
#include "cli/new_box.h"
#include "cli/output.h"
#include "cli/print.h"

#include <inttypes.h>
#include <poll.h>

enum { GATE_PATIENCE_MS = 10000, RECHECK_MS = 10 };

static int run_true(struct conn *conn, const json_t *box, struct err *e)
{
    struct output_request output = {.follow = true, .gather = true};
    if (process_ref_set(&output.process, field_text(box, "id"), json_integer_at(box, "main"), e) <
        0)
        return -1;
    AUTO_JSON json_t *result = output_read(conn, &output, e);
    if (!result)
        return -1;
    if (field_is(result, "reason", "exited") && json_integer_at(result, "exit_code") == 0)
        return 0;
    err_set(e, &ERR_GUEST, "`true` ended with status %" PRId64 " in a box: %s",
            json_integer_at(result, "exit_code"),
            json_text_at(result, "message", field_text(result, "stderr")));
    return err_remedy(e, "Read daemon.log in HUTCH_HOME.");
}

/* A box with no rule does not wait for the gate, which may have only just been started. */
static void await_gate(struct conn *conn, struct trial *trial)
{
    for (int64_t give_up = clock_steady_ms() + GATE_PATIENCE_MS;
         field_is(json_object_get(trial->box, "enforced"), "gate", "none") &&
         clock_steady_ms() < give_up;
         poll(NULL, 0, RECHECK_MS)) {
        json_t *box =
            api_box_call(conn, API_GET, field_text(trial->box, "id"), "", &(struct err){0});
        if (!box)
            return;
        json_decref(trial->box);
        trial->box = box;
    }
}

static void try_box(const struct args *args, struct conn *conn, struct trial *trial, struct err *e)
{
    AUTO_BUF struct buf url = api_url("/v1/daemon");
    trial->daemon = api_call(conn, API_GET, &url, NULL, e);
    if (!trial->daemon)
        return;
    AUTO_BUF struct buf tiers = api_url("/v1/tiers");
    trial->tiers = api_call(conn, API_GET, &tiers, NULL, &(struct err){0});
    AUTO_CONN struct conn holder = CONN_INIT;
    /* Prepared like any other, since the manifest's default profile may need things of ours. */
    AUTO_NEW_BOX struct new_box plan = {.quiet = true};
    if (new_box_prepare(args, &plan, e) < 0)
        return;
    json_object_update_new(plan.request,
                           json_pack("{s:b,s:s,s:{s:[s],s:s}}", "ephemeral", true, "workflow",
                                     "doctor", "main", "argv", "true", "timeout", "30s"));
    trial->box = new_box_create(&holder, &plan, e);
    if (!trial->box)
        return;
    trial->worked = run_true(conn, trial->box, e) == 0;
    await_gate(conn, trial);
    api_box_do(conn, API_DELETE, field_text(trial->box, "id"), "", &(struct err){0});
}

static void print_check(const json_t *check)
{
    enum style style = field_is(check, "status", "ok")     ? STYLE_GOOD
                       : field_is(check, "status", "warn") ? STYLE_WARN
                                                           : STYLE_BAD;
    print_text(stdout, style, "%-4s", field_text(check, "status"));
    print_line("  %-16s %s", field_text(check, "name"), field_text(check, "detail"));
    if (*field_text(check, "fix"))
        print_line("%22s fix: %s", "", field_text(check, "fix"));
}

static int examine(const struct args *args, struct conn *conn, bool json, struct err *e)
{
    struct trial trial = {0};
    try_box(args, conn, &trial, e);
    AUTO_JSON json_t *checks = checks_make(&trial);
    json_decref(trial.daemon);
    json_decref(trial.tiers);
    json_decref(trial.box);
    if (json) {
        AUTO_JSON json_t *report = json_pack("{s:b,s:O}", "ok", trial.worked, "checks", checks);
        if (!trial.worked)
            json_object_update_new(report, json_from_err(e));
        print_json(report);
    }
    for (size_t i = 0; !json && i < json_array_size(checks); i++)
        print_check(json_array_get(checks, i));
    if (!trial.worked)
        print_error(e);
    return trial.worked ? 0 : EXIT_HUTCH_FAILED;
}

/* It makes no box: under sudo that would start root's daemon, and say nothing about the user's. */
static int fix(bool json, struct err *e)
{
    struct apparmor_profile profile;
    bool needed = apparmor_restricts_userns();
    if (needed && apparmor_install(&profile, e) < 0)
        return -1;
    if (json) {
        AUTO_JSON json_t *report =
            json_pack("{s:b,s:s?}", "fixed", needed, "profile", needed ? profile.path : NULL);
        print_json(report);
    } else if (needed) {
        print_line("Installed %s, which lets %s make user namespaces.", profile.path,
                   profile.launcher);
        print_line("Now run `hutch daemon stop` and `hutch doctor` as yourself.");
    } else {
        print_line("There is nothing to fix: AppArmor does not restrict user namespaces here.");
    }
    return 0;
}

static int doctor(const struct args *args, struct conn *conn, struct err *e)
{
    bool json = args_has(args, OPT_JSON);
    return args_has(args, OPT_FIX) ? fix(json, e) : examine(args, conn, json, e);
}

const struct command COMMAND_DOCTOR = {
    .name = "doctor",
    .usage = "[OPTIONS]",
    .summary = "Try a real box, and say which tiers this host can run and what it lacks",
    .details =
        "It exits with 0 if a box works. --fix is for hosts such as Ubuntu 24.04, where AppArmor\n"
        "restricts user namespaces: it allows them to hutch's launcher and to nothing else.",
    .examples = "hutch doctor\n"
                "hutch doctor --isolation gvisor\n"
                "sudo hutch doctor --fix",
    .options = OPTION(OPT_FIX) | OPTION(OPT_JSON) | OPTION(OPT_ISOLATION) | OPTION(OPT_EMULATE),
    .run = doctor,
};
