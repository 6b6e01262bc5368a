/* Posts Events, at most once for each content. */
#include <grapnel/base/clock.h>
#include <grapnel/base/log.h>

#include "internal.h"

#include <inttypes.h>

#define REPEAT_AFTER (10 * GR_MINUTE)
#define LONGEST_NAME_PREFIX 229 /* leaves room for the hash, within a name's 253 characters */

static json_t *event_new(const json_t *object, const char *name, enum gr_event_type type, const char *reason,
                         const char *message)
{
    struct gr_timestamp now = gr_format_time(gr_unix_now());
    json_t *subject = gr_owner_reference_new(object, GR_PLAIN_OWNER);
    gr_set_text(subject, gr_namespace_of(object), "namespace");
    return json_pack("{s:s, s:s, s:{s:s, s:s}, s:o, s:s, s:s, s:o, s:{s:s}, s:s, s:s, s:i}",
                     "apiVersion", "v1",
                     "kind", "Event",
                     "metadata", "name", name, "namespace", gr_or(gr_namespace_of(object), "default"),
                     "involvedObject", subject,
                     "type", type == GR_WARNING ? "Warning" : "Normal",
                     "reason", reason,
                     "message", gr_string_new(message),
                     "source", "component", "grapnel",
                     "firstTimestamp", now.text,
                     "lastTimestamp", now.text,
                     "count", 1);
}

/* The name follows from the content, so replicas and retries make one Event between them. */
static const char *name_event(struct gr_kube *kube, const json_t *object, const char *reason, const char *message)
{
    const char *prefix = gr_name_of(object);
    if (!gr_is_dns_name(prefix) || strlen(prefix) > LONGEST_NAME_PREFIX)
        prefix = "grapnel";

    const char *content = gr_kube_format(kube, "%s %s %s", gr_uid_of(object), reason, message);
    return gr_kube_format(kube, "%s.%016" PRIx64, prefix, gr_hash(content, strlen(content)));
}

void gr_kube_event(struct gr_kube *kube, const json_t *object, enum gr_event_type type, const char *reason,
                   const char *message)
{
    const char *name = name_event(kube, object, reason, message);
    json_auto_t *posted = gr_cache_find_new(kube->cluster->events, name);
    if (posted)
        return;

    json_auto_t *event = event_new(object, name, type, reason, message);
    gr_error err;
    if (!gr_kube_create(kube, event, &err) && err.kind != GR_CONFLICT)
        gr_log(GR_LOG_WARN, "cannot post an Event", "error", err.text);
    else if (!kube->session->dry_run)
        gr_cache_store(kube->cluster->events, name, json_true(), 0, REPEAT_AFTER);
}

void gr_kube_notify(struct gr_kube *kube, const json_t *object, enum gr_event_type type, const char *reason,
                    const char *message)
{
    struct gr_session *session = kube->session;
    if (session->dry_run)
        return;

    json_t *actions = gr_steal(session->actions);
    gr_kube_event(kube, object, type, reason, message);
    json_decref(session->actions);
    session->actions = actions;
}
