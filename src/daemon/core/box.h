/* box.h: boxes, from the request to the record of how they ended.
 *
 * A box that has not ended is one object, which its own task moves through the phases below; an
 * ended one is loaded from the store for whoever asks. Both are counted references. Each change is
 * stored before it is acted on, so that a later daemon can carry on from any point. */
#pragma once

#include "daemon/core/box_request.h"
#include "daemon/core/channel.h"
#include "daemon/core/door/door.h"
#include "daemon/core/reason.h"

#define AUTO_BOX __attribute__((cleanup(box_drop)))

enum { BOX_MAIN_PROCESS = 1 };

enum box_phase {
    BOX_ADOPTING,
    BOX_LAUNCHING,
    BOX_GREETING,
    BOX_OPENING_DOOR,
    BOX_STARTING_MAIN,
    BOX_RUNNING,
    BOX_STOPPING,      /* killing its commands */
    BOX_SAVING_OUTPUT, /* of the main process */
    BOX_CLEARING,      /* waiting for a failed guest to be gone */
    BOX_REVIVING,      /* starting a new one on its files, to fetch /out */
    BOX_SAVING_OUT,
    BOX_RETIRING, /* revoking what host commands have minted for it */
    BOX_DESTROYING,
    BOX_ENDED,
};

enum box_out { OUT_NONE, OUT_PENDING, OUT_READY, OUT_COLLECTED, OUT_LOST };

struct box {
    unsigned references;
    LIST_ENTRY(box) link;
    enum box_phase phase;
    struct bell changed; /* rung for a new phase, and for new usage */

    /* Stored. The strings in the first row borrow from the settings. */
    const char *id, *name, *session, *workflow, *principal;
    json_t *settings, *enforced, *warnings;
    json_t *image; /* the IMAGE beneath, or NULL for `host` */
    char *request_key, *request_digest;
    int64_t created_at, expires_at, ended_at;
    char *reason, *detail; /* set when it starts to end */
    enum box_out out;
    bool created;   /* it has come up */
    bool forgotten; /* it is to leave no record */
    struct usage usage;
    uint64_t oom_kills_explained; /* those that some command's result has reported */
    struct door door;

    /* Only while it has not ended. */
    struct task task;
    struct machine *machine;
    struct channel *channel;
    struct box_request *request; /* until it runs */
    struct change *first_grants; /* likewise */
    struct err failure;          /* why it did not come up */
    bool left_behind;            /* some of it could not be removed; `detail` says why */
    int64_t patience_ends;       /* on the steady clock, for the current wait; 0 if endless */
    const void *holder;          /* of an ephemeral box */
    int64_t hold_ends;
    LIST_HEAD(, process) processes; /* those still running, newest first */
    struct process *main;
    uint32_t last_process;
    struct stream *errand; /* the call that the current phase waits for */
    struct keepsake *keepsake;
    uint32_t
        unanswered_stream; /* of a command that was given up on: while open, the guest is silent */
    bool revived;
    unsigned waits_for_out;
    int64_t last_oom_at; /* on the steady clock */
};

/* 1 with the box that was made with this key (which may be NULL); 0 if there is none; -1 if it was
 * made for another request. */
int box_find_repeat(const json_t *body, const char *key, struct box **out, struct err *e);
/* Starts a box, for a key that no box has. Takes the request. */
struct box *box_create(struct box_request *request, const char *key, struct err *e);
/* 0 while it starts; 1 once it has come up, whatever happened later; -1 if it never did. */
int box_start_outcome(const struct box *box, struct err *e);
struct box *box_find(const char *id_or_name, struct err *e);
/* The box that a stored record describes. */
struct box *box_from_record(const json_t *record);
struct box *box_reference(struct box *box);
void box_drop(struct box **box);

json_t *box_describe(const struct box *box);
bool box_has_setting(const struct box *box, const char *flag);
uint64_t box_limit(const struct box *box, const char *name);
/* Fails, with the reason, unless it can take a command or a file call. */
int box_check_running(const struct box *box, struct err *e);

int box_renew(struct box *box, int64_t ttl, const json_t *manifest, struct err *e);
/* The first reason given stands. `detail` may be NULL. */
void box_end(struct box *box, const char *reason, const char *detail);
/* Ends it, and leaves no record but its events. */
void box_forget(struct box *box);
/* An ephemeral box ends when its holder lets go. */
void box_hold(struct box *box, const void *holder);
void boxes_let_go(const void *holder);

/* Between the files of core/. */
LIST_HEAD(box_list, box);
extern struct box_list live_boxes;
extern struct bell live_boxes_changed;
struct box *box_find_live(const char *id);
void box_save(const struct box *box);
/* Unless it has that warning already. The caller saves it. */
void box_warn(struct box *box, const char *text);
void box_enter_phase(struct box *box, enum box_phase phase, int64_t patience);
bool box_lost_patience(const struct box *box);
bool box_just_had_oom(const struct box *box);
/* Takes the request. */
void box_launch(struct box *box, struct box_request *request);
void box_adopt(const json_t *record);
/* Moves an ending box on; returns whether to call again at once. */
bool box_end_step(struct box *box);
