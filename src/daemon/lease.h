/* The Lease by which replicas share their periodic sweeps. One thread at a time. */
#pragma once

#include <grapnel/install/install.h>

#define LEASE_FIELD_MANAGER "grapnel"

/* Set the first two fields, and zero the rest. */
struct lease {
    const struct gr_install *install;
    int64_t period_ms; /* between sweeps */

    char identity[80];
    bool is_held; /* by this replica, when it last asked */
};

/* Whether this replica should run the sweep that is due: it has taken or renewed the Lease, or cannot use it. */
bool gr_lease_takes_sweep(struct lease *lease, struct gr_kube *kube);

/* Lets another replica take over at its next turn. */
void gr_lease_release(struct lease *lease, struct gr_cluster *cluster);
