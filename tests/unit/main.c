#include <grapnel/base/log.h>

#include "support.h"

#define SUITES(X) \
    X(base); \
    X(reader); \
    X(patch); \
    X(merge); \
    X(kinds); \
    X(yaml); \
    X(cel); \
    X(dialects); \
    X(kube); \
    X(conditions); \
    X(etcd); \
    X(queue); \
    X(indexes); \
    X(drift); \
    X(fights); \
    X(projection); \
    X(starve)

#define DECLARE(name) int name##_suite(void)
SUITES(DECLARE);

int main(void)
{
    gr_json_start();
    gr_log_configure(GR_LOG_ERROR, false);
    int failures = 0;
#define RUN(name) failures += name##_suite()
    SUITES(RUN);
    return failures != 0;
}
