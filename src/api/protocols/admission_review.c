#include <grapnel/api/status.h>
#include <grapnel/base/encoding.h>
#include <grapnel/json/text.h>

#include "admission_review.h"

enum {
    GUESS_WINDOW = 1024
};

static const json_t *unless_null(const json_t *value)
{
    return gr_is_set(value) ? value : NULL;
}

bool gr_review_parse(const json_t *document, struct gr_review *review, gr_error *err)
{
    if (!gr_streq(gr_api_version_of(document), "admission.k8s.io/v1") ||
        !gr_streq(gr_kind_of(document), "AdmissionReview"))
        return gr_fail(err, GR_INVALID, "expected an AdmissionReview of admission.k8s.io/v1");
    const json_t *request = review->request = gr_get(document, "request");
    const json_t *resource = gr_get(request, "resource"), *object = unless_null(gr_get(request, "object"));
    const json_t *asked_for = unless_null(gr_get(request, "requestResource"));
    review->old_object = unless_null(gr_get(request, "oldObject"));
    review->target = (struct gr_target){
        .group = gr_get_text(resource, "group"),
        .version = gr_get_text(resource, "version"),
        .resource = gr_get_text(resource, "resource"),
        .subresource = gr_get_text(request, "subResource"),
        .namespace = gr_get_text(request, "namespace"),
        .name = gr_or(gr_get_str(request, "name"), gr_name_of(review->old_object)),
        .operations = gr_operation_named(gr_get_str(request, "operation")),
        .converted = asked_for && !gr_json_equal(asked_for, resource),
    };
    unsigned operation = review->target.operations;
    if (!*gr_get_text(request, "uid"))
        return gr_fail(err, GR_INVALID, "the review has no request.uid");
    if (!*review->target.resource)
        return gr_fail(err, GR_INVALID, "the review has no request.resource.resource");
    if (!operation || operation == GR_ANY_OPERATION)
        return gr_fail(err, GR_INVALID, "request.operation must be CREATE, UPDATE, DELETE or CONNECT");
    if (object ? !json_is_object(object) : operation & (GR_CREATE | GR_UPDATE))
        return gr_fail(err, GR_INVALID, "request.object must be an object");
    if (review->old_object ? !json_is_object(review->old_object) : operation == GR_UPDATE)
        return gr_fail(err, GR_INVALID, "request.oldObject must be an object");
    return true;
}

/* Copies the string that follows marker, and returns its end. */
static const char *copy_after(const char *text, const char *end, const char *marker, char *out, size_t size)
{
    const char *start = text ? memmem(text, (size_t)(end - text), marker, strlen(marker)) : NULL;
    if (!start)
        return NULL;
    start += strlen(marker);
    const char *quote = memchr(start, '"', (size_t)(end - start));
    if (!quote || (size_t)(quote - start) >= size)
        return NULL;
    *(char *)mempcpy(out, start, (size_t)(quote - start)) = '\0';
    return quote;
}

bool gr_review_guess(const char *text, size_t len, struct guess *out)
{
    const char *end = text + (len < GUESS_WINDOW ? len : GUESS_WINDOW);
    text = copy_after(text, end, "\"resource\":{\"group\":\"", out->group, sizeof out->group);
    return copy_after(text, end, ",\"resource\":\"", out->resource, sizeof out->resource) != NULL;
}

static void add_member(struct gr_buf *out, const char *start, const json_t *value)
{
    if (!value)
        return;
    gr_buf_add_text(out, start);
    gr_json_write(out, value);
}

void gr_review_answer(const struct gr_review *review, const struct gr_buf *patch, struct gr_buf *out)
{
    gr_buf_reserve(out, 250 + patch->len * 4 / 3);
    add_member(out, "{\"apiVersion\":\"admission.k8s.io/v1\",\"kind\":\"AdmissionReview\",\"response\":{\"uid\":",
               gr_get(review->request, "uid"));
    gr_buf_add_text(out, review->code ? ",\"allowed\":false" : ",\"allowed\":true");
    if (review->code) {
        json_auto_t *status = gr_status_new(review->code, gr_buf_text(&review->denial));
        add_member(out, ",\"status\":", status);
    } else if (patch->len) {
        gr_buf_add_text(out, ",\"patchType\":\"JSONPatch\",\"patch\":\"");
        gr_buf_add_base64(out, patch->data, patch->len);
        gr_buf_add_char(out, '"');
    }
    add_member(out, ",\"warnings\":", review->warnings);
    add_member(out, ",\"auditAnnotations\":", review->audit);
    gr_buf_add_text(out, "}}\n");
}
