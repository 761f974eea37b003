/* builder.h: one build on its way. Private to this folder. */
#pragma once

#include "cli/build/dockerfile.h"
#include "cli/build/dockerignore.h"
#include "cli/build/step_box.h"
#include "cli/build/step_key.h"

struct stage {
    size_t first, end; /* its instructions, of which the first is FROM */
    bool has_own_cmd;
    json_t *image;       /* the API's Image, with its files so far; NULL for plain `host` */
    json_t *config;      /* OCI's, but for Env */
    json_t *env, *args;  /* strings by name */
    json_t *directories; /* [PATH, USER] of each WORKDIR that the next step's box must make */
};

/* Start one zeroed, with context_fd set. */
struct builder {
    const struct args *args;
    struct conn *conn;
    bool quiet;
    struct dockerfile file;
    struct dockerignore ignore;
    int context_fd;  /* -1 if there is none */
    json_t *given;   /* --build-arg */
    json_t *globals; /* the ARGs before FROM */
    struct step_boxes boxes;
    size_t stage_count;
    struct stage stages[DOCKERFILE_MAX_STAGES];
};

#define AUTO_BUILDER __attribute__((cleanup(builder_free)))

/* stages.c. Builds --target or the last stage, and returns its Image. */
json_t *builder_run(struct builder *b, struct err *e);
void builder_free(struct builder *b);

/* settings.c: what changes no file. */
char *stage_expand(const struct builder *b, const struct stage *s, const char *text, bool is_json,
                   struct err *e);
/* Takes ENV, ARG, WORKDIR, USER, CMD or ENTRYPOINT. */
int stage_set(const struct builder *b, struct stage *s, const struct instruction *in,
              struct err *e);
/* Begins with an image's configuration, or with none. */
void stage_inherit(struct stage *s, const json_t *image);
/* The whole configuration as it is now. */
json_t *stage_config(const struct stage *s);
/* The variables that RUN needs beyond those of the stage's image. */
json_t *stage_new_variables(const struct stage *s);

/* steps.c. Each moves the stage's image on, from the cache if it can. */
void step_announce(const struct builder *b, const struct instruction *in, const char *remark);
int step_run(struct builder *b, struct stage *s, const struct instruction *in, struct err *e);
/* `from` is the stage or image of --from, or NULL. */
int step_copy(struct builder *b, struct stage *s, const struct instruction *in,
              const struct stage *from, struct err *e);
/* Puts in the image whatever has been set since the last step. */
int step_settle(struct builder *b, struct stage *s, struct err *e);
/* The Image with no files. */
json_t *step_scratch(struct builder *b, struct err *e);
