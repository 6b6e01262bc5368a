/* Gives up on a member that has no Machine yet. A request to create one of its objects may still be on its way,
 * so a note takes the intent's place, {apiVersion, kind, name, until}, and is acted on when its time is up. */
#include "etcd.h"

#include <inttypes.h>

#define ABANDONED "grapnel/etcd-abandoned-"

static const char *note_key(const struct etcd *etcd, const char *name)
{
    return gr_kube_format(etcd->kube, ABANDONED "%016" PRIx64, gr_hash(name, strlen(name)));
}

bool gr_etcd_abandon(struct etcd *etcd, const json_t *intent, gr_error *err)
{
    struct gr_ref clone = gr_etcd_clone_ref(etcd, intent);
    json_auto_t *note = json_pack("{s:s, s:s, s:s, s:s}", "apiVersion", clone.api_version, "kind", clone.kind,
                                  "name", clone.name, "until", gr_format_time(gr_pass_landing_time(etcd->pass)).text);
    const char *key = note_key(etcd, clone.name);
    if (!gr_etcd_exchange(etcd, intent, key, note, err))
        return false;
    if (!gr_get_annotation(etcd->pass->object, key)) /* another pass went on with the member first */
        return true;

    gr_pass_wait(etcd->pass, 0, "gave up creating Machine %s", clone.name);
    return gr_etcd_withdraw(etcd, clone, err);
}

/* Whoever can edit the EtcdadmCluster can write a note, so it reaches only what that owns and no Machine took up. */
static bool delete_if_stray(struct etcd *etcd, struct gr_ref ref, gr_error *err)
{
    const json_t *object;
    if (!gr_kube_find(etcd->kube, ref, &object, err))
        return err->kind == GR_NO_KIND;
    if (!gr_is_owned_by(object, etcd->as_read) || gr_get_controller(object) || !gr_etcd_has_our_labels(etcd, object))
        return true;

    etcd->changed = true;
    return gr_kube_remove(etcd->kube, object, err);
}

bool gr_etcd_withdraw(struct etcd *etcd, struct gr_ref clone, gr_error *err)
{
    const json_t *machine;
    if (!gr_kube_find(etcd->kube, (struct gr_ref){GR_CAPI, "Machine", clone.namespace, clone.name}, &machine, err))
        return false;
    if (machine)
        return true;

    if (!delete_if_stray(etcd, clone, err))
        return false;
    return delete_if_stray(etcd, config_ref_beside(clone), err);
}

static bool is_latecomer(const struct etcd *etcd, const struct member *member)
{
    return has_traits(member, OWNED | INCOMPLETE, JOINED | DELETING) &&
           gr_get_annotation(etcd->as_read, note_key(etcd, gr_name_of(member->machine)));
}

struct member *gr_etcd_get_latecomer(const struct etcd *etcd)
{
    each_member(member, etcd)
        if (is_latecomer(etcd, member))
            return member;
    return NULL;
}

static bool is_due(const struct etcd *etcd, const json_t *note)
{
    int64_t until;
    if (!gr_parse_time(gr_get_str(note, "until"), &until, NULL) || until > gr_unix_now())
        return false;
    /* The note is what condemns a late Machine, so it stays until that is removed. */
    const struct member *member = gr_etcd_get_named(etcd, gr_get_text(note, "name"));
    return !member || !is_latecomer(etcd, member);
}

bool gr_etcd_clear_abandoned(struct etcd *etcd, gr_error *err)
{
    gr_each_field(annotation, gr_get(etcd->as_read, "metadata", "annotations")) {
        if (!gr_starts_with(annotation.key, ABANDONED))
            continue;
        json_auto_t *note = gr_etcd_note_new(etcd->as_read, annotation.key);
        if (!is_due(etcd, note))
            continue;

        struct gr_ref clone = {
            .api_version = gr_api_version_of(note),
            .kind = gr_kind_of(note),
            .namespace = gr_namespace_of(etcd->as_read),
            .name = gr_get_text(note, "name"),
        };
        if (!gr_etcd_withdraw(etcd, clone, err)) {
            if (err->kind != GR_FORBIDDEN && err->kind != GR_INVALID)
                return gr_wrap(err, "%s", annotation.key);
            gr_kube_event(etcd->kube, etcd->as_read, GR_WARNING, "CloneMayRemain",
                          err->text); /* a retry would not help */
        }
        gr_remove(etcd->draft, "metadata", "annotations", annotation.key);
    }
    return true;
}
