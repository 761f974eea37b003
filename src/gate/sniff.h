/* sniff.h: what a connection runs until its first bytes have chosen a protocol. */
#pragma once

#include "gate/conn.h"

extern const struct protocol PROTOCOL_SNIFF;
