/* A database client's opening messages name only what was sent, and a server gets a proof only for
 * a challenge that has our nonce. */
#include "fuzz.h"

#include "gate/postgres/messages.h"
#include "gate/postgres/scram.h"

static void read_messages(struct slice input, bool typed)
{
    struct pg_message message;
    int missing = pg_missing(input, typed, &message);
    assert(missing <= PG_MAX_MESSAGE);
    if (missing != 0)
        return;
    assert(message.body.ptr + message.body.len <= input.ptr + input.len);
    struct pg_startup startup;
    if (!typed && pg_read_startup(message.body, &startup))
        assert(memmem(input.ptr, input.len, startup.user, strlen(startup.user)) &&
               memmem(input.ptr, input.len, startup.database, strlen(startup.database)));
}

static void log_in(struct slice input)
{
    struct slice challenge;
    slice_split(&input, '\n', &challenge);
    /* Many rounds would only be slow. */
    const uint8_t *rounds = memmem(challenge.ptr, challenge.len, ",i=", 3);
    if (rounds && challenge.ptr + challenge.len - rounds > 5)
        return;
    struct scram s = {0};
    AUTO_BUF struct buf said = {.max = KIB(64)};
    scram_begin(&s, "", "nonce", &said);
    bool has_proved = scram_prove(&s, slice_str("password"), challenge, &said);
    assert(!has_proved || memmem(challenge.ptr, challenge.len, "r=nonce", 7));
    bool is_verified = scram_verify(&s, input);
    assert(has_proved || !is_verified);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    read_messages(slice_of(data, size), false);
    read_messages(slice_of(data, size), true);
    log_in(slice_of(data, size));
    return 0;
}
