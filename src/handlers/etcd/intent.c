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

const json_t *gr_etcd_get_intent(struct etcd *etcd)
{
    return gr_put_in_session(etcd->kube, gr_etcd_note_new(etcd->as_read, INTENT));
}

struct gr_ref gr_etcd_clone_ref(const struct etcd *etcd, const json_t *intent)
{
    return (struct gr_ref){
        .api_version = gr_get_text(intent, "clone", "apiVersion"),
        .kind = gr_get_text(intent, "clone", "kind"),
        .namespace = gr_namespace_of(etcd->as_read),
        .name = gr_get_text(intent, "create"),
    };
}

void gr_etcd_put_note(json_t *object, const char *annotation, const json_t *note)
{
    gr_auto_buf text = {0};
    gr_json_write(&text, note);
    gr_set_text(object, text.data, "metadata", "annotations", annotation);
}

const json_t *gr_etcd_record(struct etcd *etcd, json_t *intent, gr_error *err)
{
    const json_t *kept = gr_put_in_session(etcd->kube, intent);
    json_auto_t *edited = gr_json_copy(etcd->as_read);
    gr_etcd_put_note(edited, INTENT, kept);

    /* It is written over the version from before the Machines were listed, since the decision rests on that list. */
    etcd->pass->object = etcd->as_read;
    if (!gr_kube_replace(etcd->kube, &etcd->pass->object, edited, NULL, err))
        return NULL;
    return kept;
}

bool gr_etcd_confirm(struct etcd *etcd, const json_t *intent, gr_error *err)
{
    if (etcd->kube->session->dry_run)
        return true;
    if (!gr_kube_reread(etcd->kube, &etcd->pass->object, err))
        return false;
    /* With --cascade=orphan the members run on. A new one would join them, and then be collected. */
    if (gr_is_deleting(etcd->pass->object))
        return gr_fail(err, GR_CONFLICT, "it was deleted meanwhile");

    json_auto_t *recorded = gr_etcd_note_new(etcd->pass->object, INTENT);
    if (!gr_json_equal(recorded, intent))
        return gr_fail(err, GR_CONFLICT, "another pass has dealt with this change");
    return true;
}

struct exchange {
    const json_t *intent;
    const char *annotation;
    const json_t *note; /* or NULL */
};

static void apply_exchange(json_t *object, const void *argument)
{
    const struct exchange *exchange = argument;
    json_auto_t *recorded = gr_etcd_note_new(object, INTENT);
    if (!gr_json_equal(recorded, exchange->intent))
        return;

    gr_remove(object, "metadata", "annotations", INTENT);
    if (exchange->note)
        gr_etcd_put_note(object, exchange->annotation, exchange->note);
}

bool gr_etcd_exchange(struct etcd *etcd, const json_t *intent, const char *annotation, const json_t *note,
                      gr_error *err)
{
    struct exchange exchange = {.intent = intent, .annotation = annotation, .note = note};
    struct gr_edit edit = {.apply = apply_exchange, .argument = &exchange};
    etcd->changed = true;
    return gr_kube_edit(etcd->kube, &etcd->pass->object, edit, err);
}

bool gr_etcd_drop(struct etcd *etcd, const json_t *intent, gr_error *err)
{
    return gr_etcd_exchange(etcd, intent, NULL, NULL, err);
}

bool gr_etcd_block(struct etcd *etcd, const char *reason, const char *fmt, ...)
{
    char message[sizeof etcd->pass->message];
    va_list args;
    va_start(args, fmt);
    gr_vprint(message, sizeof message, fmt, args);
    va_end(args);
    gr_capi_mark_false(etcd->draft, UNBLOCKED, reason, "Warning", "%s", message);
    return gr_pass_wait(etcd->pass, etcd->options->retry_interval_ms, "%s", message);
}

bool gr_etcd_report(struct etcd *etcd, const char *reason, const gr_error *err)
{
    if (err->kind == GR_CONFLICT) /* another pass was quicker, and nothing is wrong */
        return false;
    gr_capi_mark_false(etcd->draft, UNBLOCKED, reason, "Error", "%s", err->text);
    gr_kube_event(etcd->kube, etcd->as_read, GR_WARNING, reason, err->text);
    return false;
}
