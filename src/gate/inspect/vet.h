/* vet.h: what a request must be before its rule and its credentials are looked at. */
#pragma once

#include "gate/inspect/credentials.h"

struct objection {
    enum denial_reason reason;
    struct complaint why;
};

/* It has a path, and every name that it gives for its destination is the connection's. */
bool vet_destination(const struct conn *conn, const struct message *request, struct objection *out);
/* It does nothing but what its method and path say. */
bool vet_plainness(const struct message *request, struct objection *out);
/* It is plain if the route has a request rule, and asks for no credential to be sent back. */
bool vet_conduct(const struct route_grant *route, const struct message *request,
                 struct objection *out);
/* False for a header that could make a server act on another method or path. */
bool vet_admits_header(const struct route_grant *route, struct slice name);
