/* What is accepted is safe in a header, and reads back as itself. */
#include "fuzz.h"

#include "wire/traceparent.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct traceparent read = traceparent_read(slice_of(data, size));
    assert(!read.text[strspn(read.text, "0123456789abcdef-")]);
    assert(strcmp(traceparent_read(slice_str(read.text)).text, read.text) == 0);
    return 0;
}
