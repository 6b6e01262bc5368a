/* The one change of membership that is under way, as JSON in an annotation:
 *   {"create": NAME, "template": {apiVersion, kind, name}, "clone": {apiVersion, kind}, "failureDomain": D,
 *    "cloned": true once the clone has been seen}
 *   {"remove": NAME, "why": "dead" | "surplus" | "retired" | "unjoined" | "deleted"}
 * and the condition that says why no change is made. */
#include <grapnel/json/text.h>

#include "etcd.h"

json_t *gr_etcd_note_new(const json_t *object, const char *annotation)
{
    const char *text = gr_or(gr_get_annotation(object, annotation), "");
    gr_error ignored;
    return gr_json_read_new(text, strlen(text), NULL, &ignored);
}

const json_t *gr_etcd_get_intent(struct etcd *e)
{
    return gr_put_in_session(e->kube, gr_etcd_note_new(e->as_read, INTENT));
}

struct gr_ref gr_etcd_clone_ref(const struct etcd *e, const json_t *intent)
{
    return (struct gr_ref){
        .api_version = gr_get_text(intent, "clone", "apiVersion"),
        .kind = gr_get_text(intent, "clone", "kind"),
        .namespace = gr_namespace_of(e->as_read),
        .name = gr_get_text(intent, "create"),
    };
}

void gr_etcd_put_note(json_t *object, const char *annotation, const json_t *note)
{
    gr_auto_buf text = {0};
    gr_json_write(&text, note);
    gr_set_text(object, text.data, "metadata", "annotations", annotation);
}

const json_t *gr_etcd_record(struct etcd *e, json_t *intent, gr_error *err)
{
    json_auto_t *edited = gr_json_copy(e->as_read);
    gr_etcd_put_note(edited, INTENT, gr_put_in_session(e->kube, intent));
    e->pass->object = e->as_read;
    return gr_kube_replace(e->kube, &e->pass->object, edited, NULL, err) ? intent : NULL;
}

bool gr_etcd_confirm(struct etcd *e, const json_t *intent, gr_error *err)
{
    if (e->kube->session->dry_run)
        return true;
    if (!gr_kube_reread(e->kube, &e->pass->object, err))
        return false;
    /* With --cascade=orphan the members run on. A new one would join them, and then be collected. */
    if (gr_is_deleting(e->pass->object))
        return gr_fail(err, GR_CONFLICT, "it was deleted meanwhile");

    json_auto_t *recorded = gr_etcd_note_new(e->pass->object, INTENT);
    if (!gr_json_equal(recorded, intent))
        return gr_fail(err, GR_CONFLICT, "another pass has dealt with this change");
    return true;
}

struct succession {
    const json_t *intent, *note;
    const char *annotation;
};

static void succeed(json_t *object, const void *argument)
{
    const struct succession *s = argument;
    json_auto_t *recorded = gr_etcd_note_new(object, INTENT);
    if (!gr_json_equal(recorded, s->intent))
        return;
    gr_remove(object, "metadata", "annotations", INTENT);
    if (s->note)
        gr_etcd_put_note(object, s->annotation, s->note);
}

bool gr_etcd_exchange(struct etcd *e, const json_t *intent, const char *annotation, const json_t *note, gr_error *err)
{
    struct succession s = {intent, note, annotation};
    e->changed = true;
    return gr_kube_edit(e->kube, &e->pass->object, (struct gr_edit){succeed, .argument = &s}, err);
}

bool gr_etcd_drop(struct etcd *e, const json_t *intent, gr_error *err)
{
    return gr_etcd_exchange(e, intent, NULL, NULL, err);
}

bool gr_etcd_block(struct etcd *e, const char *reason, const char *fmt, ...)
{
    char message[sizeof e->pass->message];
    va_list args;
    va_start(args, fmt);
    gr_vprint(message, sizeof message, fmt, args);
    va_end(args);
    gr_capi_mark_false(e->draft, UNBLOCKED, reason, "Warning", "%s", message);
    return gr_pass_wait(e->pass, e->options->retry_interval_ms, "%s", message);
}

bool gr_etcd_report(struct etcd *e, const char *reason, const gr_error *err)
{
    if (err->kind == GR_CONFLICT) /* another pass was quicker, and nothing is wrong */
        return false;
    gr_capi_mark_false(e->draft, UNBLOCKED, reason, "Error", "%s", err->text);
    gr_kube_event(e->kube, e->as_read, GR_WARNING, reason, err->text);
    return false;
}
