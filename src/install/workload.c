/* The Deployment that serves in a cluster, with its ConfigMap, its Service and its PodDisruptionBudget. */
#include <grapnel/json/document.h>

#include "parts.h"

#define CONFIG_FOLDER "/run/grapnel/config"
#define TLS_FOLDER "/run/grapnel/tls"
#define SECRETS_FOLDER "/run/grapnel/secrets"

enum {
    FIRST_UNPRIVILEGED_PORT = 1024,
    REPLICAS = 2,
    GRACE_PERIOD_S = 40,
    PROBE_TIMEOUT_S = 3
};

static const struct probe {
    const char *field;
    const char *path;
    int period_s;
    int failure_threshold;
} probes[] = {
    {"startupProbe", "/healthz", .period_s = 1, .failure_threshold = 120},
    {"livenessProbe", "/healthz", .period_s = 10, .failure_threshold = 3},
    {"readinessProbe", "/readyz", .period_s = 2, .failure_threshold = 2},
};

/* An object that was read from a cluster holds two more copies of itself. */
static void add_document(struct gr_buf *text, const json_t *document)
{
    json_auto_t *copy = gr_json_copy(document);
    json_t *metadata = gr_edit(copy, "metadata");
    gr_remove(metadata, "managedFields");
    gr_remove(gr_edit(metadata, "annotations"), "kubectl.kubernetes.io/last-applied-configuration");

    gr_error ignored; /* it can only be a lack of memory, which marks the thread */
    gr_buf_separate(text, "---\n");
    gr_yaml_write(text, copy, &ignored);
}

/* grapnel's own units come first, in running order, so that moving one to another file changes nothing here. */
static void add_documents(struct gr_buf *text, const struct gr_setup *setup)
{
    gr_each_of(unit, setup->units, setup->unit_count)
        if (!*(*unit)->origin.engine && !(*unit)->converts)
            add_document(text, (*unit)->document);
    gr_each(document, setup->documents)
        if (!gr_is_of_kind(document, "grapnel", "Rule"))
            add_document(text, document);
}

struct gr_name gr_config_hash(const struct gr_setup *setup)
{
    gr_auto_buf text = {0};
    add_documents(&text, setup);
    struct gr_name hash;
    gr_print(hash.text, sizeof hash.text, "%016llx", (unsigned long long)gr_hash(gr_buf_text(&text), text.len));
    return hash;
}

json_t *gr_config_data_new(const struct gr_setup *setup)
{
    gr_auto_buf text = {0};
    add_documents(&text, setup);
    json_t *data = json_object();
    gr_set_text(data, text.data, "config.yaml");
    return data;
}

void gr_fill_config_map(json_t *object, const struct gr_setup *setup, GR_UNUSED const struct gr_install *install)
{
    gr_set_text(object, gr_config_hash(setup).text, "metadata", "annotations", "grapnel/config-hash");
    gr_put(object, gr_config_data_new(setup), "data");
}

int gr_install_port(const struct gr_install *install)
{
    return install->port ? install->port : GR_DEFAULT_PORT;
}

/* The target is a name, so that old and new Pods both serve while a change of port rolls out. */
static json_t *service_port_new(const char *name, int number)
{
    return json_pack("{s:s, s:i, s:s}", "name", name, "port", number, "targetPort", name);
}

void gr_fill_service(json_t *object, GR_UNUSED const struct gr_setup *setup, const struct gr_install *install)
{
    gr_put(object, gr_install_labels_new(install), "spec", "selector");

    json_t *ports = gr_edit_list(object, "spec", "ports");
    json_array_append_new(ports, service_port_new("https", SERVICE_PORT));
    json_array_append_new(ports, service_port_new("metrics", GR_PROBE_PORT));
}

void gr_fill_disruption_budget(json_t *object, GR_UNUSED const struct gr_setup *setup, const struct gr_install *install)
{
    gr_put(object, json_integer(1), "spec", "maxUnavailable");
    gr_set_text(object, "AlwaysAllow", "spec", "unhealthyPodEvictionPolicy");
    gr_put(object, gr_install_selector_new(install), "spec", "selector");
}

static json_t *certificate_argument_new(const struct gr_install *install)
{
    if (install->cert_manager)
        return gr_string_new("--tls-dir=" TLS_FOLDER);
    return gr_string_format_new("--tls-secret=%s/%s" OWN_CA_SECRET_SUFFIX, install->namespace, install->name);
}

json_t *gr_serve_arguments_new(const struct gr_install *install)
{
    json_t *arguments = gr_strings_new(GR_STRINGS("serve", "--config=" CONFIG_FOLDER));
    json_array_append_new(arguments, gr_string_format_new("--config-map=%s/%s", install->namespace, install->name));
    json_array_append_new(arguments, gr_string_format_new("--name=%s", install->name));
    json_array_append_new(arguments, gr_string_format_new("--own-namespace=%s", install->namespace));
    json_array_append_new(arguments, gr_string_format_new("--listen=:%d", gr_install_port(install)));
    json_array_append_new(arguments, gr_string_format_new("--probe-listen=:%d", GR_PROBE_PORT));
    json_array_append_new(arguments, gr_string_new("--drain-delay=5s"));
    json_array_append_new(arguments, certificate_argument_new(install));
    if (install->with_audit)
        json_array_append_new(arguments, gr_string_new(AUDIT_FLAG "=10m"));

    for (const char *const *extra = install->extra_arguments; extra && *extra; extra++)
        json_array_append_new(arguments, gr_string_new(*extra));
    return arguments;
}

static json_t *probe_new(const struct probe *probe)
{
    return json_pack("{s:{s:s, s:s}, s:i, s:i, s:i}",
                     "httpGet", "path", probe->path, "port", "metrics",
                     "periodSeconds", probe->period_s,
                     "timeoutSeconds", PROBE_TIMEOUT_S,
                     "failureThreshold", probe->failure_threshold);
}

static json_t *container_new(const struct gr_install *install)
{
    json_t *container = json_pack("{s:s, s:s, s:o}",
                                  "name", CONTAINER_NAME,
                                  "image", install->image,
                                  "args", gr_serve_arguments_new(install));

    json_t *ports = gr_edit_list(container, "ports");
    json_array_append_new(ports, json_pack("{s:s, s:i}", "name", "https", "containerPort", gr_install_port(install)));
    json_array_append_new(ports, json_pack("{s:s, s:i}", "name", "metrics", "containerPort", GR_PROBE_PORT));

    gr_each_of(probe, probes, GR_COUNT(probes))
        gr_put(container, probe_new(probe), probe->field);

    /* There is no CPU limit, since throttling would delay every write to the cluster. */
    gr_set_text(container, "50m", "resources", "requests", "cpu");
    gr_set_text(container, "32Mi", "resources", "requests", "memory");
    gr_set_text(container, "1Gi", "resources", "limits", "memory");

    gr_put(container, json_false(), "securityContext", "allowPrivilegeEscalation");
    gr_put(container, json_true(), "securityContext", "readOnlyRootFilesystem");
    gr_list_add_once(gr_edit_list(container, "securityContext", "capabilities", "drop"), "ALL");
    return container;
}

/* Adds the volume to the Pod, and mounts it in the Pod's one container. */
static void put_volume(json_t *pod_spec, json_t *volume, const char *folder)
{
    json_t *container = json_array_get(gr_get(pod_spec, "containers"), 0);
    json_t *mount = json_pack("{s:O, s:s, s:b}", "name", gr_get(volume, "name"), "mountPath", folder, "readOnly", true);
    json_array_append_new(gr_edit_list(container, "volumeMounts"), mount);
    json_array_append_new(gr_edit_list(pod_spec, "volumes"), volume);
}

static json_t *secret_volume_new(const char *name, const char *secret)
{
    return json_pack("{s:s, s:{s:s}}", "name", name, "secret", "secretName", secret);
}

static void add_volumes(json_t *pod_spec, const struct gr_install *install)
{
    json_t *config = json_pack("{s:s, s:{s:s}}", "name", "config", "configMap", "name", install->name);
    put_volume(pod_spec, config, CONFIG_FOLDER);

    if (install->cert_manager) {
        gr_autofree char *secret = gr_format_new("%s" CERT_MANAGER_SECRET_SUFFIX, install->name);
        put_volume(pod_spec, secret_volume_new("tls", secret), TLS_FOLDER);
    }

    /* These volumes are numbered, because a Secret's name may be longer than a volume's, and may have dots. */
    const char *const *secrets = install->mounted_secrets;
    for (size_t i = 0; secrets && secrets[i]; i++) {
        gr_autofree char *name = gr_format_new("secret-%zu", i);
        gr_autofree char *folder = gr_format_new(SECRETS_FOLDER "/%s", secrets[i]);
        put_volume(pod_spec, secret_volume_new(name, secrets[i]), folder);
    }
}

static json_t *spread_constraint_new(const struct gr_install *install, const char *topology_key)
{
    return json_pack("{s:s, s:i, s:s, s:o}",
                     "topologyKey", topology_key,
                     "maxSkew", 1,
                     "whenUnsatisfiable", "ScheduleAnyway",
                     "labelSelector", gr_install_selector_new(install));
}

/* It names no user, because OpenShift assigns one and refuses any other. Elsewhere the image's applies. */
static json_t *pod_security_context_new(const struct gr_install *install)
{
    json_t *context = json_object();
    gr_put(context, json_true(), "runAsNonRoot");
    gr_set_text(context, "RuntimeDefault", "seccompProfile", "type");

    /* Unlike a capability, this works for a user other than root. The restricted level allows it. */
    int port = gr_install_port(install);
    if (port < FIRST_UNPRIVILEGED_PORT) {
        json_t *sysctl = json_pack("{s:s, s:o}",
                                   "name", "net.ipv4.ip_unprivileged_port_start",
                                   "value", gr_string_format_new("%d", port));
        json_array_append_new(gr_edit_list(context, "sysctls"), sysctl);
    }
    return context;
}

static json_t *pod_spec_new(const struct gr_install *install)
{
    json_t *spec = json_object();
    gr_set_text(spec, install->name, "serviceAccountName");

    /* Service links would put GRAPNEL_* variables in the environment, where flags are read. */
    gr_put(spec, json_false(), "enableServiceLinks");
    gr_put(spec, json_integer(GRACE_PERIOD_S), "terminationGracePeriodSeconds");

    gr_put(spec, pod_security_context_new(install), "securityContext");

    json_t *constraints = gr_edit_list(spec, "topologySpreadConstraints");
    json_array_append_new(constraints, spread_constraint_new(install, "kubernetes.io/hostname"));
    json_array_append_new(constraints, spread_constraint_new(install, "topology.kubernetes.io/zone"));

    json_array_append_new(gr_edit_list(spec, "containers"), container_new(install));
    add_volumes(spec, install);
    return spec;
}

void gr_fill_deployment(json_t *object, GR_UNUSED const struct gr_setup *setup, const struct gr_install *install)
{
    gr_put(object, json_integer(REPLICAS), "spec", "replicas");
    gr_put(object, gr_install_selector_new(install), "spec", "selector");
    gr_put(object, json_integer(0), "spec", "strategy", "rollingUpdate", "maxUnavailable");
    gr_put(object, json_integer(1), "spec", "strategy", "rollingUpdate", "maxSurge");
    gr_put(object, gr_install_labels_new(install), "spec", "template", "metadata", "labels");
    gr_put(object, pod_spec_new(install), "spec", "template", "spec");
}
