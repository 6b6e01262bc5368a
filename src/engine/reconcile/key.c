/* From a key in the queue to the object that it names. */
#include "internal.h"

struct gr_ref gr_ref_for_key(struct gr_kube *kube, const struct gr_subscription *subscription, struct gr_key key)
{
    struct gr_name api_version = gr_subscription_api_version(subscription, key.group, key.resource);
    return (struct gr_ref){
        .api_version = gr_kube_format(kube, "%s", api_version.text),
        .kind = key.resource,
        .namespace = key.namespace,
        .name = key.name,
    };
}
