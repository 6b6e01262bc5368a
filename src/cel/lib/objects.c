/* Functions for rules that manage other objects: whether one is ready, and a fingerprint of its content. */
#include <grapnel/json/patch.h>
#include <grapnel/json/text.h>
#include <grapnel/net/pki.h>

#include "library.h"

static const json_t *get_condition(const json_t *object, const char *type)
{
    return gr_get_item(gr_get(object, "status", "conditions"), "type", type);
}

/* holder is a status or a condition. One that does not say which generation it is about is taken to be current. */
static bool lags(const json_t *object, const json_t *holder)
{
    const json_t *observed = gr_get(holder, "observedGeneration");
    return json_is_integer(observed) && json_integer_value(observed) < gr_get_int(object, "metadata", "generation");
}

static bool is_true(const json_t *object, const json_t *condition)
{
    return gr_streq(gr_get_str(condition, "status"), "True") && !lags(object, condition);
}

/* A new workload has an empty status, whose zeros would pass for those of one that wants no Pods. */
static bool was_observed(const json_t *workload)
{
    return gr_get(workload, "status", "observedGeneration") || !gr_get(workload, "metadata", "generation");
}

static bool has_all_replicas(const json_t *workload)
{
    int64_t wanted = 1;
    if (gr_get(workload, "spec", "replicas"))
        wanted = gr_get_int(workload, "spec", "replicas");

    /* More than were wanted means that old Pods are still there. */
    gr_each_text(count, "replicas", "updatedReplicas", "availableReplicas")
        if (gr_get_int(workload, "status", *count) != wanted)
            return false;
    return was_observed(workload);
}

static bool runs_on_all_nodes(const json_t *daemon_set)
{
    int64_t wanted = gr_get_int(daemon_set, "status", "desiredNumberScheduled");
    gr_each_text(count, "updatedNumberScheduled", "numberAvailable")
        if (gr_get_int(daemon_set, "status", *count) != wanted)
            return false;
    return was_observed(daemon_set) && gr_get(daemon_set, "status");
}

static bool is_complete(const json_t *job)
{
    return is_true(job, get_condition(job, "Complete"));
}

static bool is_bound(const json_t *claim)
{
    return gr_streq(gr_get_str(claim, "status", "phase"), "Bound");
}

static bool is_active(const json_t *namespace)
{
    return gr_streq(gr_get_str(namespace, "status", "phase"), "Active");
}

static bool says_it_is_ready(const json_t *object)
{
    gr_each_text(type, "Ready", "Available", "Established")
        if (get_condition(object, *type))
            return is_true(object, get_condition(object, *type));
    return false;
}

static const struct {
    const char *group;
    const char *kind;
    bool (*is_ready)(const json_t *object);
} tests[] = {
    {"apps", "Deployment", has_all_replicas},
    {"apps", "StatefulSet", has_all_replicas},
    {"apps", "DaemonSet", runs_on_all_nodes},
    {"batch", "Job", is_complete},
    {"", "PersistentVolumeClaim", is_bound},
    {"", "Namespace", is_active},
    {"", "Pod", says_it_is_ready},
};

/* The groups of CRDs have a dot, and some end in k8s.io too. CRDs and APIServices themselves report by conditions. */
static bool is_built_in(const char *group)
{
    return !strchr(group, '.') ||
           gr_is_one_of(group, "admissionregistration.k8s.io", "certificates.k8s.io", "coordination.k8s.io",
                        "discovery.k8s.io", "events.k8s.io", "flowcontrol.apiserver.k8s.io", "networking.k8s.io",
                        "node.k8s.io", "rbac.authorization.k8s.io", "resource.k8s.io", "scheduling.k8s.io",
                        "storage.k8s.io");
}

static bool is_object_ready(const json_t *object)
{
    if (gr_get(object, "metadata", "deletionTimestamp") || lags(object, gr_get(object, "status")))
        return false;

    const char *api_version = gr_get_text(object, "apiVersion");
    const char *slash = strchr(api_version, '/');
    char group[256];
    gr_print(group, sizeof group, "%.*s", slash ? (int)(slash - api_version) : 0, api_version);

    gr_each_of(test, tests, GR_COUNT(tests))
        if (gr_streq(test->group, group) && gr_streq(test->kind, gr_get_str(object, "kind")))
            return test->is_ready(object);
    return is_built_in(group) || says_it_is_ready(object);
}

static value readiness_of(struct gr_cel_run *run, value any)
{
    if (any.type == CEL_NULL || (any.type == CEL_OPTIONAL && any.count == 0))
        return BOOL(false);
    if (any.type == CEL_OPTIONAL)
        return readiness_of(run, any.items[0]);

    if (any.type == CEL_LIST) {
        each_member(at, any) {
            value item = gr_cel_charge(run, 1) ? readiness_of(run, at.item) : STOPPED;
            if (is_error(item) || !item.b)
                return item;
        }
        return BOOL(true);
    }

    json_auto_t *object = any.json ? gr_share_new(any.json) : gr_cel_json_new(run, any, run->fatal);
    if (!*gr_get_text(object, "apiVersion") || !*gr_get_text(object, "kind"))
        return gr_cel_error(run, "ready() takes an object with an apiVersion and a kind, a list of those, or null");
    return BOOL(is_object_ready(object));
}

static value ready(const struct call *call)
{
    return readiness_of(call->run, call->args[0]);
}

static json_t *with_sorted_keys_new(const json_t *source)
{
    if (json_is_array(source)) {
        json_t *items = json_array();
        gr_each(item, source)
            json_array_append_new(items, with_sorted_keys_new(item));
        return items;
    }
    if (!json_is_object(source))
        return gr_share_new(source);

    json_auto_t *keys = json_array();
    gr_each_field(field, source)
        json_array_append_new(keys, json_stringn_nocheck(field.key, field.key_len));
    gr_list_sort(keys, gr_compare_strings);

    json_t *sorted = json_object();
    gr_each(key, keys) {
        struct gr_field field = {.key = json_string_value(key), .key_len = json_string_length(key)};
        gr_put_same(sorted, &field, with_sorted_keys_new(gr_get_same(source, &field)));
    }
    return sorted;
}

/* The keys are sorted, so that equal values give equal text, and so equal hashes. */
static value encode(const struct call *call)
{
    struct gr_cel_run *run = call->run;
    gr_error *fatal = run->fatal;
    json_auto_t *json = gr_cel_json_new(run, call->args[0], fatal);
    if (!json)
        return run->stopped ? STOPPED : gr_cel_error(run, "%s", fatal->text);

    json_auto_t *sorted = with_sorted_keys_new(json);
    struct gr_buf text = {0};
    gr_json_write(&text, sorted);
    return gr_cel_take_text(run, CEL_STRING, &text);
}

static value sha256(const struct call *call)
{
    value input = call->args[0];
    if (!gr_cel_charge(call->run, input.len / BYTES_PER_COST))
        return STOPPED;

    struct gr_buf hex = {0};
    gr_buf_add_sha256_hex(&hex, input.text, input.len);
    return gr_cel_take_text(call->run, CEL_STRING, &hex);
}

/* A key as one step of a JSON Pointer. */
static value escape_key(const struct call *call)
{
    gr_auto_buf pointer = {0};
    gr_pointer_add(&pointer, call->args[0].text, call->args[0].len);
    size_t slash_len = MIN(pointer.len, 1); /* it is empty if memory has run out */
    return gr_cel_copy_text(call->run, CEL_STRING, gr_buf_text(&pointer) + slash_len, pointer.len - slash_len);
}

const struct function gr_cel_objects[] = {
    {"ready", "*", "b", .evaluate = ready},
    {"json.encode", "*", "s", .evaluate = encode},
    {"jsonpatch.escapeKey", "s", "s", .evaluate = escape_key},
    {"hash.sha256", "s", "s", .evaluate = sha256},
    {"hash.sha256", "y", "s", .evaluate = sha256},
    {0},
};
