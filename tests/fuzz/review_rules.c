/* Any name can be folded, matched and quoted for a patch, and any content judged; what is taken for
 * plain text holds nothing that steers a terminal. */
#include "fuzz.h"

#include "cli/review/content.h"
#include "cli/review/rules.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct slice after = slice_of(data, size), name, before;
    slice_split(&after, '\0', &name);
    slice_split(&after, '\0', &before);
    AUTO_FREE char *path = slice_dup(name);
    AUTO_FREE char *folded = rules_fold(path);
    assert(strlen(folded) <= name.len);
    rules_is_git_dir(folded);
    rules_match_above(folded);
    const struct rule *rule = rules_match(folded);
    if (rule)
        rules_test(rule, before, after);
    if (rule && rule->test == RULE_LINES)
        assert(!rules_test(rule, after, after));

    AUTO_BUF struct buf quoted = {.max = name.len * 4 + 4};
    content_quote_path(&quoted, "a/", path);
    assert(!quoted.overflowed);
    for (size_t i = 0; i < quoted.len; i++)
        assert(quoted.data[i] >= ' ' && quoted.data[i] <= '~');
    if (after.len && content_classify(after, after.len) == CONTENT_TEXT)
        assert(!memchr(after.ptr, '\033', after.len) && !content_has_nul(after));
    return 0;
}
