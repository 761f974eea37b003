/* browser.h: a box's Chromium, which the resident of src/residents/browser.py drives. */
#pragma once

#include "daemon/core/resident/resident.h"

/* Of DevTools, on the box's loopback. It is one of those that Chromium lets no page connect to. */
enum { BROWSER_PORT = 6566 };

/* request.c. An ORDER is a BrowserAction that has been checked, without its nulls, and with
 * `timeout_ms` and `duration_ms` in place of its durations. */
json_t *browser_read_order(const json_t *request, struct err *e);
/* For the rules and for an approver: the request, with stars for what is typed. */
json_t *browser_order_as_arguments(const json_t *request);
/* For the timeline: less than that, since a URL too may hold a secret. */
json_t *browser_order_as_event(const json_t *order);
/* Without a login, a query or a fragment. */
json_t *browser_plain_url(const char *url);

/* answer.c: from what the resident said, which is hostile, to the API's shapes. */
/* A BrowserResult without `denied` and `duration_ms`. `answer` may be NULL. */
json_t *browser_read_result(const json_t *order, const json_t *answer);
json_t *browser_read_tabs(const json_t *answer);
/* Its media type, or NULL unless it has an image of the format that was asked for. */
const char *browser_read_image(const json_t *order, const json_t *answer, struct buf *out);

/* action.c */
struct browser_action;

bool browser_runs(const struct box *box);
/* Records it, and starts the browser if need be. */
struct browser_action *browser_act(struct box *box, json_t *order, struct task *owner,
                                   struct err *e);
/* 0 until its owner is woken; then 1 with a new BrowserResult, or -1. */
int browser_action_outcome(struct browser_action *action, json_t **result, struct err *e);
/* Takes a struct browser_action, or NULL. One that is under way is given up. */
void browser_action_release(void *action);
/* A `screenshot` or `tabs` that starts nothing, waits for no action and is not recorded. */
struct question *browser_look(struct box *box, const json_t *order, struct task *owner,
                              struct err *e);
/* Fails if this is the port of a browser that runs, which would be a way round its rules. */
int browser_check_port(const struct box *box, uint16_t port, struct err *e);
