/* OpenSSL and libevent can look names up and load modules. We ask for neither, and in a static
 * program both would run the image's libraries beside our key. The linker puts this in their place.
 */
#include <stdlib.h>

void no_lookups(void);

void no_lookups(void)
{
    abort();
}
