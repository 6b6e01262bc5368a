/* Only open breakers are stored, in a fixed table. When it is full, the oldest is forgotten, and so closes. */
#include <grapnel/base/text.h>
#include <grapnel/base/thread.h>

#include "circuit_breaker.h"

enum {
    MAX_OPEN = 256
};

struct open_breaker {
    uint64_t server; /* 0 in a free slot */
    bool is_probed;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct open_breaker open_breakers[MAX_OPEN];
static size_t next_slot;

/* A hash of the host and port. It is never 0. */
static uint64_t server_of(const char *url)
{
    const char *slashes = strstr(url, "//");
    const char *authority = slashes ? slashes + 2 : "";
    return gr_hash(authority, strcspn(authority, "/")) | 1;
}

static struct open_breaker *find_open(uint64_t server)
{
    for (size_t i = 0; i < MAX_OPEN; i++)
        if (open_breakers[i].server == server)
            return &open_breakers[i];
    return NULL;
}

bool gr_breaker_allow(const char *url, struct breaker_permit *permit)
{
    *permit = (struct breaker_permit){.server = server_of(url)};

    gr_hold(&lock);
    struct open_breaker *breaker = find_open(permit->server);
    if (!breaker)
        return true;
    if (breaker->is_probed)
        return false;

    breaker->is_probed = true;
    permit->is_probe = true;
    return true;
}

void gr_breaker_record(struct breaker_permit permit, bool timed_out)
{
    gr_hold(&lock);
    struct open_breaker *breaker = find_open(permit.server);
    if (!breaker && timed_out) {
        open_breakers[next_slot] = (struct open_breaker){.server = permit.server};
        next_slot = (next_slot + 1) % MAX_OPEN;
    } else if (breaker && !timed_out) {
        *breaker = (struct open_breaker){0};
    } else if (breaker && permit.is_probe) {
        breaker->is_probed = false;
    }
}
