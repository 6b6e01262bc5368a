/* Reads the inputs and builds the NativePodNetwork. No I/O. */
#include "npn.h"

#include <ctype.h>

enum {
    MAX_PODS = 110,
    MAX_IDS = 5,
    MAX_INSTANCE_ID = 128
};

static json_t *cni_type_new(const char *text, gr_error *err)
{
    if (gr_is_one_of(text, "OCI_VCN_IP_NATIVE", "FLANNEL_OVERLAY"))
        return gr_string_new(text);
    gr_fail(err, GR_INVALID, "must be OCI_VCN_IP_NATIVE or FLANNEL_OVERLAY");
    return NULL;
}

static json_t *pod_count_new(const char *text, gr_error *err)
{
    int64_t count;
    if (isdigit((unsigned char)*text) && gr_parse_int(text, 1, MAX_PODS, &count))
        return json_integer(count);
    gr_fail(err, GR_INVALID, "must be a whole number from 1 to %d", MAX_PODS);
    return NULL;
}

static json_t *id_list_new(const char *text, gr_error *err)
{
    json_auto_t *ids = json_array();
    gr_autofree char *copy = gr_text_copy(text);
    for (char *rest = copy; rest;) {
        /* These characters suggest a list that was written in some other syntax. */
        const char *id = gr_trim(strsep(&rest, ","));
        if (!*id || strpbrk(id, " \t\r\n\"'[];") || json_array_size(ids) == MAX_IDS) {
            gr_fail(err, GR_INVALID, "must be 1 to %d OCIDs, separated by commas", MAX_IDS);
            return NULL;
        }
        json_array_append_new(ids, gr_string_new(id));
    }
    return gr_steal(ids);
}

/* Most releases of the provider lack these fields, so each has an annotation too. The CNI type comes first. */
static const struct input {
    const char *annotation;
    bool on_machine; /* otherwise on the OCICluster */
    const char *const *field;
    const char *npn_field;
    json_t *(*parse)(const char *text, gr_error *err);
} inputs[] = {
    {NPN_ANNOTATION_PREFIX "cni-type", .field = GR_STRINGS("spec", "networkSpec", "cniType"), .parse = cni_type_new},
    {NPN_ANNOTATION_PREFIX "max-pod-count", .on_machine = true, .field = GR_STRINGS("spec", "maxPodCount"),
     .npn_field = "maxPodCount", .parse = pod_count_new},
    {NPN_ANNOTATION_PREFIX "pod-subnet-ids", .on_machine = true, .field = GR_STRINGS("spec", "podSubnetIds"),
     .npn_field = "podSubnetIds", .parse = id_list_new},
    {NPN_ANNOTATION_PREFIX "pod-nsg-ids", .on_machine = true, .field = GR_STRINGS("spec", "podNsgIds"),
     .npn_field = "networkSecurityGroupIds", .parse = id_list_new},
};

static json_t *annotation_value_new(const struct input *input, const json_t *value, gr_error *err)
{
    gr_autofree char *text = gr_text_copy(gr_is_plain_string(value) ? json_string_value(value) : "");
    if (!text) {
        gr_fail_memory(err);
        return NULL;
    }

    json_t *parsed = input->parse(gr_trim(text), err);
    if (!parsed)
        gr_wrap(err, "metadata.annotations[%s]: Invalid value: \"%.200s\"", input->annotation,
                gr_or(json_string_value(value), ""));
    return parsed;
}

bool gr_npn_check_annotation(const char *kind, const char *key, const json_t *value, gr_error *err)
{
    const char *known[GR_COUNT(inputs) + 1] = {0};
    for (size_t i = 0; i < GR_COUNT(inputs); i++)
        known[i] = inputs[i].annotation;
    int found = gr_index_of(key, known);
    if (found < 0)
        return gr_fail(err, GR_INVALID, "metadata.annotations[%s]: no such annotation%s", key,
                       gr_suggest("", key, known).text);
    if (inputs[found].on_machine != gr_streq(kind, "OCIMachine"))
        return gr_fail(err, GR_INVALID, "metadata.annotations[%s]: belongs on the %s", key,
                       inputs[found].on_machine ? "OCIMachine" : "OCICluster");
    json_auto_t *parsed = annotation_value_new(&inputs[found], value, err);
    return parsed != NULL;
}

/* The field wins over the annotation. *out stays NULL if neither is set. */
static bool read_input(const struct input *input, const json_t *object, json_t **out, gr_error *err)
{
    const json_t *field = gr_get_at(object, gr_path_of(input->field));
    bool is_zero = json_is_integer(field) && json_integer_value(field) == 0; /* as Go writes an unset number */
    if (!gr_is_blank(field) && !is_zero) {
        *out = gr_share_new(field);
        return true;
    }

    const json_t *annotation = gr_get(object, "metadata", "annotations", input->annotation);
    if (!annotation)
        return true;
    *out = annotation_value_new(input, annotation, err);
    return *out != NULL;
}

bool gr_npn_is_enabled(const json_t *infrastructure, bool *enabled, gr_error *err)
{
    json_auto_t *cni_type = NULL;
    if (!read_input(&inputs[0], infrastructure, &cni_type, err))
        return gr_wrap(err, "%s", gr_describe(gr_ref_of(infrastructure)).text);

    *enabled = gr_streq(json_string_value(cni_type), "OCI_VCN_IP_NATIVE");
    return true;
}

/* A network is named after the last part of its instance's OCID. */
bool gr_npn_locate(const json_t *machine, struct gr_ref *out, gr_error *err)
{
    const char *id = gr_get_text(machine, "spec", "instanceId");
    const char *dot = strrchr(id, '.');
    *out = (struct gr_ref){
        .api_version = "oci.oraclecloud.com/v1beta1",
        .kind = "NativePodNetwork",
        .name = dot ? dot + 1 : id,
    };
    if (!gr_is_dns_name(out->name) || strlen(id) > MAX_INSTANCE_ID)
        return gr_fail(err, GR_INVALID,
                       "spec.instanceId \"%.200s\" must be at most %d characters and end in a lower-case DNS name", id,
                       MAX_INSTANCE_ID);
    return true;
}

/* An annotation was checked as it was parsed. This is for a value that came from a field. */
static bool is_within_limits(const struct input *input, const json_t *value, gr_error *err)
{
    if (json_array_size(value) > MAX_IDS)
        return gr_fail(err, GR_INVALID, "spec.%s has more than %d items", input->field[1], MAX_IDS);
    if (json_is_integer(value) && (json_integer_value(value) < 1 || json_integer_value(value) > MAX_PODS))
        return gr_fail(err, GR_INVALID, "spec.%s must be from 1 to %d", input->field[1], MAX_PODS);
    return true;
}

json_t *gr_npn_new(const json_t *machine, gr_error *err)
{
    struct gr_ref ref;
    if (!gr_npn_locate(machine, &ref, err))
        return NULL;
    json_auto_t *network = gr_object_new(ref);
    gr_set_text(network, gr_get_str(machine, "spec", "instanceId"), "spec", "id");

    gr_each_of(input, inputs, GR_COUNT(inputs)) {
        if (!input->on_machine)
            continue;
        json_auto_t *value = NULL;
        if (!read_input(input, machine, &value, err) || !is_within_limits(input, value, err))
            return NULL;
        gr_put(network, gr_steal(value), "spec", input->npn_field);
    }

    gr_put(network, json_pack("[s]", "IPv4"), "spec", "ipFamilies");
    return gr_steal(network);
}
