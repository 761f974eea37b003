/* desktop.h: a box's display, which a resident of src/residents/desktop.py starts and works.
 *
 * Each call gives a question for the caller to release, and desktop_answer() reads it. */
#pragma once

#include "daemon/core/access/caller.h"
#include "daemon/core/desktop/action.h"
#include "daemon/core/resident/resident.h"

/* The live views' ports in the box. A preview's token opens one port, so neither opens the other.
 */
enum { DESKTOP_WATCH_PORT = 6091, DESKTOP_CONTROL_PORT = 6092 };

bool desktop_runs(const struct box *box);
/* Fails if it is input, and a person has taken over. */
int desktop_check_action(const struct box *box, const json_t *action, struct err *e);
/* Records the action, and starts the desktop if need be. */
struct question *desktop_act(struct box *box, const json_t *action, bool with_screenshot,
                             struct task *owner, struct err *e);
/* Does neither. `format` is "png" or "jpeg". */
struct question *desktop_look(struct box *box, const char *format, struct task *owner,
                              struct err *e);
struct question *desktop_open_view(struct box *box, bool with_control, struct task *owner,
                                   struct err *e);
/* Closes the view that has control. */
struct question *desktop_close_control(struct box *box, struct task *owner, struct err *e);

/* Fails for a key while the owner has taken over. */
int desktop_check_control(const struct box *box, const struct caller *caller, struct err *e);
void desktop_take_over(struct box *box, const struct caller *caller);
void desktop_hand_back(struct box *box, const struct caller *caller);

/* answer.c. What the box says is hostile, so only what these have checked is passed on. */
/* A step: 1 once the question has an answer that is no error. */
int desktop_answer(const struct question *q, struct err *e);
/* The API's DesktopResult. */
json_t *desktop_read_result(const json_t *action, const json_t *answer, struct err *e);
int desktop_read_image(const json_t *answer, const char *format, struct buf *out, struct err *e);
/* Letters and digits, lent by the answer. */
const char *desktop_read_password(const json_t *answer, struct err *e);
