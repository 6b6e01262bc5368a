/* Reads one object. */
#include "internal.h"

bool gr_kube_explain(struct gr_kube *kube, const char *verb, struct gr_ref ref, gr_error *err)
{
    if (err->kind == GR_NO_KIND) /* discovery may be out of date */
        gr_cache_clear(kube->cluster->discovery);
    return gr_wrap(err, "%s %s", verb, gr_describe(ref).text);
}

void gr_set_type(json_t *object, const struct gr_resource *resource)
{
    gr_set_text(object, resource->api_version, "apiVersion");
    gr_set_text(object, resource->kind, "kind");
}

static const json_t *get_offline(struct gr_kube *kube, struct gr_ref ref, gr_error *err)
{
    json_auto_t *found = gr_offline_list_new(kube, ref, NULL);
    if (json_array_size(found) == 0) {
        gr_fail(err, GR_NOT_FOUND, "%s does not exist", gr_describe(ref).text);
        return NULL;
    }
    return gr_put_complete_in_session(kube, json_incref(json_array_get(found, 0)), err);
}

static json_t *fetch_new(struct gr_kube *kube, const struct gr_resource *resource, struct gr_ref ref,
                         const char *accept, gr_error *err)
{
    gr_auto_buf path = {0};
    if (!gr_kube_add_path(&path, resource, ref.namespace, gr_or(ref.name, ""), err))
        return NULL;
    struct gr_kube_request request = {.method = "GET", .path = gr_buf_text(&path), .accept = accept};
    return gr_kube_send_new(kube, &request, err);
}

static const json_t *get_as(struct gr_kube *kube, struct gr_ref ref, const char *accept, gr_error *err)
{
    if (kube->cluster->offline)
        return get_offline(kube, ref, err);

    struct gr_resource resource;
    if (!gr_kube_discover(kube, ref, &resource, err))
        return NULL;
    if (!resource.namespaced)
        ref.namespace = NULL;

    json_t *object = fetch_new(kube, &resource, ref, accept, err);
    if (!object) {
        gr_kube_explain(kube, "get", ref, err);
        return NULL;
    }
    gr_set_type(object, &resource);
    return gr_put_complete_in_session(kube, object, err);
}

const json_t *gr_kube_get(struct gr_kube *kube, struct gr_ref ref, gr_error *err)
{
    return get_as(kube, ref, NULL, err);
}

const json_t *gr_kube_get_metadata(struct gr_kube *kube, struct gr_ref ref, gr_error *err)
{
    return get_as(kube, ref, AS_METADATA("PartialObjectMetadata"), err);
}

bool gr_kube_find(struct gr_kube *kube, struct gr_ref ref, const json_t **out, gr_error *err)
{
    *out = gr_kube_get(kube, ref, err);
    return *out || err->kind == GR_NOT_FOUND;
}

bool gr_kube_reread(struct gr_kube *kube, const json_t **object, gr_error *err)
{
    const json_t *latest = gr_kube_get(kube, gr_ref_of(*object), err);
    if (!latest)
        return false;
    if (!gr_streq(gr_uid_of(latest), gr_uid_of(*object)))
        return gr_fail(err, GR_NOT_FOUND, "%s was deleted and made anew", gr_describe(gr_ref_of(latest)).text);
    *object = latest;
    return true;
}
