/* The four operations that node agents call. */
#include <grapnel/base/log.h>

#include "cnr.h"

/* In a dry run this succeeds, since Katalyst's own dry-run client checks nothing. */
static bool refuse(const struct gr_call *call, const char *why, gr_error *err)
{
    if (call->kube->session->dry_run)
        return true;
    return gr_fail(err, GR_INVALID, "%s", why);
}

static bool create(struct gr_call *call, gr_error *err)
{
    if (!json_is_object(call->body))
        return refuse(call, "the object cannot be nil", err);
    /* The caller's right was checked for this kind alone. */
    if (!gr_is_one_of(gr_kind_of(call->body), "", CNR_KIND) ||
        !gr_is_one_of(gr_api_version_of(call->body), "", CNR_API))
        return refuse(call, "the object must be a " CNR_KIND " of " CNR_API, err);
    json_auto_t *object = gr_json_copy(call->body);
    gr_remove(object, "dryRun");
    gr_set_text(object, CNR_API, "apiVersion");
    gr_set_text(object, CNR_KIND, "kind");
    call->result = gr_kube_create(call->kube, object, err);
    return call->result != NULL;
}

static bool delete_one(struct gr_call *call, gr_error *err)
{
    return gr_kube_delete(call->kube, cnr_named(call->name), NULL, err);
}

static bool patch(struct gr_call *call, enum gr_scope scope, gr_error *err)
{
    const json_t *old = gr_get(call->body, "old");
    const json_t *new = gr_get(call->body, "new");
    if (!json_is_object(old) || !json_is_object(new))
        return refuse(call, "neither old nor new object can be nil", err);

    json_auto_t *target = gr_object_new(cnr_named(call->name));
    json_auto_t *change = gr_cnr_patch_new(old, new, scope);
    const char *subresource = scope == GR_SCOPE_STATUS ? "status" : NULL;
    call->result = gr_kube_patch(call->kube, target, subresource, change, err);
    if (!call->result) {
        gr_log(GR_LOG_WARN, "patch failed", "kind", CNR_KIND, "name", call->name, "error", err->text);
        return false;
    }
    return true;
}

static bool patch_spec(struct gr_call *call, gr_error *err)
{
    return patch(call, GR_SCOPE_SPEC, err);
}

static bool patch_status(struct gr_call *call, gr_error *err)
{
    return patch(call, GR_SCOPE_STATUS, err);
}

static const struct gr_option object_fields[] = {
    {.name = "apiVersion", .shape = GR_ANYTHING},
    {.name = "kind", .shape = GR_ANYTHING},
    {.name = "metadata", .shape = GR_ANYTHING},
    {.name = "spec", .shape = GR_ANYTHING},
    {.name = "status", .shape = GR_ANYTHING},
    {0},
};

/* A Kubernetes client sends DeleteOptions even when it sets none. We honour none, so any that
 * is set is refused: a precondition that was dropped would delete the wrong object. */
static const struct gr_option delete_fields[] = {
    {.name = "apiVersion", .shape = GR_TEXT},
    {.name = "kind", .shape = GR_TEXT},
    {0},
};

static const struct gr_option patch_fields[] = {
    {.name = "old", .shape = GR_ANYTHING},
    {.name = "new", .shape = GR_ANYTHING},
    {0},
};

const struct gr_operation_row gr_cnr_operations[] = {
    {"POST", "/v1/cnr", .run = create, .fields = object_fields,
     .verb = "create", .group = CNR_GROUP, .resource = CNR_PLURAL},
    {"DELETE", "/v1/cnr/*", .run = delete_one, .fields = delete_fields,
     .verb = "delete", .group = CNR_GROUP, .resource = CNR_PLURAL},
    {"POST", "/v1/cnr/*/spec", .run = patch_spec, .fields = patch_fields,
     .verb = "patch", .group = CNR_GROUP, .resource = CNR_PLURAL},
    {"POST", "/v1/cnr/*/status", .run = patch_status, .fields = patch_fields,
     .verb = "patch", .group = CNR_GROUP, .resource = CNR_PLURAL, .subresource = "status"},
    {0},
};
