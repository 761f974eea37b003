#include "daemon/api/json_body.h"

#include "base/mem.h"

#include <string.h>

enum { MAX_MIB = 1, MAX_LARGE_MIB = 4 };
enum { MOST_VALUES_OF_A_BOX = 100000 }; /* each takes far more memory than its text */

static int refuse_large(const struct buf *text, struct err *e)
{
    return err_set(e, &ERR_TOO_LARGE, "a JSON body can be at most %zu MiB here", text->max >> 20);
}

int json_body_begin(const struct exchange *x, struct buf *text, struct err *e)
{
    text->max = MIB(x->route->large_body ? MAX_LARGE_MIB : MAX_MIB);
    if (x->route->body != BODY_STREAM && x->body.framing == HTTP_BODY_LENGTH &&
        x->body.remaining > text->max)
        return refuse_large(text, e);
    return 0;
}

/* The parser quotes the text at fault, which may be a secret. A repeated key is only a name. */
static void drop_quotation(struct err *e)
{
    char *quotation = strstr(e->cause, " near '");
    if (quotation && !strstr(e->cause, ": duplicate object key"))
        *quotation = '\0';
}

static int parse(struct exchange *x, struct slice text, struct err *e)
{
    if (text.len == 0)
        return 0;
    if (x->peer->box && json_count_values(text) > MOST_VALUES_OF_A_BOX)
        return err_set(e, &ERR_TOO_LARGE, "a box's JSON body can have at most %d values",
                       MOST_VALUES_OF_A_BOX);
    x->json = json_parse(text, e);
    if (!x->json)
        drop_quotation(e);
    if (x->json && x->route->body == BODY_NONE &&
        !(json_is_object(x->json) && !json_object_size(x->json)))
        return err_set(e, &ERR_INVALID, "this route takes no body");
    return x->json ? 0 : -1;
}

int json_body_read(struct exchange *x, struct buf *text, struct err *e)
{
    struct slice content;
    int status;
    while ((status = exchange_read_body(x, &content, e)) > 0) {
        if (!buf_append(text, content.ptr, content.len)) {
            x->keep_alive = false;
            return refuse_large(text, e);
        }
    }
    if (status < 0 || !x->body.done)
        return status;
    return parse(x, buf_slice(text), e) < 0 ? -1 : 1;
}
