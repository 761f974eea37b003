/* reason.h: why a command or a box ended. These are the API's own words, and are stored. */
#pragma once

#define REASON_EXITED "exited"
#define REASON_SIGNALED "signaled"
#define REASON_TIMEOUT "timeout"
#define REASON_OOM "oom"
#define REASON_EXPIRED "expired"
#define REASON_STOPPED "stopped"
#define REASON_BUDGET "budget"
#define REASON_INFRASTRUCTURE "infrastructure"
