/* reasons.h: what the cluster says about a pod, as a cause in its own words and a remedy. */
#pragma once

#include "json/json.h"

/* Mildest first. */
enum health {
    HEALTH_SOUND,
    HEALTH_HINDERED,  /* it waits for something that may take long, such as a new node */
    HEALTH_FALTERING, /* something failed that the kubelet will try again soon */
    HEALTH_CUT_OFF,   /* it was running, and its node no longer reports */
    HEALTH_ENDED,
};

/* From the API's Pod. `why` is set unless it is sound. */
enum health reasons_judge(const json_t *pod, bool is_gone, struct err *why);
/* Gives the failure of a request to create a pod the remedy that suits it. */
void reasons_advise(struct err *refusal);
/* Adds the last warning in the API's EventList to the cause. Returns whether there was one. */
bool reasons_add_warning(const json_t *events, struct err *e);
