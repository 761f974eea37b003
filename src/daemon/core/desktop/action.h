/* action.h: one action on a desktop. It comes in the shape of Anthropic's `computer` tool, with
 * `action`, or of OpenAI's, with `type`. Rules, events and the box see one form for both:
 *
 *   {action, coordinate?, path?, keys?, text?, wheel?, repeat?, duration?, region?, window?, size?,
 *    application?, target?}
 *
 * `action` is Anthropic's word, `keys` is like "ctrl+a Delete", and `wheel` is [right, down]. */
#pragma once

#include "daemon/core/fields.h"

enum {
    ACTION_MAX_COORDINATE = 32767,
    ACTION_MAX_TEXT = 8192,
    ACTION_MAX_KEYS = 256,
    ACTION_MAX_PATH = 256,
    ACTION_MAX_TIMES = 100, /* notches of the wheel, or repeats of a key */
    ACTION_MAX_SECONDS = 100,
};

json_t *desktop_action_read(const json_t *request, struct err *e);
/* Whether it does more than look. */
bool desktop_action_is_input(const json_t *action);
/* A copy for the timeline, without what may be a password: typed text leaves only its length. */
json_t *desktop_action_redact(const json_t *action);

/* Between action.c and action_openai.c. */
json_t *desktop_action_read_openai(const json_t *request, struct err *e);
/* Refuses the first of these members, which have spaces between, that is absent. */
void desktop_action_require(struct fields *f, const char *keys);
/* Sets the action's `text`. */
void desktop_action_read_text(struct fields *f, json_t *action);
