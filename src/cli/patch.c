/* grapnel patch: computes or applies a patch between two files. */
#include <grapnel/json/document.h>
#include <grapnel/json/patch.h>

#include "commands.h"
#include "output.h"
#include "prepare.h"

static const struct flag flags[] = {
    {"type", 0, TEXT, "json|merge", "json", "RFC 6902 or RFC 7386", .choices = GR_STRINGS("json", "merge")},
    {0},
};

static json_t *diff_new(bool is_merge, const json_t *from, const json_t *to, gr_error *err)
{
    if (!is_merge)
        return gr_json_patch_diff_new(from, to, err);

    json_auto_t *patch = gr_merge_patch_diff_new(from, to);
    if (!gr_merge_patch_is_exact(from, to, patch)) {
        gr_fail(err, GR_INVALID, "a merge patch cannot set a value to null; use --type json");
        return NULL;
    }
    return gr_or_no_memory(gr_steal(patch), err);
}

static json_t *patched_new(bool is_merge, const json_t *document, const json_t *patch, gr_error *err)
{
    json_auto_t *patched = gr_json_copy(document);
    if (is_merge)
        gr_merge_patch_apply(&patched, patch);
    else if (!gr_json_patch_apply(&patched, patch, err))
        return NULL;
    return gr_or_no_memory(gr_steal(patched), err);
}

static int run(struct cli *cli)
{
    gr_error err;
    const char *verb = cli_operand(cli, 0);
    if (!gr_is_one_of(verb, "diff", "apply")) {
        gr_fail(&err, GR_INVALID, "expected diff or apply, not \"%s\"", verb);
        return cli_fail(EXIT_USAGE, &err);
    }

    json_auto_t *a = gr_document_load_new(cli_operand(cli, 1), &err);
    if (!a)
        return cli_fail(EXIT_USAGE, &err);
    json_auto_t *b = gr_document_load_new(cli_operand(cli, 2), &err);
    if (!b)
        return cli_fail(EXIT_USAGE, &err);

    bool is_merge = gr_streq(cli_text(cli, "type"), "merge");
    json_auto_t *result = NULL;
    if (gr_streq(verb, "diff"))
        result = diff_new(is_merge, a, b, &err);
    else
        result = patched_new(is_merge, a, b, &err);
    if (!result)
        return cli_fail(EXIT_FAILED, &err);

    cli_print_json(result);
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
