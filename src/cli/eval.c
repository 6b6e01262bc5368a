/* grapnel eval: prints the value of one CEL expression. */
#include <grapnel/base/file.h>
#include <grapnel/cel/check.h>
#include <grapnel/json/document.h>

#include "commands.h"
#include "output.h"
#include "prepare.h"

static const struct flag flags[] = {
    {"object", 0, TEXT, "FILE", .help = "the value of object"},
    {"unchecked", 0, SWITCH, .help = "report a wrong name or type only if it is reached"},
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

static void free_program(struct gr_cel_program **program)
{
    gr_cel_free(*program);
}

static void keep_refusal(void *context, enum gr_problem problem, const char *text)
{
    gr_error *refusal = context;
    if (problem == GR_PROBLEM_OPTIONAL_COMPARED && refusal->kind == GR_OK)
        gr_fail(refusal, GR_INVALID, "%s", text);
}

/* Any other mistake shows in the value or as an error. This one gives a plain true or false, and Kubernetes would
 * not compile it. */
static bool check_optionals(const struct gr_cel_program *program, gr_error *err)
{
    err->kind = GR_OK;
    gr_cleanup(gr_checker_end) struct gr_checker checker = {.report = keep_refusal, .context = err};
    gr_check_program(&checker, program);
    return err->kind == GR_OK;
}

static bool read_expression(const struct cli *cli, struct gr_buf *text, gr_error *err)
{
    const char *operand = cli_operand(cli, 0);
    if (!gr_streq(operand, "-")) {
        gr_buf_add_text(text, operand);
        return true;
    }

    if (gr_streq(cli_text(cli, "object"), "-"))
        return gr_fail(err, GR_INVALID, "stdin can give the expression or the object, but not both");
    if (!gr_read_file(operand, text, err))
        return false;
    if (strlen(gr_buf_text(text)) != text->len)
        return gr_fail(err, GR_INVALID, "the expression has a NUL byte in it; write \\0 in a string");
    return true;
}

static struct gr_cel_program *compile_new(const struct cli *cli, gr_error *err)
{
    gr_auto_buf text = {0};
    if (!read_expression(cli, &text, err))
        return NULL;

    struct gr_cel_names names = {GR_STRINGS("object"), .unchecked = cli_switch(cli, "unchecked")};
    struct gr_cel_program *program = gr_cel_compile_new(gr_buf_text(&text), &names, NULL, err);
    if (!program || names.unchecked || check_optionals(program, err))
        return program;
    gr_cel_free(program);
    return NULL;
}

static int run(struct cli *cli)
{
    gr_error err;
    gr_cleanup(free_program) struct gr_cel_program *program = compile_new(cli, &err);
    if (!program)
        return cli_fail(EXIT_USAGE, &err);

    const char *path = cli_text(cli, "object");
    json_auto_t *object = path ? gr_document_load_new(path, &err) : json_null();
    if (!object)
        return cli_fail(EXIT_USAGE, &err);

    json_auto_t *result = evaluate_new(program, object, &err);
    if (!result)
        return cli_fail(EXIT_FAILED, &err);

    cli_print_json(result);
    return EXIT_OK;
}

const struct command eval_command = {
    .name = "eval",
    .operands = "EXPRESSION",
    .summary = "print the value of a CEL expression",
    .details = "Prints the value of a CEL expression (- is stdin) as JSON.",
    .min_operands = 1,
    .max_operands = 1,
    .groups = FLAG_GROUPS(flags, bound_flags),
    .run = run,
};
