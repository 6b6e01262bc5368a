/* Reads the ConfigMap, for a poll or for a review, and loads its data when that has changed. */
#include <grapnel/base/clock.h>
#include <grapnel/base/thread.h>
#include <grapnel/config/files.h>
#include <grapnel/handlers/load.h>
#include <grapnel/json/text.h>

#include "config_map.h"

static bool take_turn(struct config_map_follower *follower, int64_t deadline)
{
    gr_hold(&follower->lock);
    while (follower->is_taken)
        if (!gr_wait_until(&follower->turn_ended, &follower->lock, deadline))
            return false;
    follower->is_taken = true;
    return true;
}

static void end_turn(struct config_map_follower *follower)
{
    gr_hold(&follower->lock);
    follower->is_taken = false;
    pthread_cond_broadcast(&follower->turn_ended);
}

static bool load_data(struct config_map_follower *follower, const struct running_server *server, const json_t *data)
{
    gr_auto_report report = {.skips_unsupported = server->options.skips_unsupported};
    json_auto_t *documents = gr_config_parse_new(data, &report);
    gr_auto_setup *setup = gr_setup_parse_new(documents, "the ConfigMap", &report);
    if (!gr_accept_setup(server, setup, &report))
        return false;

    /* The old one is there before the new, so that no review finds the new one alone. */
    gr_auto_setup *old = gr_engine_setup_new(server->engine);
    if (follower->has_begun && !gr_streq(gr_config_hash(old).text, gr_config_hash(setup).text))
        gr_overlap_begin(&follower->overlap, server, old);
    gr_use_accepted_setup(server, setup, &report);
    return true;
}

static uint64_t stamp_of_data(const json_t *data)
{
    gr_auto_buf text = {0};
    gr_json_write(&text, data);
    return gr_text_stamp(text.data);
}

/* The data can be a megabyte, so it is read only when the version has changed. */
static bool read_and_reload(struct config_map_follower *follower, const struct running_server *server,
                            struct gr_session *session, gr_error *err)
{
    struct gr_kube kube = {.cluster = server->cluster, .session = session};
    const struct gr_namespaced_name *place = &server->options.config_map;
    struct gr_ref ref = {.api_version = "v1", .kind = "ConfigMap", .namespace = place->namespace, .name = place->name};

    const json_t *config_map = gr_kube_get_metadata(&kube, ref, err);
    if (!config_map)
        return false;
    if (gr_text_stamp(gr_version_of(config_map)) == follower->version_stamp)
        return true;

    config_map = gr_kube_get(&kube, ref, err);
    if (!config_map)
        return false;

    const json_t *data = gr_get(config_map, "data");
    uint64_t stamp = stamp_of_data(data);
    if (stamp != follower->data_stamp) {
        follower->has_refused_data = !load_data(follower, server, data);
        follower->retry_at = gr_time_to_retry_reload(server);
        follower->problem_stamp = 0; /* the load has reported how things stand now */
    }
    follower->version_stamp = gr_text_stamp(gr_version_of(config_map));
    follower->data_stamp = stamp;
    return true;
}

/* Reviews that wait here together share one read. One that fails is left to the next poll to report. */
bool gr_catch_up_with_config_map(struct config_map_follower *follower, const struct running_server *server,
                                 int64_t deadline)
{
    int64_t asked_at_ns = gr_now_ns();
    if (!take_turn(follower, deadline)) {
        follower->is_silent = true;
        return false;
    }

    if (follower->read_at_ns <= asked_at_ns && !follower->is_silent) {
        gr_error ignored;
        gr_auto_session session = {.deadline = deadline, .cancelled = &server->is_stopping};
        follower->read_at_ns = gr_now_ns();
        follower->is_silent = !read_and_reload(follower, server, &session, &ignored);
    }
    end_turn(follower);
    return !follower->is_silent;
}

/* A problem that lasts is logged once, and so is its end. problem is NULL after a poll that worked. */
static void report_if_changed(struct config_map_follower *follower, const char *problem)
{
    if (gr_text_stamp(problem) == follower->problem_stamp)
        return;

    follower->problem_stamp = gr_text_stamp(problem);
    if (problem || !follower->has_refused_data)
        gr_report_reload(CONFIGURATION, problem);
}

static void poll_config_map(struct config_map_follower *follower, const struct running_server *server)
{
    if (follower->retry_at && gr_now_ms() >= follower->retry_at) {
        follower->version_stamp = 0;
        follower->data_stamp = 0;
    }

    gr_error err;
    gr_auto_session session = {.call_timeout_ms = SHORT_READ_TIMEOUT_MS, .cancelled = &server->is_stopping};
    follower->read_at_ns = gr_now_ns();
    bool succeeded = read_and_reload(follower, server, &session, &err);
    follower->is_silent = !succeeded;
    follower->due_at = gr_now_ms() + gr_jitter(server->options.poll_ms);
    if (!server->is_stopping)
        report_if_changed(follower, succeeded ? NULL : err.text);
}

void gr_begin_following_config_map(struct config_map_follower *follower, const struct running_server *server)
{
    /* The mounted files usually hold the same, and have been loaded already. */
    gr_auto_setup *mounted = gr_engine_setup_new(server->engine);
    json_auto_t *data = gr_config_data_new(mounted);
    follower->data_stamp = stamp_of_data(data);

    poll_config_map(follower, server);
    follower->has_begun = true;
}

void gr_follow_config_map(struct config_map_follower *follower, const struct running_server *server)
{
    if (!take_turn(follower, gr_now_ms() + SHORT_READ_TIMEOUT_MS))
        return;

    gr_overlap_advance(&follower->overlap, server);
    if (gr_now_ms() >= follower->due_at)
        poll_config_map(follower, server);
    end_turn(follower);
}
