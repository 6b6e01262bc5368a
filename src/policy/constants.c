/* Tries each variable with no request. One that comes to a result has needed none, and so is a constant. */
#include "constants.h"

enum {
    MOST_COST_KEPT = 4000 /* for one binding. Memory is charged, so this is at most 64 KB */
};

struct trial {
    struct gr_cel_run scratch;
    struct constants *constants;
    const struct definitions *definitions;
    const json_t *params;
};

static bool fail_to_be_constant(gr_error *err)
{
    return gr_fail(err, GR_UNAVAILABLE, "this is left for each request");
}

static bool resolve(struct gr_cel_run *run, size_t name, gr_cel_value *out, gr_error *err)
{
    const struct trial *trial = run->context;
    out->type = CEL_UNSET;
    if (name == NAME_PARAMS && trial->params)
        *out = gr_cel_of_json(trial->params);
    else if (gr_get_definition(trial->definitions, name))
        *out = trial->constants->values[name - FIRST_DEFINED_NAME];

    if (out->type == CEL_UNSET)
        return fail_to_be_constant(err);
    return true;
}

static const json_t *read_nothing(GR_UNUSED struct gr_cel_run *run, GR_UNUSED const struct gr_cel_read *read,
                                  gr_error *err)
{
    fail_to_be_constant(err);
    return NULL;
}

/* A variable may never be used, so loading spends about a millisecond on those of a binding. */
static bool stop_at_first_checkpoint(GR_UNUSED struct gr_cel_run *run, gr_error *err)
{
    return fail_to_be_constant(err);
}

/* A run frees nothing before its end. So a variable is first tried in one whose memory is thrown away. */
static void try_variable(struct trial *trial, const struct gr_cel_program *variable, gr_cel_value *out)
{
    gr_cel_value value;
    gr_error ignored;
    uint64_t cost_before = trial->scratch.cost;
    bool is_constant = gr_cel_try(&trial->scratch, variable, &value, &ignored);
    gr_cel_end(&trial->scratch);

    struct gr_cel_run *kept = &trial->constants->memory;
    if (!is_constant || kept->cost + (trial->scratch.cost - cost_before) > MOST_COST_KEPT)
        return;
    if (gr_cel_try(kept, variable, &value, &ignored))
        *out = value;
}

/* A definition can use only those whose compiling ended before its own, so those go first. */
static void try_up_to(struct trial *trial, const struct definition *last)
{
    if (!last)
        return;

    try_up_to(trial, last->previous);
    if (last->variable)
        try_variable(trial, last->variable, &trial->constants->values[last - trial->definitions->items]);
}

void gr_constants_work_out(struct constants *constants, const struct definitions *definitions, const json_t *params)
{
    if (definitions->count == 0)
        return;
    constants->values = gr_alloc_zeroed(definitions->count, sizeof *constants->values);
    if (!constants->values)
        return;

    struct trial trial = {.constants = constants, .definitions = definitions, .params = params};
    trial.scratch = (struct gr_cel_run){
        .resolve = resolve,
        .context = &trial,
        .may_go_on = stop_at_first_checkpoint,
        .read = read_nothing,
        .is_at_load = true,
    };
    constants->memory = trial.scratch;
    try_up_to(&trial, definitions->last_compiled);
    constants->memory.context = NULL;
}

void gr_constants_free(struct constants *constants)
{
    gr_cel_end(&constants->memory);
    free(constants->values);
}
