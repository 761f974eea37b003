#include "daemon/core/broker/broker.h"

void broker_start(void)
{
}

void broker_hear_gate(const json_t *message)
{
    (void)message;
}
