#include "daemon/core/tier_choice.h"

#include "policy/box_settings.h"

/* Only a microVM needs asking about: for the others, the start would say the same. */
static int confirm(struct box_request *request, struct survey *survey, struct err *e)
{
    if (request->backend->check_tier)
        return request->backend->check_tier(request->manifest, request->tier, e) < 0 ? -1 : 1;
    if (request->tier->walls != WALLS_MICROVM)
        return 1;
    const struct finding *found = survey_tier(survey, request->tier);
    if (!found)
        return 0;
    if (found->obstacle.kind) {
        *e = found->obstacle;
        return -1;
    }
    if (found->no_kvm.kind && !request->may_emulate) {
        err_set(e, &ERR_UNSUPPORTED, "a microvm box needs KVM: %s", found->no_kvm.cause);
        return err_remedy(e, "Use --isolation gvisor, or add --emulate, which is slow and no "
                             "security boundary. `hutch doctor` says how to get KVM.");
    }
    /* What was saved from an emulator can be resumed only by one. */
    bool follows_snapshot = request->may_emulate && box_request_resumes(request) &&
                            json_is_true(json_object_get(request->snapshot, "emulated"));
    box_request_set_tier(request, request->tier, found->no_kvm.kind || follows_snapshot);
    return 1;
}

static bool suits(struct box_request *request, const struct tier *tier)
{
    struct err unused;
    const struct tier *source = tier_of(request->snapshot, &unused);
    box_request_set_tier(request, tier, false);
    return launch_spec_check(&request->spec, &unused) == 0 &&
           (!source || tiers_share_files(source, tier));
}

static int find_strongest(struct box_request *request, struct survey *survey)
{
    const struct backend *backend = request->backend;
    for (const struct tier *tier = &backend->tiers[TIER_COUNT - 1]; tier > backend->tiers; tier--) {
        if (!suits(request, tier))
            continue;
        /* The manifest's word is enough: a passing fault must not make for weaker walls. */
        if (backend->check_tier &&
            backend->check_tier(request->manifest, tier, &(struct err){0}) == 0)
            return 1;
        if (backend->check_tier)
            continue;
        const struct finding *found = survey_tier(survey, tier);
        if (!found || !(found->obstacle.kind || found->no_kvm.kind))
            return found != NULL;
    }
    box_request_set_tier(request, backend->tiers, false);
    return 1;
}

int tier_choice_step(struct box_request *request, const json_t *manifest, struct survey *survey,
                     struct err *e)
{
    int outcome =
        request->wants_strongest ? find_strongest(request, survey) : confirm(request, survey, e);
    if (outcome <= 0)
        return outcome;
    const char *risk = json_text_at(request->grants.policy, "risk", NULL);
    if (box_settings_check_tier(manifest, risk, request->tier->name, request->spec.emulated, e) ==
        0)
        return box_request_fit_origin(request, e) < 0 ? -1 : 1;
    if (request->wants_strongest)
        err_remedy(e, "That is the strongest that this box can have here. `hutch doctor` says how "
                      "to get the others.");
    return -1;
}

json_t *tier_choice_describe(struct survey *survey, const struct tier *tier)
{
    const struct finding *found = survey_tier(survey, tier);
    if (!found)
        return NULL;
    bool usable = !found->obstacle.kind;
    const struct err *why = usable ? &found->no_kvm : &found->obstacle;
    json_t *described = json_pack("{s:s,s:b,s:b,s:o?,s:s?,s:o?,s:o?}", "name", tier->name, "usable",
                                  usable, "emulated", usable && why->kind, "version",
                                  *found->version ? json_lossy(slice_str(found->version)) : NULL,
                                  "code", why->kind ? why->kind->code : NULL, "cause",
                                  why->kind ? json_lossy(slice_str(why->cause)) : NULL, "remedy",
                                  why->kind ? json_lossy(slice_str(why->remedy)) : NULL);
    backend_note(tier->backend, described);
    return described;
}
