/* Takes an install out of a cluster, in an order that leaves nothing stuck. */
#include <grapnel/base/clock.h>

#include "internal.h"

enum {
    PAUSE_MS = 200
};

struct removal {
    struct gr_kube *kube;
    const struct gr_setup *setup;
    const struct gr_install *install;
};

/* The API server goes on calling a webhook for a moment after its registration is gone,
 * and Pods take a while to stop. Both show as GR_UNAVAILABLE. */
static bool persist(struct removal *r, bool (*step)(struct removal *r, gr_error *err), gr_error *err)
{
    while (!step(r, err)) {
        if (err->kind != GR_UNAVAILABLE || gr_now_ms() + GR_SECOND >= r->kube->session->deadline)
            return false;
        gr_sleep_ms(PAUSE_MS);
    }
    return true;
}

/* An object of the same name that lacks the install's labels is someone else's. */
static bool remove_part(const struct removal *r, const struct part *part, gr_error *err)
{
    json_auto_t *ours = gr_part_new(part, r->install);
    const json_t *stored = gr_kube_get_metadata(r->kube, gr_ref_of(ours), err);
    if (!stored)
        return err->kind == GR_NOT_FOUND || err->kind == GR_NO_KIND;
    json_auto_t *selector = json_pack("{s:o}", "matchLabels", gr_install_labels_new(r->install));
    if (gr_selector_matches(selector, gr_get(stored, "metadata", "labels")))
        return gr_is_deleting(stored) || gr_kube_remove(r->kube, stored, err);
    return gr_index_of(part->kind, gr_registration_kinds) < 0 ||
           gr_fail(err, GR_FORBIDDEN, "%s lacks the label %s=%s; if it is this install's, delete it yourself",
                   gr_describe(gr_ref_of(stored)).text, GR_INSTANCE_LABEL, r->install->name);
}

static bool is_active(const struct part *part)
{
    return gr_streq(part->kind, "Deployment") || gr_index_of(part->kind, gr_registration_kinds) >= 0;
}

/* In the reverse of the order of applying, so the registrations go first. */
static bool remove_parts(const struct removal *r, bool active, gr_error *err)
{
    size_t count = 0;
    while (gr_install_parts[count].kind)
        count++;
    for (; count; count--)
        if (is_active(&gr_install_parts[count - 1]) == active && !remove_part(r, &gr_install_parts[count - 1], err))
            return false;
    return true;
}

static bool stop_serving(struct removal *r, gr_error *err)
{
    return remove_parts(r, true, err);
}

static bool remove_the_rest(struct removal *r, gr_error *err)
{
    return remove_parts(r, false, err);
}

/* A Pod that still runs would put the finalizers back. */
static bool check_pods_are_gone(struct removal *r, gr_error *err)
{
    json_auto_t *selector = json_pack("{s:o}", "matchLabels", gr_install_labels_new(r->install));
    const json_t *pods = gr_kube_list(r->kube, (struct gr_ref){"v1", "Pod", .namespace = r->install->namespace},
                                      selector, err);
    gr_each(pod, r->kube->session->dry_run ? NULL : pods)
        if (!gr_is_one_of(gr_get_text(pod, "status", "phase"), "Succeeded", "Failed"))
            return gr_fail(err, GR_UNAVAILABLE, "%s has not stopped; run uninstall again when it has",
                           gr_describe(gr_ref_of(pod)).text);
    return pods != NULL;
}

static void drop_finalizers(json_t *object, const void *finalizers)
{
    gr_each(finalizer, finalizers)
        gr_remove_finalizer(object, json_string_value(finalizer));
}

struct release {
    struct gr_kube *kube;
    const json_t *finalizers; /* of the kind that is being listed */
};

static bool release_object(const json_t *item, void *context, gr_error *err)
{
    const struct release *release = context;
    struct gr_edit edit = {.apply = drop_finalizers, .argument = release->finalizers};
    return gr_kube_edit(release->kube, &item, edit, err) || err->kind == GR_NOT_FOUND;
}

bool gr_release_objects(struct gr_kube *kube, const struct gr_resource_set *held, gr_error *err)
{
    gr_each_of(resource, held->items, held->count) {
        struct release release = {.kube = kube, .finalizers = resource->finalizers};
        struct gr_ref kind = {resource->api_version, .kind = resource->plural};
        struct gr_list list = {.of = kind, .visit = release_object, .context = &release};
        if (!gr_kube_visit(kube, &list, err) && err->kind != GR_NO_KIND)
            return false;
    }
    return true;
}

static bool release_all(struct removal *r, gr_error *err)
{
    gr_each_of(unit, r->setup->units, r->setup->unit_count)
        if (!gr_release_objects(r->kube, &(*unit)->needs.held, err))
            return false;
    return true;
}

/* Under a wrong name or namespace, the finalizers would be taken from an install that still runs. */
static bool check_it_is_there(const struct removal *r, gr_error *err)
{
    const struct gr_install *install = r->install;
    const json_t *binding, *account;
    if (!gr_kube_find(r->kube, (struct gr_ref){RBAC_API, "ClusterRoleBinding", .name = install->name}, &binding, err) ||
        !gr_kube_find(r->kube, (struct gr_ref){"v1", "ServiceAccount", install->namespace, install->name}, &account,
                      err))
        return false;
    const char *home = gr_get_str(gr_get_item(gr_get(binding, "subjects"), "name", install->name), "namespace");
    if (home && !gr_streq(home, install->namespace))
        return gr_fail(err, GR_INVALID, "install %s is in namespace %s; give that as --namespace", install->name, home);
    return binding || account ||
           gr_fail(err, GR_NOT_FOUND, "no install is named %s; see --name, or --force to remove the finalizers anyway",
                   install->name);
}

bool gr_uninstall(struct gr_kube *kube, const struct gr_setup *setup, const struct gr_install *install, bool force,
                  gr_error *err)
{
    struct removal r = {kube, setup, .install = install};
    return (check_it_is_there(&r, err) || (force && err->kind == GR_NOT_FOUND)) && persist(&r, stop_serving, err) &&
           persist(&r, check_pods_are_gone, err) && persist(&r, release_all, err) &&
           persist(&r, remove_the_rest, err);
}
