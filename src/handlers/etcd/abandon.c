/* Gives up on a member that has no clone yet. A request to create that clone may still be on its way, so a
 * note takes the intent's place, {apiVersion, kind, name, until}, and is acted on when its time is up. */
#include "etcd.h"

#include <inttypes.h>

#define ABANDONED "grapnel/etcd-abandoned-"

bool gr_etcd_abandon(struct etcd *e, const json_t *intent, struct gr_ref clone, gr_error *err)
{
    json_auto_t *note = json_pack("{s:s, s:s, s:s, s:s}", "apiVersion", clone.api_version, "kind", clone.kind,
                                  "name", clone.name, "until", gr_format_time(gr_pass_landing_time(e->pass)).text);
    const char *key = gr_keep_format(e->kube, ABANDONED "%016" PRIx64, gr_hash(clone.name, strlen(clone.name)));
    return gr_etcd_exchange(e, intent, key, note, err);
}

bool gr_etcd_withdraw(struct etcd *e, const json_t *clone, gr_error *err)
{
    const json_t *machine;
    e->changed = true;
    return gr_kube_find(e->kube, (struct gr_ref){GR_CAPI, "Machine", gr_namespace_of(clone), gr_name_of(clone)},
                        &machine, err) &&
           (machine || gr_kube_remove(e->kube, clone, err));
}

/* Whoever can edit the EtcdadmCluster can write a note, so it reaches only what that owns and no Machine took up. */
static bool withdraw_if_landed(struct etcd *e, const json_t *note, gr_error *err)
{
    struct gr_ref ref = {
        gr_api_version_of(note), gr_kind_of(note), gr_namespace_of(e->as_read), gr_get_text(note, "name")};
    const json_t *clone;
    if (!gr_kube_find(e->kube, ref, &clone, err))
        return err->kind == GR_NO_KIND;
    bool is_stray = gr_is_owned_by(clone, e->as_read) && !gr_get_controller(clone) &&
                    gr_streq(gr_get_label(clone, ETCD_LABEL), gr_name_of(e->as_read));
    return !is_stray || gr_etcd_withdraw(e, clone, err);
}

bool gr_etcd_clear_abandoned(struct etcd *e, gr_error *err)
{
    gr_each_field(annotation, gr_get(e->as_read, "metadata", "annotations")) {
        if (!gr_starts_with(annotation.key, ABANDONED))
            continue;
        json_auto_t *note = gr_etcd_note_new(e->as_read, annotation.key);
        int64_t until;
        if (!gr_parse_time(gr_get_str(note, "until"), &until, NULL) || until > gr_unix_now())
            continue;
        if (!withdraw_if_landed(e, note, err)) {
            if (err->kind != GR_FORBIDDEN && err->kind != GR_INVALID)
                return gr_wrap(err, "%s", annotation.key);
            gr_kube_event(e->kube, e->as_read, GR_WARNING, "CloneMayRemain", err->text); /* a retry would not help */
        }
        gr_remove(e->draft, "metadata", "annotations", annotation.key);
    }
    return true;
}
