/* The Pods that serve in a cluster, and what surrounds them. */
#include <grapnel/json/document.h>

#include "internal.h"

#define MOUNTS "/run/grapnel"

enum {
    PROBE_PORT = 8080,
    NOBODY = 65532
};

void gr_fill_config_map(json_t *object, const struct gr_setup *setup, GR_UNUSED const struct gr_install *install)
{
    gr_auto_buf text = {0};
    gr_error ignored; /* it can only be a lack of memory, which marks the thread */
    for (size_t i = 0; i < setup->unit_count; i++) {
        gr_buf_separate(&text, "---\n");
        gr_yaml_write(&text, setup->units[i]->document, &ignored);
    }
    gr_set_text(object, text.data, "data", "config.yaml");
}

void gr_fill_service(json_t *object, GR_UNUSED const struct gr_setup *setup, const struct gr_install *install)
{
    json_t *spec = json_pack("{s:o, s:[{s:s, s:i, s:s}, {s:s, s:i, s:s}]}",
                             "selector", gr_install_labels_new(install),
                             "ports",
                             "name", "https", "port", GR_SERVICE_PORT, "targetPort", "https",
                             "name", "metrics", "port", PROBE_PORT, "targetPort", "metrics");
    gr_put(object, spec, "spec");
}

void gr_fill_disruption_budget(json_t *object, GR_UNUSED const struct gr_setup *setup, const struct gr_install *install)
{
    json_t *spec = json_pack("{s:i, s:s, s:{s:o}}",
                             "maxUnavailable", 1, "unhealthyPodEvictionPolicy", "AlwaysAllow",
                             "selector", "matchLabels", gr_install_labels_new(install));
    gr_put(object, spec, "spec");
}

json_t *gr_serve_arguments_new(const struct gr_install *install)
{
    json_t *tls = install->cert_manager
                      ? gr_string_new("--tls-dir=" MOUNTS "/tls")
                      : gr_string_format_new("--tls-secret=%s/%s-tls", install->namespace, install->name);
    json_t *arguments = json_pack("[s, s, o, o, o, o, o, s, o]",
                                  "serve", "--config=" MOUNTS "/config",
                                  gr_string_format_new("--config-map=%s/%s", install->namespace, install->name),
                                  gr_string_format_new("--name=%s", install->name),
                                  gr_string_format_new("--own-namespace=%s", install->namespace),
                                  gr_string_format_new("--listen=:%d", GR_SERVICE_PORT),
                                  gr_string_format_new("--probe-listen=:%d", PROBE_PORT),
                                  "--drain-delay=5s", tls);
    json_array_extend(arguments, (json_t *)install->arguments);
    return arguments;
}

static json_t *probe_new(const char *path, int period_s, int failures)
{
    return json_pack("{s:{s:s, s:s}, s:i, s:i, s:i}",
                     "httpGet", "path", path, "port", "metrics",
                     "periodSeconds", period_s, "timeoutSeconds", 3, "failureThreshold", failures);
}

/* There is no CPU limit, since throttling would delay every write to the cluster. */
static json_t *container_new(const struct gr_install *install)
{
    return json_pack("{s:s, s:s, s:o, s:[{s:s, s:i}, {s:s, s:i}], s:o, s:o, s:o, s:{s:{s:s, s:s}, s:{s:s}},"
                     " s:{s:b, s:b, s:{s:[s]}}}",
                     "name", "grapnel", "image", install->image, "args", gr_serve_arguments_new(install),
                     "ports",
                     "name", "https", "containerPort", GR_SERVICE_PORT,
                     "name", "metrics", "containerPort", PROBE_PORT,
                     "startupProbe", probe_new("/healthz", 1, 120),
                     "livenessProbe", probe_new("/healthz", 10, 3),
                     "readinessProbe", probe_new("/readyz", 2, 2),
                     "resources", "requests", "cpu", "50m", "memory", "32Mi", "limits", "memory", "1Gi",
                     "securityContext", "allowPrivilegeEscalation", false, "readOnlyRootFilesystem", true,
                     "capabilities", "drop", "ALL");
}

/* Takes volume and folder. */
static void add_mount(json_t *pod, json_t *volume, json_t *folder)
{
    json_t *container = json_array_get(gr_get(pod, "containers"), 0);
    json_array_append_new(gr_edit_list(container, "volumeMounts"),
                          json_pack("{s:O, s:o, s:b}", "name", gr_get(volume, "name"), "mountPath", folder,
                                    "readOnly", true));
    json_array_append_new(gr_edit_list(pod, "volumes"), volume);
}

static json_t *secret_volume_new(json_t *name, json_t *secret)
{
    return json_pack("{s:o, s:{s:o}}", "name", name, "secret", "secretName", secret);
}

static void add_mounts(json_t *pod, const struct gr_install *install)
{
    add_mount(pod, json_pack("{s:s, s:{s:s}}", "name", "config", "configMap", "name", install->name),
              gr_string_new(MOUNTS "/config"));
    if (install->cert_manager)
        add_mount(pod, secret_volume_new(gr_string_new("tls"), gr_string_format_new("%s-serving", install->name)),
                  gr_string_new(MOUNTS "/tls"));
    gr_each(secret, install->secrets)
        add_mount(pod, secret_volume_new(gr_string_format_new("secret-%zu", gr_index(secret)), gr_share_new(secret)),
                  gr_string_format_new(MOUNTS "/secrets/%s", json_string_value(secret)));
}

static json_t *spread_new(const struct gr_install *install, const char *over)
{
    return json_pack("{s:s, s:i, s:s, s:{s:o}}",
                     "topologyKey", over, "maxSkew", 1, "whenUnsatisfiable", "ScheduleAnyway",
                     "labelSelector", "matchLabels", gr_install_labels_new(install));
}

/* Service links would put GRAPNEL_* variables in the environment, where flags are read. */
static json_t *pod_spec_new(const struct gr_install *install)
{
    json_t *pod = json_pack("{s:s, s:b, s:i, s:{s:b, s:i, s:i, s:{s:s}}, s:[o, o], s:[o]}",
                            "serviceAccountName", install->name,
                            "enableServiceLinks", false,
                            "terminationGracePeriodSeconds", 40,
                            "securityContext", "runAsNonRoot", true, "runAsUser", NOBODY, "runAsGroup", NOBODY,
                            "seccompProfile", "type", "RuntimeDefault",
                            "topologySpreadConstraints", spread_new(install, "kubernetes.io/hostname"),
                            spread_new(install, "topology.kubernetes.io/zone"),
                            "containers", container_new(install));
    add_mounts(pod, install);
    return pod;
}

void gr_fill_deployment(json_t *object, GR_UNUSED const struct gr_setup *setup, const struct gr_install *install)
{
    json_t *spec = json_pack("{s:i, s:{s:o}, s:{s:{s:i, s:i}}, s:{s:{s:o}, s:o}}",
                             "replicas", 2,
                             "selector", "matchLabels", gr_install_labels_new(install),
                             "strategy", "rollingUpdate", "maxUnavailable", 0, "maxSurge", 1,
                             "template", "metadata", "labels", gr_install_labels_new(install),
                             "spec", pod_spec_new(install));
    gr_put(object, spec, "spec");
}
