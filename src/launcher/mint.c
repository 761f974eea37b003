#include "launcher/mint.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/mem.h"
#include "launcher/host_command.h"
#include "wire/launcher.h"
#include "wire/msg.h"

#include <string.h>

/* The daemon counts a lifetime from a little later than we do. */
static const int64_t REVOCATION_DELAY = SECONDS(1);
static const int64_t LEAST_PATIENCE = SECONDS(5), MOST_PATIENCE = SECONDS(30);

/* Ended by NULL, with room for one more. A string with a NUL in it ends the list early. */
static char **strings_of(struct slice m, uint8_t tag)
{
    size_t count = 0;
    struct slice value;
    for (struct slice rest = m; msg_next(&rest, tag, &value);)
        count++;
    char **strings = (char **)mem_zalloc((count + 2) * sizeof *strings);
    for (size_t i = 0; msg_next(&m, tag, &value); i++)
        strings[i] = slice_dup(value);
    return strings;
}

int mint_init(struct mint *mint, struct slice description, struct err *e)
{
    uint64_t lifetime = msg_get_u64(description, LF_LIFETIME, 0);
    mint->lifetime_ms = (int64_t)min_u64(lifetime, DAYS(365));
    mint->argv = strings_of(description, LF_ARG);
    mint->revoke_argv = strings_of(description, LF_REVOKE_ARG);
    mint->environment = strings_of(description, LF_ENV);
    if (!msg_is_valid(description) || !lifetime || !*mint->argv || **mint->argv != '/' ||
        (*mint->revoke_argv && **mint->revoke_argv != '/'))
        return err_set(e, &ERR_INVALID, "a host command needs an absolute path and a lifetime");
    return 0;
}

void mint_name_box(struct mint *mint, const char *id)
{
    char **entry = mint->environment;
    while (*entry && strncmp(*entry, "HUTCH_BOX=", strlen("HUTCH_BOX=")) != 0)
        entry++;
    mem_drop(entry);
    *entry = mem_format("HUTCH_BOX=%s", id);
}

static int run(const struct mint *mint, char **argv, struct slice input, struct buf *output,
               struct err *e)
{
    uint64_t patience = min_u64(max_u64(mint->lifetime_ms, LEAST_PATIENCE), MOST_PATIENCE);
    const struct host_command command = {argv, mint->environment, (int64_t)patience, input};
    return host_command_run(&command, output, e);
}

/* The rest stay in the order in which they expire. */
static void forget(struct mint *mint, size_t index)
{
    struct minted *minted = &mint->outstanding[index];
    explicit_bzero(minted->value.data, minted->value.len);
    buf_free(&minted->value);
    memmove(minted, minted + 1, (--mint->count - index) * sizeof *minted);
}

void mint_disown(struct mint *mint)
{
    while (mint->count)
        forget(mint, 0);
    mint->revoked = 0;
    mint->failure.kind = NULL;
}

static void revoke_oldest(struct mint *mint)
{
    struct err e;
    if (run(mint, mint->revoke_argv, buf_slice(&mint->outstanding[0].value), NULL, &e) == 0) {
        mint->revoked++;
    } else {
        log_line("a secret was not revoked: %s", e.cause);
        mint->failure = e;
    }
    forget(mint, 0);
}

static void remember(struct mint *mint, struct slice value)
{
    for (size_t i = mint->count; i-- > 0;) {
        const struct buf *known = &mint->outstanding[i].value;
        if (known->len == value.len && memcmp(known->data, value.ptr, value.len) == 0)
            forget(mint, i);
    }
    if (mint->count == MINT_MAX_OUTSTANDING)
        revoke_oldest(mint);
    struct minted *minted = &mint->outstanding[mint->count++];
    *minted = (struct minted){.value = {.max = value.len},
                              .expiry = clock_wall_ms() + mint->lifetime_ms + REVOCATION_DELAY};
    buf_append(&minted->value, value.ptr, value.len);
}

int mint_make(struct mint *mint, struct buf *value, struct err *e)
{
    if (run(mint, mint->argv, slice_str(""), value, e) < 0)
        return -1;
    if (value->len == 0) {
        err_set(e, &ERR_INVALID, "%s printed nothing", mint->argv[0]);
        return err_remedy(e, "Have it print the secret, and nothing else, on stdout.");
    }
    if (*mint->revoke_argv)
        remember(mint, buf_slice(value));
    return 0;
}

int64_t mint_next_expiry(const struct mint *mint)
{
    return mint->count ? mint->outstanding[0].expiry : INT64_MAX;
}

void mint_revoke(struct mint *mint, int64_t wall_ms)
{
    while (mint->count && mint_next_expiry(mint) <= wall_ms)
        revoke_oldest(mint);
}

int mint_check_revocations(const struct mint *mint, struct err *e)
{
    if (!mint->failure.kind)
        return 0;
    err_set(e, mint->failure.kind, "a value was not revoked: %s", mint->failure.cause);
    return err_remedy(e, "Revoke it by hand, and check the secret's `revoke` command.");
}
