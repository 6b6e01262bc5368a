#include <grapnel/cel/cel.h>
#include <grapnel/json/document.h>

#include "cli.h"

static const struct flag flags[] = {
    {"object", 0, TEXT, "FILE", .help = "the value of object"},
    {"unchecked", 0, SWITCH, .help = "an unknown name is an error only if it is reached"},
    {0},
};

static bool resolve(struct gr_cel_run *run, GR_UNUSED size_t variable, gr_cel_value *out, GR_UNUSED gr_error *err)
{
    *out = gr_cel_of_json(run->context);
    return true;
}

static int run(struct cli *cli)
{
    gr_error err;
    json_auto_t *object = cli_text(cli, "object") ? gr_document_load_new(cli_text(cli, "object"), &err) : json_null();
    struct gr_cel_names names = {GR_STRINGS("object"), .unchecked = cli_switch(cli, "unchecked")};
    struct gr_cel_program *program = object ? gr_cel_compile_new(cli_operand(cli, 0), &names, NULL, &err) : NULL;
    if (!program)
        return cli_fail(EXIT_USAGE, &err);
    gr_cleanup(gr_cel_end) struct gr_cel_run evaluation = {resolve, .context = object};
    gr_cel_value value;
    bool ok = gr_cel_eval(&evaluation, program, &value, &err);
    json_auto_t *result = ok ? gr_cel_json_new(&evaluation, value, &err) : NULL;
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
