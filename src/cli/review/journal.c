#include "cli/review/journal.h"

#include "base/fd.h"
#include "base/mem.h"
#include "cli/review/desk.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The phase as one byte, this text, the directory and the steps. */
#define FORMAT "hutch apply 1"
#define MAX_SIZE GIB(1)

static struct temporary name_for(const struct journal *journal, const struct step *step,
                                 const char *suffix)
{
    struct temporary made;
    snprintf(made.name, sizeof made.name, ".hutch-%s-%zu.%s", journal->token,
             (size_t)(step - journal->steps), suffix);
    return made;
}

struct temporary journal_new_name(const struct journal *journal, const struct step *step)
{
    return name_for(journal, step, "new");
}

struct temporary journal_old_name(const struct journal *journal, const struct step *step)
{
    return name_for(journal, step, "old");
}

struct step *journal_add(struct journal *journal, const char *path, size_t len, size_t anchor_len)
{
    if (journal->count == journal->capacity) {
        journal->capacity = journal->capacity * 2 + 16;
        journal->steps = mem_resize(journal->steps, journal->capacity, sizeof *journal->steps);
    }
    struct step *step = &journal->steps[journal->count++];
    *step = (struct step){.path = mem_format("%.*s", (int)len, path), .anchor_len = anchor_len};
    return step;
}

void journal_free(struct journal *journal)
{
    for (size_t i = 0; i < journal->count; i++)
        free(journal->steps[i].path);
    free(journal->steps);
    free(journal->directory);
    *journal = (struct journal){0};
}

int journal_save(int journals_fd, const struct journal *journal)
{
    AUTO_BUF struct buf out = {.max = MAX_SIZE};
    buf_append_uint(&out, 1, journal->phase);
    buf_append(&out, FORMAT, sizeof FORMAT);
    buf_append(&out, journal->directory, strlen(journal->directory) + 1);
    for (const struct step *step = journal->steps; step < journal->steps + journal->count; step++) {
        buf_append(&out, step->path, strlen(step->path) + 1);
        buf_append_uint(&out, 4, step->anchor_len);
        stamp_put(&out, &step->old);
        stamp_put(&out, &step->new);
    }
    errno = EFBIG;
    return out.overflowed ? -1 : desk_write(journals_fd, journal->token, buf_slice(&out));
}

int journal_advance(int journals_fd, struct journal *journal, enum phase phase)
{
    AUTO_FD int fd = openat(journals_fd, journal->token, O_WRONLY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0 || fd_write_all(fd, &(uint8_t){phase}, 1) < 0 || fsync(fd) < 0)
        return -1;
    journal->phase = phase;
    return 0;
}

static bool parse(struct slice in, struct journal *out)
{
    uint64_t phase, anchor_len;
    struct slice text;
    if (!slice_take_uint(&in, 1, &phase) || !slice_split(&in, '\0', &text) ||
        !slice_equals(text, FORMAT) || !slice_split(&in, '\0', &text))
        return false;
    out->phase = (enum phase)phase;
    out->directory = slice_dup(text);
    while (in.len) {
        if (!slice_split(&in, '\0', &text) || !slice_take_uint(&in, 4, &anchor_len) ||
            anchor_len >= text.len)
            return false;
        struct step *step = journal_add(out, (const char *)text.ptr, text.len, anchor_len);
        if (!stamp_get(&in, &step->old) || !stamp_get(&in, &step->new))
            return false;
    }
    return phase == PHASE_STAGING || phase == PHASE_SWAPPING || phase == PHASE_UNDONE ||
           phase == PHASE_DONE;
}

int journal_load(int journals_fd, const char *token, struct journal *out)
{
    AUTO_BUF struct buf in = {.max = MAX_SIZE};
    if (file_read(journals_fd, token, &in) < 0)
        return -1;
    if (slice_to_str(slice_str(token), out->token, sizeof out->token) && parse(buf_slice(&in), out))
        return 0;
    errno = EBADMSG;
    return -1;
}
