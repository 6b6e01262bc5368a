/* The defaults of built-in kinds that depend on other fields. schema/ has the fixed ones, which must be set first. */
#pragma once

#include "apiserver.h"

#define TEMPLATE_GENERATION_ANNOTATION "deprecated.daemonset.template.generation"

void gr_set_dependent_defaults(const struct gr_served_kind *served, json_t *object);

/* Leaves the status that an object without one is decoded to. */
void gr_reset_status(const struct gr_served_kind *served, json_t *object);

/* Whether gr_set_dependent_defaults sets a property, whatever default its schema has. */
bool gr_default_is_dependent(struct gr_type object, const char *property);

/* The first is for the spec of a Pod or of a template, and the second adds what only a Pod gets. */
void gr_default_pod_spec(json_t *spec);
void gr_default_pod(json_t *pod);

static inline bool has_type(const json_t *value, const char *type)
{
    return gr_streq(gr_get_str(value, "type"), type);
}

/* Sets a value, which it takes, only where there is none. Unlike gr_put_default, it keeps a false or a "". */
void gr_fill_at(json_t *root, json_t *value, struct gr_path path);
#define gr_fill(root, value, ...) gr_fill_at(root, value, GR_PATH(__VA_ARGS__))

/* Gives the map at a path each field of from that it lacks. */
void gr_fill_fields_at(json_t *root, const json_t *from, struct gr_path path);
#define gr_fill_fields(root, from, ...) gr_fill_fields_at(root, from, GR_PATH(__VA_ARGS__))

/* An array of a Pod spec's own init containers and containers, to edit. */
json_t *gr_containers_new(const json_t *spec);
