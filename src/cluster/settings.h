/* settings.h: what the daemon has told us, as wire/cluster.h describes it, and who we are. */
#pragma once

#include "cluster/api/credentials.h"
#include "json/json.h"

enum { INSTALLATION_ID_SIZE = 17 };

#define LABEL_INSTALLATION "hutch/installation"

struct settings {
    json_t *all;
    const char *namespace;
    const char *canary_address; /* or NULL */
    uint16_t canary_port;
    int64_t start_deadline;
    const json_t *pools;
    /* In a label of each of our pods. It is made once, and kept in our directory. */
    char installation[INSTALLATION_ID_SIZE];
};

extern struct settings settings;

/* Fills `settings`, and finds the credentials that they name. */
int settings_take(struct slice text, struct credentials *out, struct err *e);
/* The API's path for a collection in our namespace, with `rest` after it, to be freed. */
char *settings_path(const char *collection, const char *rest);
