/* A command's output as it comes, over a WebSocket. */
#include "daemon/api/daytona/daytona.h"

#include "base/mem.h"
#include "base/text.h"
#include "daemon/api/daytona/transcript.h"
#include "wire/websocket.h"

#include <openssl/evp.h>
#include <stdlib.h>
#include <string.h>

/* The Python SDK refuses a message of more than 64 KiB. */
enum { MOST_IN_A_MESSAGE = 32 * 1024 };

/* What follows one of these belongs to that stream. */
static const char *const MARKS[] = {[TRANSCRIPT_STDOUT] = "\1\1\1", [TRANSCRIPT_STDERR] = "\2\2\2"};

struct follower {
    struct call *output;
    struct buf accept; /* the answer to the client's key */
};

static void follower_free(void *work)
{
    struct follower *f = work;
    call_drop(&f->output);
    buf_free(&f->accept);
    free(f);
}

static int begin(struct exchange *x, struct err *e)
{
    struct websocket_challenge challenge;
    uint8_t digest[EVP_MAX_MD_SIZE];
    unsigned len;
    if (websocket_read_opening(x->head, &challenge, e) < 0)
        return -1;
    if (!EVP_Digest(challenge.text, strlen(challenge.text), digest, &len, EVP_sha1(), NULL))
        return err_set(e, &ERR_INTERNAL, "OpenSSL has no SHA-1, which a WebSocket needs");
    struct follower *f = exchange_begin_work(x, sizeof *f, follower_free);
    *f = (struct follower){transcript_open(x, true), .accept.max = 2 * sizeof digest};
    text_base64_encode(&f->accept, slice_of(digest, len));
    return 0;
}

static void upgrade(struct exchange *x, struct follower *f)
{
    exchange_take_over(x);
    buf_printf(&x->peer->out,
               "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
               "Sec-WebSocket-Accept: %s\r\n\r\n",
               buf_str(&f->accept));
}

static int close_with(struct exchange *x, enum websocket_status status, const char *reason)
{
    websocket_put_close(&x->peer->out, status, reason);
    return HANDLER_DONE;
}

static int answer_client(struct exchange *x)
{
    struct buf *in = &x->peer->in;
    AUTO_BUF struct buf payload = {.max = WEBSOCKET_MAX_CONTROL};
    while (exchange_has_room(x)) {
        struct slice rest = buf_slice(in);
        struct websocket_frame frame;
        struct err e;
        int taken = websocket_take(&rest, &frame, &payload, &e);
        if (taken < 0)
            return close_with(x, WEBSOCKET_PROTOCOL_ERROR, e.cause);
        if (taken == 0)
            return x->peer->input_ended ? HANDLER_DONE : HANDLER_WAIT;
        buf_consume(in, in->len - rest.len);
        if (frame.opcode == WEBSOCKET_CLOSE)
            return close_with(x, WEBSOCKET_NORMAL, "");
        if (frame.opcode == WEBSOCKET_PING)
            websocket_put(&x->peer->out, WEBSOCKET_PONG, buf_slice(&payload));
        else if (frame.opcode != WEBSOCKET_PONG)
            return close_with(x, WEBSOCKET_UNWANTED_DATA, "logs go one way");
    }
    return HANDLER_WAIT;
}

/* The SDKs hold back what may be the start of a mark, so a second one lets the last bytes out. */
static void send_piece(struct exchange *x, const struct transcript_piece *piece)
{
    const char *mark = MARKS[piece->part];
    for (struct slice rest = buf_slice(&piece->bytes), some; rest.len;) {
        slice_take(&rest, min_u64(rest.len, MOST_IN_A_MESSAGE), &some);
        AUTO_BUF struct buf message = {.max = some.len + 2 * strlen(mark)};
        buf_append(&message, mark, strlen(mark));
        buf_append(&message, some.ptr, some.len);
        buf_append(&message, mark, strlen(mark));
        websocket_put(&x->peer->out, WEBSOCKET_BINARY, buf_slice(&message));
    }
}

int daytona_follow(struct exchange *x, struct err *e)
{
    if (!x->work)
        begin(x, e);
    struct follower *f = x->work;
    if (!f)
        return -1;
    if (!x->responding) {
        /* Until the output is known to be there, a failure can still be a status. */
        int outcome = call_step(f->output, e);
        if (!call_is_streaming(f->output))
            return outcome;
        upgrade(x, f);
    }
    if (answer_client(x) == HANDLER_DONE)
        return HANDLER_DONE;
    while (exchange_has_room(x)) {
        struct transcript_piece piece;
        enum output_status status = transcript_next(f->output, &piece, e);
        if (status == OUTPUT_WAIT)
            break;
        if (status == OUTPUT_FAILED || (status == OUTPUT_ENDED && box_check_alive(x->box, e) < 0))
            return close_with(x, WEBSOCKET_SERVER_ERROR, e->cause);
        if (status == OUTPUT_ENDED)
            return close_with(x, WEBSOCKET_NORMAL, "");
        send_piece(x, &piece);
        buf_free(&piece.bytes);
    }
    return HANDLER_WAIT;
}
