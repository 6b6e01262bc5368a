#include <grapnel/base/clock.h>
#include <grapnel/kube/session.h>

#define CALL_TIMEOUT (10 * GR_SECOND)

void gr_session_end(struct gr_session *session)
{
    json_decref(gr_steal(session->actions));
    json_decref(gr_steal(session->kept));
    while (session->cluster_count)
        gr_cluster_release(session->clusters[--session->cluster_count]);
    free(gr_steal(session->clusters));
}

json_t *gr_put_in_session(struct gr_kube *kube, json_t *value)
{
    if (!kube->session->kept)
        kube->session->kept = json_array();
    return json_array_append_new(kube->session->kept, value) == 0 ? value : NULL;
}

const char *gr_kube_format(struct gr_kube *kube, const char *fmt, ...)
{
    gr_auto_buf text = {0};
    va_list args;
    va_start(args, fmt);
    gr_buf_vprintf(&text, fmt, args);
    va_end(args);
    return gr_or(json_string_value(gr_put_in_session(kube, gr_string_new(text.data))), "");
}

bool gr_put_cluster_in_session(struct gr_kube *kube, struct gr_cluster *cluster, gr_error *err)
{
    struct gr_cluster **slot = gr_append(kube->session->clusters, kube->session->cluster_count);
    if (!slot)
        return gr_fail_memory(err);
    gr_cluster_retain(*slot = cluster);
    return true;
}

bool gr_session_is_overdue(const struct gr_session *session)
{
    return session->stop_at && gr_now_ms() >= session->stop_at;
}

bool gr_session_check_time(struct gr_session *session, gr_error *err)
{
    if (gr_session_is_overdue(session))
        return gr_fail(err, GR_TIMEOUT, "the time that the caller allows ran out");
    if (session->yield_at && gr_now_ms() >= session->yield_at) {
        session->deferral = GR_NEEDS_TIME;
        return gr_fail(err, GR_UNAVAILABLE, "this needs a thread of its own");
    }
    return true;
}

bool gr_session_next_deadline(struct gr_session *session, int64_t *deadline, gr_error *err)
{
    if (session->must_not_block) {
        session->deferral = GR_NEEDS_NETWORK;
        return gr_fail(err, GR_UNAVAILABLE, "this needs the network");
    }
    if (session->cancelled && *session->cancelled)
        return gr_fail(err, GR_UNAVAILABLE, "grapnel is stopping");
    *deadline = gr_now_ms() + (session->call_timeout_ms ? session->call_timeout_ms : CALL_TIMEOUT);
    if (session->deadline && session->deadline < *deadline)
        *deadline = session->deadline;
    return true;
}

static void hide_values(json_t *map)
{
    gr_each_field(field, map)
        if (gr_is_set(field.value))
            gr_put_same(map, &field, gr_string_new("(hidden)"));
}

static void hide_auth(json_t *value)
{
    hide_values(gr_edit(value, "auth"));
    gr_each_field(field, value)
        hide_auth(field.value);
    gr_each(item, value)
        hide_auth(item);
}

/* KubeKey keeps SSH passwords and keys in maps named auth. */
static bool has_ssh_credentials(struct gr_ref ref)
{
    return gr_is_in_group(ref.api_version, "infrastructure.cluster.x-k8s.io") &&
           gr_is_one_of(ref.kind, "KKCluster", "KKClusterTemplate", "KKInstance", "KKMachine", "KKMachineTemplate");
}

static json_t *shown_new(struct gr_ref ref, const json_t *patch)
{
    json_t *shown = gr_json_copy(patch);
    if (gr_is_in_group(ref.api_version, "") && gr_streq(ref.kind, "Secret")) {
        hide_values(gr_edit(shown, "data"));
        hide_values(gr_edit(shown, "stringData"));
    }
    /* kubectl's copy of a manifest repeats whatever that manifest held. */
    gr_remove(shown, "metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration");
    if (has_ssh_credentials(ref))
        hide_auth(shown);
    return shown;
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
    gr_put(action, shown_new(ref, patch), "patch");
    if (!kube->session->actions)
        kube->session->actions = json_array();
    json_array_append_new(kube->session->actions, action);
}

struct gr_name gr_describe_action(const json_t *action)
{
    struct gr_ref ref = {"", gr_kind_of(action), gr_get_str(action, "namespace"), gr_get_str(action, "name")};
    struct gr_name text;
    gr_print(text.text, sizeof text.text, "%s %s%s", gr_get_text(action, "verb"), gr_describe(ref).text,
             gr_get(action, "subresource") ? " (status)" : "");
    return text;
}
