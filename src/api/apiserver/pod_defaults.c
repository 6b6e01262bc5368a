/* The defaults of a Pod's spec that depend on other fields. */
#include "defaults.h"

/* Only the characters after the registry are checked, which is where a placeholder such as ${IMAGE} fails. */
static bool is_repository(const char *name, const char *end)
{
    const char *slash = memchr(name, '/', (size_t)(end - name));
    const char *path = slash ? slash + 1 : name;
    return path < end && path + strspn(path, "abcdefghijklmnopqrstuvwxyz0123456789._-/") == end;
}

/* An image with neither a tag nor a digest has the tag latest. One that does not parse has no tag. */
static const char *get_pull_policy(const char *image)
{
    const char *end = strchrnul(image, '@');
    const char *colon = memrchr(image, ':', (size_t)(end - image));
    bool has_tag = colon && !memchr(colon, '/', (size_t)(end - colon));
    if (!is_repository(image, has_tag ? colon : end))
        return "IfNotPresent";

    bool is_latest;
    if (has_tag)
        is_latest = gr_streq(colon, ":latest") || gr_starts_with(colon, ":latest@");
    else
        is_latest = !*end;
    return is_latest ? "Always" : "IfNotPresent";
}

static void default_volume(json_t *volume)
{
    bool has_source = json_object_size(volume) > 1;
    if (!has_source)
        gr_fill(volume, json_object(), "emptyDir");

    json_t *image = gr_edit(volume, "image");
    gr_fill(image, gr_string_new(get_pull_policy(gr_get_text(image, "reference"))), "pullPolicy");
}

void gr_default_pod_spec(json_t *spec)
{
    gr_each_text(list, "initContainers", "containers", "ephemeralContainers")
        gr_each(container, gr_get(spec, *list))
            gr_fill(container, gr_string_new(get_pull_policy(gr_get_text(container, "image"))), "imagePullPolicy");
    gr_each(volume, gr_get(spec, "volumes"))
        default_volume(volume);

    /* serviceAccount is the old name of the same field. */
    gr_fill(spec, gr_share_new(gr_get(spec, "serviceAccount")), "serviceAccountName");
    gr_put(spec, gr_share_new(gr_get(spec, "serviceAccountName")), "serviceAccount");
}

void gr_default_pod(json_t *pod)
{
    json_t *spec = gr_edit(pod, "spec");
    gr_default_pod_spec(spec);
    gr_fill(spec, json_true(), "enableServiceLinks");
    if (gr_get_int(spec, "terminationGracePeriodSeconds") < 0)
        gr_put(spec, json_integer(1), "terminationGracePeriodSeconds");

    json_auto_t *containers = gr_containers_new(spec);
    gr_each(container, containers) {
        gr_fill_fields(container, gr_get(container, "resources", "limits"), "resources", "requests");
        if (!gr_get_bool(spec, "hostNetwork"))
            continue;
        gr_each(port, gr_get(container, "ports"))
            gr_fill(port, gr_share_new(gr_get(port, "containerPort")), "hostPort");
    }
}
