/* line.h: our end of the line to a box's pod, which answers the daemon as a keeper would.
 *
 * The line is TLS 1.3 between two pinned keys. The pod's spec has our public key. The pod makes a
 * key of its own in its first init container, and the kubelet puts the public half in its status.
 * A connection that breaks is dialled again, for as long as the line is open, and loses nothing.
 *
 * Every call that takes a link_fd takes it for good, and answers on it, with an error if need be.
 */
#pragma once

#include "loop/loop.h"
#include "wire/launcher.h"
#include "json/json.h"

/* The names of the pod's containers, in the order in which they run. The first has our image. */
#define LINE_DELIVER_CONTAINER "hutch"
#define LINE_PREPARE_CONTAINER "prepare"
#define LINE_BOX_CONTAINER "box"

/* Before all else. Keeps our key, and the snapshots, in that directory. */
int lines_init(int state_fd, struct err *e);

/* A Pod for a POD of wire/cluster.h, with its labels but no name. It names no box, and so it can
 * wait in a pool. Until it has a box, it ends itself when the line has been down for a minute. */
json_t *line_pod_json(const json_t *pod, struct err *e);

enum line_state {
    LINE_DIALLING, /* for the first time, or again: see line_trouble() */
    LINE_UP,
    /* For good: the box's time is over, it could not start, its guest has died, or the pod has
     * broken the protocol. The daemon has been told, and its link is closed. */
    LINE_ENDED,
};

struct line;

/* Whether a Pod, as the API has it, has an address and a key yet. That is before it is Running. */
bool line_can_open(const json_t *pod);
/* Wakes the owner when the state changes, a probe has its outcome, or a box has started. */
struct line *line_open(const json_t *pod, struct task *owner, struct err *e);
enum line_state line_state(const struct line *line);
/* Why it is not up. */
const struct err *line_trouble(const struct line *line);
/* How many milliseconds it has not been up for; 0 if it is. */
int64_t line_down_for(const struct line *line);
/* Our own address on the last connection, or "" before the first. */
const char *line_own_address(const struct line *line);
/* Closes the daemon's link and frees the line. Its pod is told to end if it can be reached, but
 * must still be deleted. Accepts NULL. */
void line_close(struct line *line);

enum { LINE_MAX_PROBES = 8 };

enum line_reach {
    REACH_PENDING,
    REACH_CONNECTED,
    REACH_REFUSED,     /* by a closed port, or by a firewall that rejects */
    REACH_UNREACHABLE, /* there is no route, or the pod's kernel forbids it */
    REACH_TIMED_OUT,
    REACH_FAILED, /* the pod could not try, which proves nothing */
};

/* Has the pod try a TCP connection to an IP address. The caller chooses a slot below
 * LINE_MAX_PROBES, which forgets its last probe. Only for a pod that has no box yet. */
void line_probe(struct line *line, unsigned slot, const char *address, uint16_t port,
                int64_t patience_ms);
enum line_reach line_probe_outcome(const struct line *line, unsigned slot);

/* What READY says beside the pod's own word. */
struct line_facts {
    const json_t *enforced; /* copied */
    bool needs_gvisor;      /* for a start, which fails on another kernel */
};

/* Gives the pod its box, which it accepts only once, and the files of spec->snapshot if the origin
 * is not ORIGIN_EMPTY. Sends READY, and from then on serves the link. */
void line_start(struct line *line, const struct launch_spec *spec, struct line_facts facts,
                int link_fd);
/* The same for a pod that has that box already, whether or not this line gave it. It waits for the
 * line to be up. An earlier link is closed. */
void line_adopt(struct line *line, const char *box, struct line_facts facts, int link_fd);
/* Whether READY has been sent. */
bool line_has_box(const struct line *line);
/* Ends the line: the daemon gets this as the answer to START or ADOPT, or as KEEPER_LOST. */
void line_lose(struct line *line, const struct err *why);

/* These take the daemon's request. */
void line_pause(struct line *line, struct slice request, int link_fd);
void line_snapshot(struct line *line, struct slice request, int link_fd);
void snapshots_forget(struct slice request, int link_fd);
void snapshots_list(int link_fd);
