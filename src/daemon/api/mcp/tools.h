/* tools.h: a box as tools. Each is a row, and a chain of stages with an inner call between.
 *
 * The model is trusted no more than the box. So a stage builds its call from named arguments, and
 * never passes on what it was given; and it acts on use->box, which is x->box or one of forks.h. */
#pragma once

#include "daemon/api/call.h"
#include "daemon/api/mcp/answer.h"
#include "daemon/api/mcp/arguments.h"
#include "daemon/api/mcp/rpc.h"

#include <limits.h>

struct use;

/* Returns 0 or -1. Unless it has called use_call(), the answer is complete. */
typedef int stage(struct use *use, struct err *e);

struct tool {
    const char *name, *title, *description;
    const struct argument *arguments;
    enum { READS, ADDS, DESTROYS, RUNS } effect;
    /* Uses that share a line take turns: a box's for its files, a served box's for its copies. */
    enum { NO_LINE, FILE_LINE, COPY_LINE } line;
    stage *begin;
    bool (*suits)(const struct box *box); /* whether it is listed; NULL for always */
};

/* One call of a tool. */
struct use {
    const struct tool *tool;
    struct exchange *x;
    struct box *box;
    json_t *arguments; /* checked */
    struct answer answer;

    /* For a stage to set after use_call(). */
    int (*take)(struct use *use, struct slice piece, struct err *e); /* 1 if it has had enough */
    bool may_fail;
    /* From the last call. */
    json_t *reply;
    bool has_failed;

    /* The tool's. */
    struct buf data;
    json_t *kept;
    int64_t position;
    struct {
        bool is_text, is_within_line;
        int64_t done;
    } lines;

    /* tools.c's. */
    struct call *call;
    stage *next;
    TAILQ_ENTRY(use) link;
    struct listener turn;
    struct err refusal;
};

/* `next` runs when the call is over. The request's id is use->box's. Returns 0. */
int use_call(struct use *use, struct call_request request, stage *next);
/* The same, for a call that writes a file. */
int use_write(struct use *use, const char *path, struct slice content, stage *next);
/* Empty if it is absent. */
struct slice use_text(const struct use *use, const char *name);
const char *use_word(const struct use *use, const char *name);
/* Takes an array of Denials, and says how the user could allow each. */
void use_explain_denials(struct use *use, const json_t *denials);

#define BOX_PATH "/v1/boxes/{id}"
#define PATH_ARGUMENT                                                                              \
    {                                                                                              \
        "path", ARG_WORD, "Absolute, or relative to where commands start.", true,                  \
            .most = PATH_MAX - 1                                                                   \
    }
#define BOX_ARGUMENT                                                                               \
    {                                                                                              \
        "box", ARG_WORD, "The id of a fork. Leave it out for the main box.", .most = 64            \
    }

extern const struct tool TOOL_RUN, TOOL_RUN_CODE, TOOL_READ, TOOL_LIST, TOOL_WRITE, TOOL_EDIT,
    TOOL_SNAPSHOT, TOOL_RESTORE, TOOL_FORK, TOOL_DISCARD, TOOL_COMPUTER;
extern const struct tool *const BROWSER_TOOLS[]; /* ends with NULL */
extern const struct toolset BOX_TOOLS;
