/* The readers of package managers' files end on any input, and a URL never keeps its login. */
#include "fuzz.h"

// NOLINTBEGIN(bugprone-suspicious-include): the targets link only the shared folders
#include "cli/mirrors/apt_sources.c"
#include "cli/mirrors/caller.c"
#include "cli/mirrors/reach.c"
#include "cli/mirrors/site.c"
#include "cli/mirrors/toml.c"
#include "cli/mirrors/words.c"
// NOLINTEND(bugprone-suspicious-include)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct slice text = slice_of(data, size), url;
    AUTO_JSON json_t *strings = json_object();
    AUTO_JSON json_t *stanzas = json_array();
    AUTO_BUF struct buf keys = {.max = size};
    assert(toml_read_strings(text, strings) <= size);
    apt_read_deb822(text, stanzas);
    apt_read_one_line(text, stanzas);
    apt_dearmour(&keys, text);

    static struct site site;
    struct err e;
    slice_split(&text, '\n', &url);
    if (site_parse(url, "the URL", &site, &e) == 0 && site_use_netrc(&site, text, &e) == 0)
        assert(!memchr(site.url, '@', site.path_at) && !strpbrk(site.url, " \n\"#?*"));
    return 0;
}
