/* requests.h: requests for approval, as the CLI fetches, shows and answers them. */
#pragma once

#include "cli/api.h"

/* Those that wait, or all; of one box unless it is NULL. */
json_t *requests_list(struct conn *conn, const char *box, bool all, struct err *e);
json_t *request_fetch(struct conn *conn, const char *id, struct err *e);
/* Returns the request as it is now. */
json_t *request_answer(struct conn *conn, const char *id, bool approves, bool for_session,
                       struct err *e);

/* Room for the text of any request. */
#define REQUEST_TEXT_MAX MIB(16)
/* Appends all of it, as lines of printable ASCII. The arguments are JSON with everything else
 * escaped, so that nothing in them is invisible or passes for something else. */
void request_put_text(struct buf *out, const json_t *request);
/* Likewise, "box X asks to …", with no line end. */
void request_put_wish(struct buf *out, const json_t *request);
