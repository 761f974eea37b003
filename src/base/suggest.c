#include "base/suggest.h"

#include "base/mem.h"

#include <stdbool.h>
#include <string.h>

enum { LONGEST_WORD = 32 };

/* Insertions, deletions, replacements and swaps of neighbours. */
static size_t edit_distance(const char *a, size_t a_len, const char *b, size_t b_len)
{
    size_t cost[LONGEST_WORD + 1][LONGEST_WORD + 1];
    for (size_t i = 0; i <= a_len; i++) {
        for (size_t j = 0; j <= b_len; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            cost[i][j] = min_u64(min_u64(cost[i - 1][j], cost[i][j - 1]) + 1,
                                 cost[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                cost[i][j] = min_u64(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[a_len][b_len];
}

void suggest_consider(struct suggestion *s, const char *candidate)
{
    size_t typed_len = strlen(s->typed), len = strlen(candidate);
    if (typed_len > LONGEST_WORD || len > LONGEST_WORD)
        return;
    bool shares_start =
        typed_len >= 3 && strncmp(s->typed, candidate, min_u64(typed_len, len)) == 0;
    size_t distance = edit_distance(s->typed, typed_len, candidate, len);
    bool close = shares_start || distance <= (typed_len < 4 ? 1U : 2U);
    if (close && (!s->best || distance < s->distance)) {
        s->best = candidate;
        s->distance = distance;
    }
}
