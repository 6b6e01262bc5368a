/* The routes that external controllers call. The caller is known by now, but not yet its rights. */
#include <grapnel/api/reconcile.h>
#include <grapnel/api/status.h>
#include <grapnel/base/clock.h>
#include <grapnel/json/patch.h>
#include <grapnel/json/text.h>
#include <grapnel/kube/scope.h>

#include "api/exchange.h"

bool gr_respond(struct exchange *x, int code, json_t *answer)
{
    x->response->code = code;
    gr_json_write(&x->response->body, answer);
    gr_buf_add_char(&x->response->body, '\n');
    json_decref(answer);
    return true;
}

bool gr_authorize_url(struct exchange *x, gr_error *err)
{
    return gr_authorize(x->callers, &x->kube, x->user, (struct access){"post", .path = x->request->path}, err);
}

bool gr_fail_discovery(gr_error *err)
{
    if (err->kind != GR_NO_KIND && err->kind != GR_INVALID)
        gr_fail(err, GR_UNAVAILABLE, "%s", err->text);
    return false;
}

static bool check_body(const struct exchange *x, const struct gr_option *fields, const struct gr_option *more_fields,
                       gr_error *err)
{
    gr_auto_report report = {0};
    struct gr_node body = gr_node_root(x->body, NULL, NULL, &report);
    body.key = "the body";
    if (!gr_node_check(body, fields, more_fields))
        return gr_fail(err, GR_INVALID, "%s", gr_trim(report.text.data));
    return true;
}

/* Every route that can write reads its body through here. Either the query or the body can ask
 * for a dry run, and an unknown field is refused, since a misspelt dryRun would otherwise write. */
static bool accept_body_of_write(struct exchange *x, const struct gr_option *fields, gr_error *err)
{
    static const struct gr_option dry_run_field[] = {{.name = "dryRun", .shape = GR_FLAG}, {0}};
    if (!check_body(x, fields, dry_run_field, err))
        return false;

    if (gr_get_bool(x->body, "dryRun"))
        x->kube.session->dry_run = true;
    return true;
}

bool gr_route_reconcile(struct exchange *x, gr_error *err)
{
    static const struct gr_option fields[] = {
        {"apiVersion", GR_TEXT, .required = true},
        {"kind", GR_TEXT, .required = true},
        {"namespace", .shape = GR_TEXT},
        {"name", GR_TEXT, .required = true},
        {0},
    };
    struct gr_ref ref = {
        gr_api_version_of(x->body), gr_kind_of(x->body), gr_get_text(x->body, "namespace"),
        gr_get_text(x->body, "name")};
    struct gr_key key;
    if (!accept_body_of_write(x, fields, err))
        return false;
    if (!gr_reconcile_key(x->engine, &x->kube, ref, &key, err))
        return gr_fail_discovery(err);
    struct access access = {"patch", key.group, key.resource, .namespace = key.namespace, .name = key.name};
    if (!gr_authorize(x->callers, &x->kube, x->user, access, err))
        return false;

    gr_auto_outcome outcome = {0};
    int code;
    struct gr_session *session = x->kube.session;
    gr_engine_reconcile(x->engine, key, session->dry_run, session->deadline, &outcome);
    if (outcome.error.kind == GR_THROTTLED) /* the pass had a session of its own */
        session->retry_after_ms = outcome.next.after_ms;
    json_t *answer = gr_reconcile_answer_new(key, &outcome, &code);
    return gr_respond(x, code, answer);
}

bool gr_route_patch(struct exchange *x, gr_error *err)
{
    const char *const *scopes = GR_STRINGS("all", "spec", "status");
    const struct gr_option fields[] = {
        {"type", GR_TEXT, true, GR_STRINGS("json", "merge")},
        {"scope", GR_TEXT, false, scopes},
        {"old", GR_ANYTHING, .required = true},
        {"new", GR_ANYTHING, .required = true},
        {0},
    };
    if (!gr_authorize_url(x, err) || !check_body(x, fields, NULL, err))
        return false;
    const json_t *old = gr_get(x->body, "old"), *new = gr_get(x->body, "new");
    if (!json_is_object(old) || !json_is_object(new))
        return gr_fail(err, GR_INVALID, "old and new must be objects");
    enum gr_scope scope = (enum gr_scope)gr_index_of(gr_or(gr_get_str(x->body, "scope"), "all"), scopes);
    json_auto_t *target = gr_scoped_change_new(old, new, scope);
    bool merge = gr_streq(gr_get_str(x->body, "type"), "merge");
    json_t *patch = merge ? gr_merge_patch_diff_new(old, target) : gr_json_patch_diff_new(old, target, err);
    return patch && gr_respond(x, 200, patch);
}

/* The API server's refusal reaches the caller with its reason, which is how a client tells
 * AlreadyExists from Conflict. A refusal of our own credentials is no fault of the caller's. */
static bool respond_with_refusal(struct exchange *x, const gr_error *err)
{
    if (err->code == 401)
        return gr_respond(x, 503, gr_status_new(503, err->text));

    int code = err->code >= 400 ? err->code : gr_status_code(err->kind);
    json_t *status = gr_status_new(code, err->text);
    if (*err->reason)
        gr_set_text(status, err->reason, "reason");
    return gr_respond(x, code, status);
}

bool gr_route_operation(struct exchange *x, gr_error *err)
{
    const struct gr_operation_row *row = x->route.operation;
    struct access access = {row->verb, row->group, row->resource, row->subresource, .name = x->name};
    if (!gr_authorize(x->callers, &x->kube, x->user, access, err))
        return false;
    if (!accept_body_of_write(x, row->fields, err))
        return false;

    struct gr_call call = {&x->kube, x->name, .body = x->body};
    if (!row->run(&call, err))
        return respond_with_refusal(x, err);

    const struct gr_session *session = x->kube.session;
    if (call.result && !session->dry_run)
        return gr_respond(x, gr_streq(row->verb, "create") ? 201 : 200, gr_share_new(call.result));
    return gr_respond(x, 200,
                      json_pack("{s:s, s:s, s:s, s:i, s:o}", "apiVersion", "v1", "kind", "Status", "status", "Success",
                                "code", 200, "actions", session->actions ? gr_share_new(session->actions) : json_array()));
}
