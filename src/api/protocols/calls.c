/* The routes that external controllers call. The caller is known by now, but not yet its rights. */
#include <grapnel/api/reconcile.h>
#include <grapnel/api/status.h>
#include <grapnel/base/clock.h>
#include <grapnel/json/patch.h>
#include <grapnel/json/text.h>
#include <grapnel/kube/scope.h>

#include "protocols.h"

static bool check_body(const struct exchange *exchange, const struct gr_option *fields,
                       const struct gr_option *more_fields, gr_error *err)
{
    gr_auto_report report = {0};
    struct gr_node body = gr_node_root(exchange->body, NULL, NULL, &report);
    body.key = "the body";
    if (!gr_node_check(body, fields, more_fields))
        return gr_fail(err, GR_INVALID, "%s", gr_trim(report.text.data));
    return true;
}

/* Every route that can write reads its body through here. Either the query or the body can ask
 * for a dry run, and an unknown field is refused, since a misspelt dryRun would otherwise write. */
static bool accept_body_of_write(struct exchange *exchange, const struct gr_option *fields, gr_error *err)
{
    static const struct gr_option dry_run_field[] = {{.name = "dryRun", .shape = GR_FLAG}, {0}};
    if (!check_body(exchange, fields, dry_run_field, err))
        return false;

    if (gr_get_bool(exchange->body, "dryRun"))
        exchange->kube.session->dry_run = true;
    return true;
}

bool gr_route_reconcile(struct exchange *exchange, gr_error *err)
{
    static const struct gr_option fields[] = {
        {"apiVersion", GR_TEXT, .required = true},
        {"kind", GR_TEXT, .required = true},
        {"namespace", .shape = GR_TEXT},
        {"name", GR_TEXT, .required = true},
        {0},
    };
    if (!accept_body_of_write(exchange, fields, err))
        return false;

    struct gr_ref ref = {
        .api_version = gr_api_version_of(exchange->body),
        .kind = gr_kind_of(exchange->body),
        .namespace = gr_get_text(exchange->body, "namespace"),
        .name = gr_get_text(exchange->body, "name"),
    };
    struct gr_key key;
    if (!gr_reconcile_key(exchange->engine, &exchange->kube, ref, &key, err))
        return gr_fail_discovery(err);

    /* Whoever may patch the object could cause a pass anyway. */
    struct access access = {
        .verb = "patch",
        .group = key.group,
        .resource = key.resource,
        .namespace = key.namespace,
        .name = key.name,
    };
    if (!gr_authorize(exchange->callers, &exchange->kube, exchange->user, access, err))
        return false;

    struct gr_session *session = exchange->kube.session;
    gr_auto_outcome outcome = {0};
    gr_engine_reconcile(exchange->engine, key, session->dry_run, session->deadline, &outcome);
    if (outcome.error.kind == GR_THROTTLED) /* the pass had a session of its own */
        session->retry_after_ms = outcome.next.after_ms;

    int code;
    json_t *answer = gr_reconcile_answer_new(key, &outcome, &code);
    return gr_put_answer(exchange, code, answer);
}

bool gr_route_patch(struct exchange *exchange, gr_error *err)
{
    const char *const *scopes = GR_STRINGS("all", "spec", "status"); /* in the order of enum gr_scope */
    const struct gr_option fields[] = {
        {"type", GR_TEXT, .required = true, .choices = GR_STRINGS("json", "merge")},
        {"scope", GR_TEXT, .choices = scopes},
        {"old", GR_ANYTHING, .required = true},
        {"new", GR_ANYTHING, .required = true},
        {0},
    };
    if (!gr_authorize_url(exchange, err) || !check_body(exchange, fields, NULL, err))
        return false;

    const json_t *old = gr_get(exchange->body, "old");
    const json_t *new = gr_get(exchange->body, "new");
    if (!json_is_object(old) || !json_is_object(new))
        return gr_fail(err, GR_INVALID, "old and new must be objects");

    const char *scope = gr_or(gr_get_str(exchange->body, "scope"), "all");
    json_auto_t *target = gr_scoped_change_new(old, new, (enum gr_scope)gr_index_of(scope, scopes));
    if (gr_streq(gr_get_str(exchange->body, "type"), "merge"))
        return gr_put_answer(exchange, 200, gr_merge_patch_diff_new(old, target));

    json_t *patch = gr_json_patch_diff_new(old, target, err);
    if (!patch)
        return false;
    return gr_put_answer(exchange, 200, patch);
}

/* The API server's refusal reaches the caller with its reason, which is how a client tells
 * AlreadyExists from Conflict. A refusal of our own credentials is no fault of the caller's. */
static bool respond_with_refusal(struct exchange *exchange, const gr_error *err)
{
    if (err->code == 401)
        return gr_put_answer(exchange, 503, gr_status_new(503, err->text));

    int code = err->code >= 400 ? err->code : gr_status_code(err->kind);
    json_t *status = gr_status_new(code, err->text);
    if (*err->reason)
        gr_set_text(status, err->reason, "reason");
    return gr_put_answer(exchange, code, status);
}

static json_t *success_new(json_t *actions)
{
    json_t *status = json_pack("{s:s, s:s, s:s, s:i}", "apiVersion", "v1", "kind", "Status", "status", "Success",
                               "code", 200);
    json_array_extend(gr_edit_list(status, "actions"), actions);
    return status;
}

bool gr_route_operation(struct exchange *exchange, gr_error *err)
{
    const struct gr_operation_row *row = exchange->route.operation;
    struct access access = {
        .verb = row->verb,
        .group = row->group,
        .resource = row->resource,
        .subresource = row->subresource,
        .name = exchange->name,
    };
    if (!gr_authorize(exchange->callers, &exchange->kube, exchange->user, access, err))
        return false;
    if (!accept_body_of_write(exchange, row->fields, err))
        return false;

    struct gr_call call = {.kube = &exchange->kube, .name = exchange->name, .body = exchange->body};
    if (!row->run(&call, err))
        return respond_with_refusal(exchange, err);

    const struct gr_session *session = exchange->kube.session;
    if (!call.result || session->dry_run)
        return gr_put_answer(exchange, 200, success_new(session->actions));
    int code = gr_streq(row->verb, "create") ? 201 : 200;
    return gr_put_answer(exchange, code, gr_share_new(call.result));
}
