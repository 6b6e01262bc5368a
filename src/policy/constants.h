/* The variables that are the same for every request, since they come only from literals and a binding's own params.
 * They are worked out once, as the binding loads. After that any thread may read them. */
#pragma once

#include "compiler.h"

/* Zeroed, it has none. */
struct constants {
    gr_cel_value *values;     /* one for each definition, CEL_UNSET unless it is constant; or NULL */
    struct gr_cel_run memory; /* holds what they point to, and evaluates nothing more */
};

/* params is NULL if it depends on the request. It and the definitions must outlive the constants. */
void gr_constants_work_out(struct constants *constants, const struct definitions *definitions, const json_t *params);
void gr_constants_free(struct constants *constants);
