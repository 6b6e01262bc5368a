/* Registers an install in the CRDs that it converts for, and checks them. grapnel never owns such a CRD. */
#include "conversions.h"

#include <grapnel/install/crd_patch.h>
#include <grapnel/policy/conversion.h>
#include <grapnel/tls/rotator.h>

#include "parts.h"
#include "registration.h"

#define CONVERT_PATH "/convert"

/* A URL does not tell which install is behind it. This is none of the labels by which an install is pruned. */
#define CONVERTED_BY_LABEL "grapnel/converted-by"

struct gr_ref gr_crd_ref(const char *name)
{
    return (struct gr_ref){.api_version = GR_CRD_GROUP "/v1", .kind = GR_CRD_KIND, .name = name};
}

/* The nulls remove what the CRD has from an earlier webhook. A Service's caBundle is left to whoever keeps it. */
json_t *gr_crd_patch_new(const struct gr_install *install)
{
    json_t *client_config = gr_client_config_new(CONVERT_PATH, install);
    if (install->url) {
        gr_put(client_config, json_null(), "service");
        gr_put_default(client_config, json_null(), "caBundle");
    } else {
        gr_put(client_config, json_null(), "url");
    }

    json_t *ca_source = json_null();
    if (install->cert_manager)
        ca_source = gr_string_format_new("%s/%s", install->namespace, install->name);

    json_t *patch = json_object();
    gr_set_text(patch, install->name, "metadata", "labels", CONVERTED_BY_LABEL);
    gr_put(patch, ca_source, "metadata", "annotations", INJECT_CA_ANNOTATION);
    gr_set_text(patch, "Webhook", "spec", "conversion", "strategy");
    gr_list_add_once(gr_edit_list(patch, "spec", "conversion", "webhook", "conversionReviewVersions"), "v1");
    gr_put(patch, client_config, "spec", "conversion", "webhook", "clientConfig");
    return patch;
}

/* A server checks them. One with its own CA also keeps their caBundle up to date. */
void gr_add_crd_rule(json_t *rules, const struct gr_setup *setup, const struct gr_install *install)
{
    json_auto_t *names = gr_converted_crds_new(setup);

    /* A rule with no names would be for every CRD. */
    if (json_array_size(names) == 0)
        return;

    json_t *rule = json_pack("{s:[s], s:[s], s:O, s:[s]}",
                             "apiGroups", GR_CRD_GROUP,
                             "resources", "customresourcedefinitions",
                             "resourceNames", names,
                             "verbs", "get");
    if (gr_install_has_own_ca(install))
        gr_list_add_once(gr_edit(rule, "verbs"), "patch");
    json_array_append_new(rules, rule);
}

static const json_t *get_client_config(const json_t *crd)
{
    return gr_get(crd, "spec", "conversion", "webhook", "clientConfig");
}

static bool points_here(const json_t *crd, const struct gr_install *install)
{
    const json_t *config = get_client_config(crd);
    if (gr_get(config, "url"))
        return gr_streq(gr_get_label(crd, CONVERTED_BY_LABEL), install->name);
    return gr_calls_service(config, install->namespace, install->name);
}

static void check_registration(const json_t *crd, const struct gr_install *install, const json_t *bundle,
                               struct gr_findings *findings)
{
    const char *name = gr_name_of(crd);
    const json_t *config = get_client_config(crd);
    const char *path = gr_or(gr_get_str(config, "url"), gr_get_text(config, "service", "path"));
    bool takes_v1 = gr_list_has(gr_get(crd, "spec", "conversion", "webhook", "conversionReviewVersions"), "v1");
    if (!points_here(crd, install) || !gr_ends_with(path, CONVERT_PATH) || !takes_v1) {
        gr_findings_add(findings, "CRD %s is not converted by this install, and needs the patch that manifests --crd "
                                  "prints",
                        name);
        return;
    }

    /* A URL's certificate may come from a CA that the API server trusts already. */
    const json_t *stored_bundle = gr_get(config, "caBundle");
    if (gr_get(config, "url"))
        return;
    if (gr_is_blank(stored_bundle))
        gr_findings_add(findings, "CRD %s has no caBundle (a ready replica or cert-manager adds it)", name);
    else if (bundle && !gr_json_equal(stored_bundle, bundle))
        gr_findings_add(findings, "CRD %s lacks the Secret's CA", name);
}

bool gr_check_crd_registrations(struct gr_kube *kube, const struct gr_setup *setup, const struct gr_install *install,
                                const json_t *bundle, struct gr_missing *missing, gr_error *err)
{
    gr_each_of(unit, setup->units, setup->unit_count) {
        if (!(*unit)->converts)
            continue;

        const json_t *crd;
        if (!gr_kube_find(kube, gr_crd_ref((*unit)->name), &crd, err)) {
            if (err->kind != GR_FORBIDDEN)
                return false;
            gr_findings_add(&missing->rights, "may not get " GR_CRD_KIND " %s, to check it", (*unit)->name);
        } else if (crd) { /* one that is absent is reported as not served */
            check_registration(crd, install, bundle, &missing->registrations);
        }
    }
    return true;
}

static bool add_name(const json_t *crd, void *names, GR_UNUSED gr_error *err)
{
    gr_list_add_once(names, gr_name_of(crd));
    return true;
}

/* Whoever checks or removes an install that converts nothing need not have any right to CRDs. */
static bool add_labelled_crds(struct gr_kube *kube, const struct gr_install *install, json_t *names, gr_error *err)
{
    json_auto_t *selector = json_pack("{s:{s:s}}", "matchLabels", CONVERTED_BY_LABEL, install->name);
    struct gr_list labelled = {
        .of = gr_crd_ref(NULL),
        .selector = selector,
        .metadata_only = true,
        .visit = add_name,
        .context = names,
    };
    return gr_kube_visit(kube, &labelled, err) || err->kind == GR_FORBIDDEN;
}

bool gr_check_for_abandoned_crds(struct gr_kube *kube, const struct gr_setup *setup, const struct gr_install *install,
                                 struct gr_findings *findings, gr_error *err)
{
    json_auto_t *converted = gr_converted_crds_new(setup);
    json_auto_t *labelled = json_array();
    if (!add_labelled_crds(kube, install, labelled, err))
        return false;

    gr_each(name, labelled) {
        const json_t *crd = NULL;
        if (!gr_list_holds(converted, name) && !gr_kube_find(kube, gr_crd_ref(json_string_value(name)), &crd, err))
            return false;
        if (crd && points_here(crd, install))
            gr_findings_add(findings, "CRD %s points at this install, which has no Conversion for it", gr_name_of(crd));
    }
    return true;
}

bool gr_check_crd_schemas(struct gr_kube *kube, const struct gr_setup *setup, struct gr_findings *obstacles,
                          gr_error *err)
{
    json_auto_t *sentences = json_array();
    gr_each_of(unit, setup->units, setup->unit_count) {
        if (!(*unit)->converts)
            continue;

        const json_t *crd;
        bool is_read = gr_kube_find(kube, gr_crd_ref((*unit)->name), &crd, err);
        if (!is_read && err->kind != GR_FORBIDDEN)
            return false;
        if (is_read && crd)
            gr_compare_conversion(*unit, crd, sentences);
    }

    gr_each(sentence, sentences)
        gr_findings_add(obstacles, "%s", json_string_value(sentence));
    return true;
}

bool gr_check_no_crd_points_here(struct gr_kube *kube, const struct gr_setup *setup, const struct gr_install *install,
                                 gr_error *err)
{
    json_auto_t *names = gr_converted_crds_new(setup);
    if (!add_labelled_crds(kube, install, names, err))
        return false;

    gr_auto_buf pointing = {0};
    gr_each(name, names) {
        const json_t *crd;
        if (!gr_kube_find(kube, gr_crd_ref(json_string_value(name)), &crd, err))
            return false;
        if (!points_here(crd, install))
            continue;
        gr_buf_separate(&pointing, ", ");
        gr_buf_add_text(&pointing, gr_name_of(crd));
    }

    if (gr_memory_failed())
        return gr_fail_memory(err);
    if (pointing.len == 0)
        return true;
    return gr_fail(err, GR_CONFLICT,
                   "this install converts for CRD %.600s, whose objects could not be read without it; first change "
                   "spec.conversion there, and remove the label " CONVERTED_BY_LABEL,
                   pointing.data);
}
