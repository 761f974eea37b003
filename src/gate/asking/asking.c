#include "gate/asking/asking.h"

void asking_follow(const json_t *order, int *fd)
{
    (void)order, (void)fd;
}
