/* Asking which tiers work. Nothing is cached: a program may be installed later. */
#include "daemon/tier/tier.h"

#include "base/mem.h"
#include "daemon/tier/launcher.h"
#include "policy/compile.h"
#include "wire/msg.h"

#include <stdlib.h>

struct survey {
    struct task *owner;
    struct question {
        struct link link;
        bool is_answered;
        struct finding finding;
    } questions[TIER_COUNT];
};

struct survey *survey_new(struct task *owner)
{
    struct survey *survey = mem_zalloc(sizeof *survey);
    survey->owner = owner;
    for (size_t i = 0; i < TIER_COUNT; i++)
        survey->questions[i].link.fd = -1;
    return survey;
}

static bool ask(struct question *q, const struct tier *tier, struct task *owner)
{
    static const struct launch_limits usual = {.millicpus = POLICY_DEFAULT_CPUS * UINT64_C(1000),
                                               .memory = POLICY_DEFAULT_MEMORY,
                                               .disk = POLICY_DEFAULT_DISK};
    const struct backend *backend = tier->backend;
    struct err *e = &q->finding.obstacle;
    AUTO_BUF struct buf fields = {.max = LAUNCHER_MAX_MESSAGE};
    msg_put_u64(&fields, LF_WALLS, tier->walls);
    return (backend->complete && backend->complete(tier, NULL, &usual, &fields, e) < 0) ||
           link_open_to(backend, &q->link, LAUNCHER_PROBE, buf_slice(&fields), owner, e) < 0;
}

static bool hear(struct question *q)
{
    struct slice m = {0}, no_kvm;
    int heard = link_receive(&q->link, &m, NULL);
    if (heard == 0)
        return false;
    if (heard < 0)
        err_set(&q->finding.obstacle, &ERR_INTERNAL, "the launcher did not answer");
    msg_get_err(m, &q->finding.obstacle);
    msg_get_str(m, LF_VERSION, q->finding.version, sizeof q->finding.version);
    if (msg_next(&m, LF_NO_KVM, &no_kvm) && msg_get_err(no_kvm, &q->finding.no_kvm) == 0)
        err_set(&q->finding.no_kvm, &ERR_UNSUPPORTED, "KVM does not work here");
    link_close(&q->link);
    return true;
}

const struct finding *survey_tier(struct survey *survey, const struct tier *tier)
{
    struct question *q = &survey->questions[tier - tier->backend->tiers];
    if (!q->is_answered)
        q->is_answered = q->link.fd < 0 ? ask(q, tier, survey->owner) : hear(q);
    return q->is_answered ? &q->finding : NULL;
}

void survey_release(void *context)
{
    struct survey *survey = context;
    for (size_t i = 0; survey && i < TIER_COUNT; i++)
        link_close(&survey->questions[i].link);
    free(survey);
}
