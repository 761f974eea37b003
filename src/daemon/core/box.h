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
#include "daemon/core/usage_history.h"

#define AUTO_BOX __attribute__((cleanup(box_drop)))

enum { BOX_MAIN_PROCESS = 1 };

/* The deadline of a box that has no ttl: the year 2200, which every timer can still hold. */
#define BOX_NEVER INT64_C(7258118400000)

enum box_phase {
    BOX_ADOPTING,
    BOX_FAILED,    /* persistent, and it cannot be started: only its files are there */
    BOX_REPLACING, /* waiting for the machine that it is to run on from now on */
    BOX_LAUNCHING,
    BOX_GREETING,
    BOX_OPENING_DOOR,
    BOX_FILLING,           /* with its project */
    BOX_AWAITING_SIBLINGS, /* a fork's children come up together */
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

enum box_pause { PAUSE_NONE, PAUSE_REQUEST, PAUSE_IDLE };

/* Who has taken its desktop over. */
enum desktop_holder { HOLDER_NONE, HOLDER_KEY, HOLDER_OWNER };

struct box {
    unsigned references;
    LIST_ENTRY(box) link;
    enum box_phase phase;
    struct bell changed; /* rung for a new phase, and for new usage */

    /* Stored. The strings in the first row borrow from the settings. */
    const char *id, *name, *session, *workflow, *principal;
    const char *family; /* the id of the box that it and its forks descend from */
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
    bool cpus_required, memory_required; /* as in its launch_limits */
    enum box_pause pause;                /* what is wanted; the machine follows */
    bool to_disk;                        /* likewise, during a pause on request */
    /* Until it runs again: {reason, cause, snapshot?, name?, processes?, refurnish?, failure?}. The
     * first two say what became of its commands; the next three, what it is being rolled back to.
     */
    json_t *restart;
    uint32_t runs;     /* the guests that it has had before this one */
    bool main_is_due;  /* after a restart */
    json_t *stopped;   /* while a stop keeps it, frozen or halted: see stops/hold.h */
    json_t *untrusted; /* [TEXT]: the kinds of untrusted content it has had; NULL if not known */
    enum desktop_holder desktop_holder;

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
    bool culled; /* the host was asked to kill all its processes, and may be late in that */
    unsigned waits_for_out;
    int64_t last_oom_at; /* on the steady clock */
    struct usage_history history;
    struct tab *tab; /* its budgets' */
    struct chore *pausing;
    struct err pause_failure;
    int64_t pause_retry_at; /* on the steady clock */
    unsigned snapshots_under_way;
    int64_t active_at; /* on the steady clock */
    struct machine *successor;
    struct chore *rollback; /* for whoever waits for it */
    unsigned quick_deaths;  /* in a row */
    int64_t running_since;  /* on the steady clock */
};

/* 1 with the box that was made with this key (which may be NULL); 0 if there is none; -1 if it was
 * made for another request. */
int box_find_repeat(const json_t *body, const char *key, struct box **out, struct err *e);
/* Starts a box, for a key that no box has. Takes the request. */
struct box *box_create(struct box_request *request, const char *key, struct err *e);
/* 0 while it starts; 1 once it has come up, whatever happened later; -1 if it never did. */
int box_start_outcome(const struct box *box, struct err *e);
/* NULL if there is none. */
struct box *box_find_by_id(const char *id);
/* As the owner would find it. */
struct box *box_find(const char *id_or_name, struct err *e);
/* The box that a stored record describes. */
struct box *box_from_record(const json_t *record);
struct box *box_reference(struct box *box);
void box_drop(struct box **box);

json_t *box_describe(const struct box *box);
const struct backend *box_backend(const struct box *box);
/* Fails while a box that may well be alive has not been adopted. */
int box_check_within_reach(const struct box *box, struct err *e);
bool box_has_setting(const struct box *box, const char *flag);
uint64_t box_limit(const struct box *box, const char *name);
/* Fails, with the reason, unless it can take a command or a file call. */
int box_check_running(const struct box *box, struct err *e);
/* The same for what needs no guest, and so works while it is paused, restarting or failed. */
int box_check_alive(const struct box *box, struct err *e);
/* Fails if a stop keeps it. */
int box_check_not_stopped(const struct box *box, struct err *e);
/* Whether it will soon run again, so that a call had better wait. */
bool box_is_restarting(const struct box *box);

/* Asks for a pause, or for its end. For a box that has failed, that is one more try. */
int box_set_rest(struct box *box, enum rest rest, struct err *e);
/* 0 until the box's bell is rung; then 1 once it is as was asked, or -1. */
int box_pause_outcome(const struct box *box, bool paused, struct err *e);
/* Wakes it, if it is idle. Any stream to its guest does that too. */
void box_note_activity(struct box *box);
/* stream_open(), for a box that may be paused: it runs for as long as the stream is open. */
struct stream *box_open_thawed(struct box *box, enum guest_op op, struct slice fields,
                               struct task *owner, struct err *e);

/* Replaces its files and processes with a SNAPSHOT's. *report gets the outcome, with a ring of the
 * box's bell; whoever stops waiting first clears box->rollback. */
int box_roll_back(struct box *box, const json_t *snapshot, bool files_only, struct chore *report,
                  struct err *e);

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
/* The same, but silent while a box that is no fork starts: for listeners that look at every box. */
extern struct bell live_families_changed;
struct box *box_find_live(const char *id);
void box_save(const struct box *box);
/* Unless it has that warning already. The caller saves it. */
void box_warn(struct box *box, const char *text);
void box_enter_phase(struct box *box, enum box_phase phase, int64_t patience);
/* How long to wait for its guest, where a container would get `usual`. */
int64_t box_patience(const struct box *box, int64_t usual);
/* For one whose guest has gone. */
const char *box_cause_of_death(const struct box *box);
/* The `source` of what is known from this figure of its usage. */
const char *box_usage_source(const struct box *box, const char *figure);
bool box_lost_patience(const struct box *box);
bool box_just_had_oom(const struct box *box);
bool box_guest_can_answer(const struct box *box);
int box_check_name_is_free(const char *principal, const char *name, struct err *e);

/* box_life.c */
void box_bring_to_life(struct box *box, enum box_phase phase, int64_t patience);
void box_adopt(const json_t *record);
void box_pass_on_deadline(struct box *box);
void box_begin_running(struct box *box);

/* box_start.c. Each step here and below returns whether to call again at once. */
/* Takes the request, and the machine of spares.h if there is one. */
void box_launch(struct box *box, struct box_request *request, struct machine *spare);
bool box_start_step(struct box *box);
/* For one that awaits its siblings. The caller commits. */
void box_declare_created(struct box *box);
void box_fail_start(struct box *box, const struct err *why);

/* box_restart.c */
/* Its guest is gone. That ends it, unless it is persistent. */
void box_die(struct box *box, const char *reason, const char *detail);
/* Carries on with box->restart, for a box that has no guest to lose. */
void box_resume_restart(struct box *box);
/* Ends its processes and keeps its files, until box_resume_restart(). Not while it has a successor,
 * nor during a snapshot. */
void box_halt(struct box *box, const struct err *why);
bool box_replace_step(struct box *box);
void box_fail_restart(struct box *box, const struct err *why);
/* Once it runs again, or has ended. */
void box_conclude_restart(struct box *box);
void box_start_due_main(struct box *box);

/* box_pause.c */
/* Whether its guest is silent through no fault of its own. */
bool box_is_frozen(const struct box *box);
/* Returns when it must be called again, on the steady clock, or 0. */
int64_t box_pause_step(struct box *box);
/* For one whose time is up. Returns whether it is paused instead of ending. */
bool box_pause_at_expiry(struct box *box);
/* Before the machine is released. */
void box_drop_pausing(struct box *box);

/* box_end.c */
bool box_end_step(struct box *box);

/* box_again.c: what makes another box like this one, or this one again. */
/* Seals the request's `kept` until the box ends. */
int box_keep_request(const struct box *box, const struct box_request *request, struct err *e);
void box_shred_request(const struct box *box);
/* A BoxRequest with its settings, its environment and its main command, but no grants. */
json_t *box_recall_request(const struct box *box, struct err *e);
/* The same, without what is sealed. */
json_t *box_recall_settings(const struct box *box);
/* Reads such a body, for a new id if `id` is NULL. The image, mounts and project are the box's. */
struct box_request *box_request_like(const struct box *box, const char *id, const json_t *body,
                                     struct err *e);
