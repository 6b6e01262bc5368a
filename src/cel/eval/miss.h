/* The error for a key or an index that is not there. Rules often count on || or exists() to forgive one, so it is
 * only noted when it happens, and put into words if it becomes the expression's result.
 *
 * The words say where the key was looked for. They hold keys, indexes and the names of list items, but no other
 * value, since the object may be a Secret. */
#pragma once

#include "cel/syntax/tree.h"

/* access is the SELECT or INDEX that failed, and locals are the values of the variables in its scope. */
value gr_cel_miss(struct gr_cel_run *run, const struct node *access, value holder, value key, const value *locals);

/* Gives such an error its text. Any other value is passed on. */
value gr_cel_explain(struct gr_cel_run *run, const struct gr_cel_program *program, value result);
