/* The labels that tell one install's objects and Pods from everything else. */
#include "parts.h"

json_t *gr_install_labels_new(const struct gr_install *install)
{
    return json_pack("{s:s, s:s}", NAME_LABEL, "grapnel", INSTANCE_LABEL, install->name);
}

json_t *gr_install_selector_new(const struct gr_install *install)
{
    return json_pack("{s:o}", "matchLabels", gr_install_labels_new(install));
}
