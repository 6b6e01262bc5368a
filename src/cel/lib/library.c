/* The list of libraries. */
#include "library.h"

const struct function *const gr_cel_libraries[] = {
    gr_cel_operators,
    gr_cel_arithmetic,
    gr_cel_conversions,
    gr_cel_optionals,
    gr_cel_strings,
    gr_cel_formatting,
    gr_cel_lists,
    gr_cel_times,
    gr_cel_regexes,
    gr_cel_quantities,
    gr_cel_networks,
    gr_cel_urls,
    gr_cel_semvers,
    gr_cel_named_formats,
    gr_cel_objects,
    NULL,
};

bool gr_cel_is_function(const char *name)
{
    for (const struct function *const *library = gr_cel_libraries; *library; library++)
        for (const struct function *function = *library; function->name; function++)
            if (gr_streq(function->name, name))
                return true;
    return false;
}
