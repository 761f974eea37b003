#include "gate/spending/spending.h"

void spending_follow(const json_t *order, int *fd)
{
    (void)order, (void)fd;
}
