/* A client for OCI Service Mesh's REST API. Any thread may call. */
#pragma once

#include <grapnel/kube/session.h>

/* The handler's options; NULL where unset. */
struct oci_options {
    const char *config;
    const char *profile;
    const char *endpoint;
};

struct gr_name gr_oci_config_path(const struct oci_options *options);

/* {profile: {key: value}} from the text of that file, which it overwrites. */
json_t *gr_oci_sections_new(char *text, const char *path, gr_error *err);

/* Who signs requests, and where they go. Starts zeroed. */
struct oci_identity {
    struct gr_buf key_id;
    struct gr_buf key; /* PEM */
    struct gr_buf passphrase;
    struct gr_buf endpoint; /* a URL up to the API's version */
};
void gr_oci_identity_free(struct oci_identity *identity);

struct gr_name gr_oci_endpoint_of(const char *region);

/* Reads the files afresh each time, so that keys and tokens can rotate. */
bool gr_oci_read_identity(const struct oci_options *options, struct oci_identity *identity, gr_error *err);

struct oci_request {
    const char *method;
    const char *kind;
    const char *collection;

    /* Each is NULL where it is unused. */
    const char *id;
    const char *action;
    const char *retry_token; /* a create that is repeated with the same one gives the first's result */
    const json_t *body;
    const char *query; /* of a list; percent-encoded */
};

/* Why a request failed. */
struct oci_fault {
    int status; /* 0: no usable reply came, so it may or may not have been done */
    char code[128];
    char message[512]; /* without the request id, which differs each time */
};

/* The reply, lent by the session; {} if it has no body. Writes are recorded as actions,
 * and in a dry run not sent. After a failure err has the message with the request id. */
const json_t *gr_oci_send(struct gr_kube *kube, const struct oci_options *options, struct oci_request request,
                          struct oci_fault *fault, gr_error *err);

/* The items of every page of a list, as an array that the session lends. */
const json_t *gr_oci_list(struct gr_kube *kube, const struct oci_options *options, struct oci_request request,
                          struct oci_fault *fault, gr_error *err);

/* The service itself, and no proxy, answered 404. */
bool gr_oci_is_absent(const struct oci_fault *fault);

/* The request itself is wrong, and repeating it is useless. */
bool gr_oci_is_final(const struct oci_fault *fault);

/* OCI answers 404 also for what the caller may not see. Such a fault says nothing of what an earlier attempt did. */
static inline bool gr_oci_is_about_rights(const struct oci_fault *fault)
{
    return fault->status == 403 || fault->status == 404;
}

/* Whether the fault proves that no attempt with the same retry token made anything. */
bool gr_oci_spends_token(const struct oci_fault *fault);
