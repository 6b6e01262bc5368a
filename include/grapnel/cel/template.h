/* JSON whose strings and keys may hold ${expressions}. Alone in a string, one keeps its
 * type, and an empty optional leaves its field or item out. $${ is a literal ${. */
#pragma once

#include <grapnel/cel/cel.h>

struct gr_template;

/* On failure, *at is the string or the object that is wrong. Keeps a reference to source. */
struct gr_template *gr_template_new(const json_t *source, const struct gr_cel_names *names, const json_t **at,
                                    gr_error *err);
void gr_template_free(struct gr_template *template);

/* Whether it is one ${expression} alone, which keeps its type. */
bool gr_template_is_lone(const struct gr_template *template);

/* For the template of a string: its next expression, or NULL. *position starts as 0. */
const struct gr_cel_program *gr_template_next_expression(const struct gr_template *template, size_t *position);

void gr_template_project(const struct gr_template *template, struct gr_projection *const roots[]);

/* Parts of the result are shared with the template: copy before editing. */
json_t *gr_template_fill_new(struct gr_cel_run *run, const struct gr_template *template, gr_error *err);

static inline bool gr_is_templated(const char *text)
{
    return text && strstr(text, "${");
}
