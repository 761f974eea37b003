#include "daemon/api/native/native.h"

#include "daemon/core/timeline/replay.h"
#include "daemon/store/chain.h"

#include <stdlib.h>
#include <string.h>

struct audit {
    struct chain_check check;
    int64_t pinned_seq; /* 0 for none */
    uint8_t pinned_hash[CHAIN_HASH_SIZE];
};

static void release_audit(void *work)
{
    struct audit *audit = work;
    json_decref(audit->check.problems);
    free(audit);
}

static int read_head(const char *text, struct audit *audit, struct err *e)
{
    struct slice hex = slice_str(text), number;
    uint64_t seq;
    if (!slice_split(&hex, ':', &number) || !slice_to_u64(number, &seq) || seq > INT64_MAX ||
        hex.len != 2 * sizeof audit->pinned_hash ||
        strspn((const char *)hex.ptr, "0123456789abcdef") != hex.len) {
        err_set(e, &ERR_INVALID, "a head is a number, a colon and 64 hex digits");
        return err_remedy(e, "Give one that `hutch audit verify` has printed.");
    }
    audit->pinned_seq = (int64_t)seq;
    for (size_t i = 0; i < CHAIN_HASH_SIZE; i++) {
        const char pair[] = {(char)hex.ptr[2 * i], (char)hex.ptr[2 * i + 1], '\0'};
        audit->pinned_hash[i] = (uint8_t)strtoul(pair, NULL, 16);
    }
    return 0;
}

static int verify(struct exchange *x, struct err *e)
{
    if (exchange_begins(x)) {
        exchange_begin_work(x, sizeof(struct audit), release_audit);
        const char *head = exchange_parameter(x, "head");
        if (head && read_head(head, x->work, e) < 0)
            return -1;
    }
    struct audit *audit = x->work;
    struct chain_check *check = &audit->check;
    if (!x->items) {
        if (!chain_check_step(check)) {
            exchange_wake_in(x, 1);
            return HANDLER_WAIT;
        }
        chain_check_head(check, audit->pinned_seq, slice_of(audit->pinned_hash, CHAIN_HASH_SIZE));
        x->items = json_pack("{s:b,s:I,s:o,s:I}", "intact", check->problem_count == 0, "events",
                             (json_int_t)check->events, "problems",
                             check->problems ? json_incref(check->problems) : json_array(),
                             "problem_count", (json_int_t)check->problem_count);
        json_object_update_new(x->items, chain_describe());
    }
    /* Or a power cut could take back a head that someone keeps, which would look like tampering. */
    return exchange_reply_durably(x, 200, e);
}

static int replay(struct exchange *x, struct err *e)
{
    if (exchange_begins(x)) {
        x->release_work = replay_free;
        x->work = replay_begin(x->box, &x->peer->task, e);
        if (!x->work)
            return -1;
        bell_listen(&x->box->changed, &x->listener, &x->peer->task);
        exchange_start_stream(x, MEDIA_LINES);
    }
    while (exchange_has_room(x)) {
        json_t *item;
        int outcome = replay_next(x->work, &item, e);
        if (outcome == 0)
            break;
        bool is_last = outcome < 0 || strcmp(json_text_at(item, "type", ""), "end") == 0;
        exchange_write_line(x, outcome < 0 ? json_from_err(e) : item);
        if (is_last)
            return exchange_end_stream(x);
    }
    return HANDLER_WAIT;
}

const struct route TIMELINE_ROUTES[] = {
    {"GET", "/v1/audit", verify, .parameters = "head"},
    {"POST", "/v1/boxes/{id}/replay", .handle = replay, .for_keys = true},
    {0},
};
