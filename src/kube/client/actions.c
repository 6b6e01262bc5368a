/* The record of a session's writes. Logs, dry runs and answers to callers show it, so it must hold no credential. */
#include <grapnel/kube/session.h>

static void hide_values(json_t *map)
{
    gr_each_field(field, map)
        if (gr_is_set(field.value))
            gr_put_same(map, &field, gr_string_new("(hidden)"));
}

static void hide_every_auth(json_t *value)
{
    hide_values(gr_edit(value, "auth"));
    gr_each_field(field, value)
        hide_every_auth(field.value);
    gr_each(item, value)
        hide_every_auth(item);
}

/* KubeKey keeps SSH passwords and keys in maps named auth. */
static bool has_ssh_credentials(struct gr_ref ref)
{
    return gr_is_in_group(ref.api_version, "infrastructure.cluster.x-k8s.io") &&
           gr_is_one_of(ref.kind, "KKCluster", "KKClusterTemplate", "KKInstance", "KKMachine", "KKMachineTemplate");
}

static json_t *redacted_new(struct gr_ref ref, const json_t *patch)
{
    json_t *redacted = gr_json_copy(patch);
    if (gr_is_in_group(ref.api_version, "") && gr_streq(ref.kind, "Secret")) {
        hide_values(gr_edit(redacted, "data"));
        hide_values(gr_edit(redacted, "stringData"));
    }
    if (has_ssh_credentials(ref))
        hide_every_auth(redacted);

    /* kubectl's copy of a manifest repeats whatever that manifest held. */
    gr_remove(redacted, "metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration");
    return redacted;
}

void gr_record_action(struct gr_kube *kube, const char *verb, struct gr_ref ref, const char *subresource,
                      const json_t *patch)
{
    json_t *action = json_pack("{s:s, s:s, s:s}", "verb", verb, "apiVersion", ref.api_version, "kind", ref.kind);
    gr_set_text(action, ref.namespace, "namespace");
    gr_set_text(action, ref.name, "name");
    gr_set_text(action, subresource, "subresource");
    gr_set_text(action, kube->name, "cluster");
    gr_set_text(action, kube->session->actor, "by");
    gr_put(action, redacted_new(ref, patch), "patch");

    if (!kube->session->actions)
        kube->session->actions = json_array();
    json_array_append_new(kube->session->actions, action);
}

struct gr_name gr_describe_action(const json_t *action)
{
    struct gr_ref ref = {
        .kind = gr_kind_of(action),
        .namespace = gr_get_str(action, "namespace"),
        .name = gr_get_str(action, "name"),
    };
    const char *part = gr_get(action, "subresource") ? " (status)" : "";

    struct gr_name text;
    gr_print(text.text, sizeof text.text, "%s %s%s", gr_get_text(action, "verb"), gr_describe(ref).text, part);
    return text;
}
