/* Finds comparisons whose result does not depend on the object, or does not mean what it seems to. */
#pragma once

#include "inferred.h"

/* name is == or != for the first, and one of < <= > >= for the second. */
void gr_check_equality(struct gr_checker *checker, const char *name, inferred left, inferred right);
void gr_check_order(struct gr_checker *checker, const char *name, inferred left, inferred right);
void gr_check_membership(struct gr_checker *checker, inferred item, inferred collection);

/* For what orValue() puts in a field's place, which is compared as the field would be. */
void gr_check_fallback(struct gr_checker *checker, inferred field, inferred fallback);
