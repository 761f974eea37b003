/* journal.h: what a replay needs and events leave out, since it may hold secrets. It is sealed, and
 * goes with the box's record. A journal that cannot be written stops nothing.
 *
 * A step is {kind, at, running}: when it was, and the processes that were running then. By kind:
 *   start    {env?, snapshot?, files_only?}; only if the box had any of that
 *   command  {process, request}
 *   input    {process, fields, content}: those of a GUEST_INPUT and its data, in base64
 *   signal   {process, signal, tree}
 *   file     {op, fields, content}
 *   full     the last
 * One that was too large has {lost: words for it} in place of all that. */
#pragma once

#include "daemon/core/process.h"

enum { JOURNAL_MAX_STEPS = 4000, JOURNAL_MAX_CONTENT = 256 * 1024 };

bool journal_is_kept(const struct box *box);
void journal_begin(const struct box *box, const struct box_request *request);
/* Before the process is among those that run. */
void journal_command(const struct process *p, const json_t *request);
void journal_signal(const struct process *p, int number, bool tree);
/* Has a copy kept of what is sent on the stream, for the two calls below. */
void journal_tap(const struct box *box, struct stream *s);
void journal_input(const struct process *p, struct slice fields, const struct stream *s);
void journal_file(const struct box *box, enum guest_op op, struct slice fields,
                  const struct stream *s);

/* The names of its steps in the vault, in order. */
json_t *journal_list(const struct box *box);
