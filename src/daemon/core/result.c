#include "daemon/core/result.h"

#include "base/clock.h"
#include "base/mem.h"
#include "base/text.h"
#include "base/units.h"
#include "daemon/core/budget/budget.h"
#include "daemon/core/events.h"
#include "policy/denial.h"
#include "wire/door.h"
#include "wire/record.h"

#include <signal.h>
#include <string.h>

enum { EXIT_TIMEOUT = 124, EXIT_HUTCH = 125, EXIT_SIGNAL = 128, EXIT_KILLED = 128 + SIGKILL };

struct ending {
    const char *reason, *source;
    int exit_code;
    char *message; /* taken by build() */
    int64_t duration;
    uint64_t own_peak_memory;
};

static uint64_t peak_memory(const struct process *p, uint64_t own)
{
    return p->box->usage.peak_memory != USAGE_UNKNOWN ? p->box->usage.peak_memory : own;
}

static json_t *build(const struct process *p, struct ending ending)
{
    AUTO_FREE char *message = ending.message;
    uint64_t peak = peak_memory(p, ending.own_peak_memory);
    return json_pack(
        "{s:s,s:I,s:i,s:s,s:s,s:o?,s:I,s:o?,s:I,s:O,s:b,s:[]}", "id", p->box->id, "process",
        (json_int_t)p->id, "exit_code", ending.exit_code, "reason", ending.reason, "source",
        ending.source, "message", message ? json_lossy(slice_str(message)) : NULL, "duration_ms",
        (json_int_t)ending.duration, "peak_memory", peak ? json_integer((json_int_t)peak) : NULL,
        "memory_limit", (json_int_t)box_limit(p->box, "memory"), "isolation",
        json_object_get(p->box->settings, "isolation"), "emulated",
        box_has_setting(p->box, "emulated"), "denied");
}

static struct ending by_host(const struct process *p, const char *reason, int exit_code)
{
    int64_t duration = clock_wall_ms() - p->started_at;
    return (struct ending){reason, SOURCE_HOST, exit_code, NULL, duration > 0 ? duration : 0, 0};
}

static char *explain_oom(const struct process *p)
{
    uint64_t limit = box_limit(p->box, "memory");
    return mem_format("oom: a process was killed at the box's memory limit of %s (peak %s). Use "
                      "less memory, or raise --memory.",
                      units_size(limit).text, units_size(peak_memory(p, limit)).text);
}

json_t *result_of_loss(const struct process *p, const char *cause)
{
    struct ending ending = by_host(p, REASON_INFRASTRUCTURE, EXIT_HUTCH);
    ending.message =
        mem_format("infrastructure: hutch lost the command, which is not its fault: %s. "
                   "Run it again, in a new box if this one has ended.",
                   cause);
    return build(p, ending);
}

json_t *result_of_silence(const struct process *p)
{
    struct ending ending = by_host(p, REASON_TIMEOUT, EXIT_TIMEOUT);
    ending.message = mem_format("timeout: no result came within %s, and the box does not answer. "
                                "Kill what keeps it busy, or remove it.",
                                units_duration(p->timeout).text);
    return build(p, ending);
}

static json_t *result_of_restart(const struct process *p)
{
    const char *reason = json_text_at(p->box->restart, "reason", "");
    const char *cause = json_text_at(p->box->restart, "cause", "");
    if (strcmp(reason, REASON_INFRASTRUCTURE) == 0)
        return result_of_loss(p, cause);
    struct ending ending = by_host(p, reason, EXIT_KILLED);
    ending.message = strcmp(reason, REASON_OOM) == 0
                         ? explain_oom(p)
                         : mem_format("stopped: %s while the command ran.", cause);
    return build(p, ending);
}

json_t *result_of_box_end(const struct process *p)
{
    const struct box *box = p->box;
    if (!box->reason)
        return result_of_restart(p);
    if (strcmp(box->reason, REASON_INFRASTRUCTURE) == 0)
        return result_of_loss(p, box->detail ? box->detail : "the box failed");
    struct ending ending = by_host(p, REASON_STOPPED, EXIT_KILLED);
    if (strcmp(box->reason, REASON_EXPIRED) == 0) {
        ending = by_host(p, REASON_EXPIRED, EXIT_TIMEOUT);
        ending.message = mem_format("expired: the box's time ran out%s%s. Give it a longer --ttl, "
                                    "or extend it with `hutch renew`.",
                                    box->detail ? "; " : "", box->detail ? box->detail : "");
    } else if (strcmp(box->reason, REASON_BUDGET) == 0 && box->detail) {
        ending = by_host(p, REASON_BUDGET, EXIT_TIMEOUT);
        ending.message = mem_format("budget: %s, so the box was ended. Give the next a larger "
                                    "--budget, or raise a shared one with `hutch budget`.",
                                    box->detail);
    } else if (strcmp(box->reason, REASON_OOM) == 0 && !(box->main && box->main->result)) {
        ending.reason = REASON_OOM;
        ending.message = explain_oom(p);
    } else {
        ending.message = mem_strdup("stopped: the box was ended while the command ran.");
    }
    return build(p, ending);
}

bool result_is_box_end(const json_t *result)
{
    if (strcmp(json_text_at(result, "reason", ""), REASON_BUDGET) == 0)
        return json_integer_at(result, "exit_code") == EXIT_TIMEOUT;
    return text_list_has(slice_str(REASON_EXPIRED " " REASON_STOPPED " " REASON_INFRASTRUCTURE),
                         ' ', json_text_at(result, "reason", ""));
}

/* The kernel counts kills for the box as a whole, so one is put down to a command that was running
 * then and died of SIGKILL at that moment or, unless another has reported it, to one that was alone
 * or had a process large enough to be the victim. */
static bool claims_oom(const struct process *p, const struct ending *ending)
{
    struct box *box = p->box;
    bool is_alone = LIST_FIRST(&box->processes) == p && !LIST_NEXT(p, link);
    bool is_suspect = is_alone || ending->own_peak_memory >= box_limit(box, "memory") / 4;
    bool died_then = ending->exit_code == EXIT_KILLED && box_just_had_oom(box);
    if (box->usage.oom_kills <= p->oom_kills_before ||
        !(died_then || (is_suspect && box->usage.oom_kills > box->oom_kills_explained)))
        return false;
    box->oom_kills_explained = box->usage.oom_kills;
    box_save(box);
    return true;
}

static json_t *weigh_exit(struct process *p, struct slice exit)
{
    int signal_number = (int)(msg_get_u64(exit, GF_SIGNAL, 0) & 127);
    bool timed_out = (msg_get_u64(exit, GF_TIMED_OUT, 0) && p->timeout) ||
                     (p->overdue && signal_number == SIGKILL);
    if ((p->box->reason || p->box->restart) && signal_number == SIGKILL && !timed_out && !p->killed)
        return result_of_box_end(p);
    struct ending ending = {
        .reason = REASON_EXITED,
        .source = SOURCE_GUEST,
        .exit_code = signal_number ? EXIT_SIGNAL + signal_number
                                   : (int)(msg_get_u64(exit, GF_EXIT_CODE, 0) & 255),
        .duration = (int64_t)(msg_get_u64(exit, GF_DURATION, 0) & INT64_MAX),
        .own_peak_memory = msg_get_u64(exit, GF_PEAK_MEMORY, 0) & INT64_MAX,
    };
    bool had_oom = claims_oom(p, &ending);
    if (timed_out) {
        ending.reason = REASON_TIMEOUT;
        ending.exit_code = EXIT_TIMEOUT;
        ending.message = mem_format("timeout: the command was killed after %s. Raise --timeout, or "
                                    "run it in the background with -d.",
                                    units_duration(p->timeout).text);
    } else if (had_oom && !p->killed) {
        ending.reason = REASON_OOM;
        ending.source = box_usage_source(p->box, "memory");
        ending.message = explain_oom(p);
    } else if (signal_number) {
        const char *name = sigabbrev_np(signal_number);
        ending.reason = REASON_SIGNALED;
        ending.message = mem_format(
            "signaled: the command was ended by signal %d%s%s.%s", signal_number,
            name ? ", SIG" : "", name ? name : "",
            signal_number == SIGXFSZ ? " If the disk is full, remove files or raise --disk." : "");
    } else if ((ending.message = budget_refusal_since(p->box, p->run, p->id))) {
        ending.reason = REASON_BUDGET;
        ending.source = SOURCE_HOST;
    }
    json_t *result = build(p, ending);
    if (signal_number)
        json_object_set_new(result, "signal", json_integer(signal_number));
    if (msg_get_u64(exit, GF_SHELL_RESTARTED, 0))
        json_object_set_new(result, "shell_restarted", json_true());
    return result;
}

static json_t *describe_denial(struct slice packed)
{
    struct denial denial;
    AUTO_JSON json_t *given =
        packed.len <= DOOR_MAX_DENIAL ? json_parse(packed, &(struct err){0}) : NULL;
    return given && denial_read(given, &denial) ? denial_describe(&denial) : NULL;
}

/* The guest may have made them up, so each is worded anew. The result must fit in one record. */
static void add_denials(json_t *denied, struct slice exit)
{
    size_t size = 0;
    struct slice packed;
    for (int i = 0; i < DOOR_DENIALS_KEPT && msg_next(&exit, GF_DENIAL, &packed); i++) {
        AUTO_JSON json_t *denial = describe_denial(packed);
        size += denial ? json_dumpb(denial, NULL, 0, JSON_COMPACT) : 0;
        if (denial && size <= RECORD_MAX_PAYLOAD - KIB(16))
            json_array_append(denied, denial);
    }
}

json_t *result_of_exit(struct process *p, struct slice exit)
{
    gate_listen(); /* it may have refused the command something */
    json_t *result = weigh_exit(p, exit);
    add_denials(json_object_get(result, "denied"), exit);
    return result;
}
