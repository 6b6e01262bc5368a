/* Checks calls, operators among them. The types of their arguments are known by now. */
#pragma once

#include "inferred.h"

#include "cel/syntax/tree.h"

/* Returns the type of the result. */
inferred gr_check_call(struct gr_checker *checker, const struct node *call, const inferred arguments[], size_t count);
