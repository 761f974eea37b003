/* box_request.h: a request for a box, checked and with its defaults filled in. */
#pragma once

#include "daemon/core/access/caller.h"
#include "daemon/core/command.h"
#include "daemon/core/door/grants.h"
#include "daemon/tier/machine.h"

/* Tells a repeated request from another one. No secret and no handle goes into it. */
struct request_digest {
    char text[17];
};

struct box_request {
    const struct tier *tier; /* unless it is derived, only a guess until tier_choice_step() */
    const struct backend *backend;
    bool wants_strongest, may_emulate, files_only;
    struct launch_spec spec;
    json_t *manifest;          /* unless it is derived; perhaps NULL */
    json_t *inputs;            /* the uploads among its mounts, or NULL */
    struct input_copy *copy;   /* of those, while it starts */
    json_t *settings;          /* what stays the same for the box's life, in the API's shape */
    json_t *image;             /* the IMAGE beneath, or NULL for `host` */
    json_t *snapshot;          /* the SNAPSHOT that it starts from, or NULL */
    json_t *project;           /* the setting that it inherits, unless it has one of its own */
    struct buf guest_settings; /* for the first HELLO */
    json_t *kept;              /* {env?, main?}, which a restart needs: never stored unsealed */
    int64_t ttl;               /* 0 for none */
    bool keep_out, has_main, fills_project;
    bool is_derived;     /* from a box, whose image it has */
    bool may_take_spare; /* nobody has learnt its id yet */
    bool is_furnished;   /* its files are already as its grants call for */
    struct command main;
    json_t *own_env; /* {NAME: true} for each of its variables */
    struct grants grants;
    struct request_digest digest;
    struct traceparent trace;
};

/* `id` may be NULL. */
struct box_request *box_request_new(const char *id);
/* Before it is read, unless it is derived: it is to run where this manifest says. */
void box_request_place(struct box_request *request, const json_t *manifest);
void box_request_make_id(char id[BOX_ID_SIZE]);
void box_request_set_id(struct box_request *request, const char *id);
void box_request_set_tier(struct box_request *request, const struct tier *tier, bool emulated);
struct request_digest box_request_digest(const json_t *body);
/* Accepts NULL. */
void box_request_free(struct box_request *request);
/* The guest's settings that follow from limits, rights and the image. */
void box_request_put_guest_settings(const struct launch_spec *spec, const json_t *settings,
                                    const json_t *image, struct buf *out);

/* In box_request_read.c. */
int box_request_read(const json_t *body, const char *principal, struct box_request *out,
                     struct err *e);
/* Reads only as far as policy relies on: that every member is known, and the limits. */
int box_request_check_form(const json_t *body, struct box_request *out, struct err *e);

/* In box_request_policy.c. */
/* Makes, governs and reads a request, with a new id. The caller frees it. `manifest` may be NULL.
 */
struct box_request *box_request_parse(const json_t *body, const json_t *manifest,
                                      const struct caller *caller, struct err *e);
/* Fails if the manifest calls for a ttl. */
int box_request_check_endless(const json_t *manifest, struct err *e);

/* In box_origin.c. */
/* `name` is `host`, a snapshot, an image, or NULL for the usual one. */
int box_request_resolve_image(struct box_request *request, const char *name, struct err *e);
/* Fails if the backend has no use for the store. `done` is what would be done to an image. */
int box_request_check_store(const struct backend *backend, const char *done, struct err *e);
void box_request_set_image(struct box_request *request, json_t *image);
/* The snapshot's files stay until the request is freed. */
void box_request_set_origin(struct box_request *request, enum launch_origin origin,
                            json_t *snapshot);
/* Whether it is to run its snapshot's processes. */
bool box_request_resumes(const struct box_request *request);
/* Once its tier is settled: fails unless its snapshot, if it has one, suits it. */
int box_request_fit_origin(struct box_request *request, struct err *e);
