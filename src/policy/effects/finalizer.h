/* The finalizer by which a rule holds its triggers until their children are gone. One thread. */
#pragma once

#include "children.h"

/* Gives the pass's trigger the finalizer. GR_CONFLICT if it has changed since it was read. */
bool gr_hold_trigger(struct gr_pass *pass, gr_error *err);

/* For a trigger that has the finalizer, and is being deleted or no longer matches. It evaluates no effect. */
bool gr_clean_up(struct clusters *clusters, struct evaluation *run, gr_error *err);
