/* What every review, pass and sweep starts from: the setup that is in force, and a client for the cluster. */
#include "internal.h"

struct gr_setup *gr_engine_setup_new(struct gr_engine *engine)
{
    gr_hold(&engine->lock);
    return gr_setup_retain(engine->setup);
}

struct gr_kube gr_engine_open(struct gr_engine *engine, struct gr_session *session)
{
    session->call_timeout_ms = engine->options.request_timeout_ms;
    session->lookup_life_ms = engine->options.lookup_life_ms;

    /* Work against an offline cluster must not reach any other server either. */
    if (gr_cluster_is_offline(engine->cluster))
        session->must_not_block = true;

    return (struct gr_kube){.cluster = engine->cluster, .session = session};
}
