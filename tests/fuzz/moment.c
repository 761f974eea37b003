/* A time that is accepted reads back from its own spelling. */
#include "fuzz.h"

#include "base/clock.h"
#include "base/mem.h"
#include "wire/moment.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = slice_dup(slice_of(data, size));
    int64_t ms, again;
    struct err e;
    if (!text || moment_parse("it", text, DAYS(20000), &ms, &e) < 0 || ms < 0 || ms > DAYS(80000))
        return 0;
    int result = moment_parse("it", clock_format(ms).text, 0, &again, &e);
    assert(result == 0 && again == ms);
    return 0;
}
