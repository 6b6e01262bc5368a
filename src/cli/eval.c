/* grapnel eval: prints the value of one CEL expression. */
#include <grapnel/cel/cel.h>
#include <grapnel/json/document.h>

#include "commands.h"
#include "output.h"
#include "prepare.h"

static const struct flag flags[] = {
    {"object", 0, TEXT, "FILE", .help = "the value of object"},
    {"unchecked", 0, SWITCH, .help = "an unknown name is an error only if it is reached"},
    {0},
};

/* The only variable is object, which is the run's context. */
static bool resolve(struct gr_cel_run *run, GR_UNUSED size_t variable, gr_cel_value *out, GR_UNUSED gr_error *err)
{
    *out = gr_cel_of_json(run->context);
    return true;
}

static json_t *evaluate_new(const struct gr_cel_program *program, json_t *object, gr_error *err)
{
    gr_cleanup(gr_cel_end) struct gr_cel_run run = {.resolve = resolve, .context = object};
    gr_cel_value value;
    if (!gr_cel_eval(&run, program, &value, err))
        return NULL;
    return gr_cel_json_new(&run, value, err);
}

static int run(struct cli *cli)
{
    gr_error err;
    const char *path = cli_text(cli, "object");
    json_auto_t *object = path ? gr_document_load_new(path, &err) : json_null();
    if (!object)
        return cli_fail(EXIT_USAGE, &err);

    struct gr_cel_names names = {GR_STRINGS("object"), .unchecked = cli_switch(cli, "unchecked")};
    struct gr_cel_program *program = gr_cel_compile_new(cli_operand(cli, 0), &names, NULL, &err);
    if (!program)
        return cli_fail(EXIT_USAGE, &err);

    json_auto_t *result = evaluate_new(program, object, &err);
    gr_cel_free(program);
    if (!result)
        return cli_fail(EXIT_FAILED, &err);

    cli_print_json(result);
    return EXIT_OK;
}

const struct command eval_command = {
    .name = "eval",
    .operands = "EXPRESSION",
    .summary = "print the value of a CEL expression",
    .details = "Prints the value of a CEL expression as JSON.",
    .min_operands = 1,
    .max_operands = 1,
    .groups = FLAG_GROUPS(flags, bound_flags),
    .run = run,
};
