/* What every review, pass and sweep starts from: the setup that is in force, and a client for the cluster. */
#include "internal.h"

struct gr_setup *gr_engine_setup_new(struct gr_engine *engine)
{
    gr_hold(&engine->lock);
    return gr_setup_retain(engine->setup);
}

/* Returns the engine's reference to the setup that was in force. */
static struct gr_setup *swap_setup_new(struct gr_engine *engine, struct gr_setup *setup)
{
    gr_hold(&engine->lock);
    struct gr_setup *previous = engine->setup;
    engine->setup = gr_setup_retain(setup);

    engine->sweep_wanted = true;
    pthread_cond_broadcast(&engine->changed);
    return previous;
}

void gr_engine_replace_setup(struct gr_engine *engine, struct gr_setup *setup)
{
    /* Every request takes the lock, so the previous setup is freed outside it. */
    struct gr_setup *previous = swap_setup_new(engine, setup);
    gr_setup_release(previous);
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
