#include <grapnel/json/patch.h>
#include <grapnel/json/document.h>

#include "cli.h"

static const struct flag flags[] = {
    {"type", 0, TEXT, "json|merge", "json", "RFC 6902 or RFC 7386", .choices = GR_STRINGS("json", "merge")},
    {0},
};

static bool diff(bool merge, json_t **a, const json_t *b, gr_error *err)
{
    json_auto_t *from = *a;
    *a = merge ? gr_merge_patch_diff_new(from, b) : gr_json_patch_diff_new(from, b, err);
    if (!merge)
        return *a != NULL;
    return gr_merge_patch_is_exact(from, b, *a) ||
           gr_fail(err, GR_INVALID, "a merge patch cannot set a value to null; use --type json");
}

static bool apply(bool merge, json_t **a, const json_t *b, gr_error *err)
{
    if (merge)
        gr_merge_patch_apply(a, b);
    return merge || gr_json_patch_apply(a, b, err);
}

static int run(struct cli *cli)
{
    gr_error err;
    const char *verb = cli_operand(cli, 0);
    if (!gr_is_one_of(verb, "diff", "apply") && !gr_fail(&err, GR_INVALID, "expected diff or apply, not \"%s\"", verb))
        return cli_fail(EXIT_USAGE, &err);
    json_auto_t *a = gr_document_load_new(cli_operand(cli, 1), &err);
    json_auto_t *b = a ? gr_document_load_new(cli_operand(cli, 2), &err) : NULL;
    if (!b)
        return cli_fail(EXIT_USAGE, &err);
    if (!(gr_streq(verb, "diff") ? diff : apply)(gr_streq(cli_text(cli, "type"), "merge"), &a, b, &err))
        return cli_fail(EXIT_FAILED, &err);
    cli_print_json(a);
    return EXIT_OK;
}

const struct command patch_command = {
    .name = "patch",
    .operands = "diff|apply A B",
    .summary = "compute or apply a JSON patch or merge patch",
    .details = "diff prints the patch from A to B. apply prints A with the patch B applied.\n"
               "The files are JSON or YAML (- is stdin); the result is JSON.",
    .min_operands = 3,
    .max_operands = 3,
    .groups = FLAG_GROUPS(flags, bound_flags),
    .run = run,
};
