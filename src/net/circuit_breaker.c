#include <grapnel/base/text.h>
#include <grapnel/base/thread.h>

#include "circuit_breaker.h"

enum {
    MAX_SERVERS = 256
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct silent {
    unsigned long long server; /* 0 in a free slot */
    bool is_probed;
} silent[MAX_SERVERS];
static size_t next_slot;

static struct silent *find(unsigned long long server)
{
    for (struct silent *s = silent; s < silent + MAX_SERVERS; s++)
        if (s->server == server)
            return s;
    return NULL;
}

bool gr_turn_begin(const char *url, struct turn *turn)
{
    const char *host = gr_or(strstr(url, "//"), "//") + 2;
    *turn = (struct turn){.server = gr_hash(host, strcspn(host, "/")) | 1};
    gr_hold(&lock);
    struct silent *known = find(turn->server);
    if (known && known->is_probed)
        return false;
    if (known)
        known->is_probed = turn->is_probe = true;
    return true;
}

void gr_turn_end(struct turn turn, bool timed_out)
{
    gr_hold(&lock);
    struct silent *known = find(turn.server);
    if (known && !timed_out)
        *known = (struct silent){0};
    else if (known && turn.is_probe)
        known->is_probed = false;
    else if (!known && timed_out)
        silent[next_slot++ % MAX_SERVERS] = (struct silent){.server = turn.server};
}
