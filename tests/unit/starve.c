/* Fails each allocation of a review in turn, whichever library makes it. */
#include <grapnel/api/router.h>
#include <grapnel/base/clock.h>
#include <grapnel/base/file.h>
#include <grapnel/cel/cel.h>
#include <grapnel/cel/libpcre2.h>
#include <grapnel/config/files.h>
#include <grapnel/handlers/load.h>
#include <grapnel/json/document.h>
#include <grapnel/kube/offline.h>

#include "support.h"

#include <errno.h>

#define FUZZ TEST_DATA "/../fuzz"

/* The sanitizers' allocator if there is one, or else glibc's. Their start-up calls these too early to be checked. */
#define UNCHECKED __attribute__((no_sanitize("address", "thread", "undefined")))
#define UNDERLYING(name, parameters) \
    void *checked_##name parameters __asm__("__interceptor_" #name) __attribute__((weak)); \
    void *plain_##name parameters __asm__("__libc_" #name)
UNDERLYING(malloc, (size_t));
UNDERLYING(calloc, (size_t, size_t));
UNDERLYING(realloc, (void *, size_t));

static _Thread_local struct {
    long countdown; /* 0 if none is to fail */
    bool for_good, struck;
} famine;

UNCHECKED static bool must_fail(void)
{
    if (!famine.countdown || --famine.countdown)
        return false;
    famine.countdown = famine.for_good;
    errno = ENOMEM;
    return famine.struck = true;
}

UNCHECKED void *malloc(size_t size)
{
    return must_fail() ? NULL : (checked_malloc ? checked_malloc : plain_malloc)(size);
}

UNCHECKED void *calloc(size_t nmemb, size_t size)
{
    return must_fail() ? NULL : (checked_calloc ? checked_calloc : plain_calloc)(nmemb, size);
}

UNCHECKED void *realloc(void *ptr, size_t size)
{
    return must_fail() ? NULL : (checked_realloc ? checked_realloc : plain_realloc)(ptr, size);
}

/* Returns how many allocations there were. */
static long starve(struct gr_api *api, struct gr_request *request, const char *file, bool for_good)
{
    struct gr_response fed = {0};
    gr_api_handle(api, request, &fed);
    assert_int_equal(fed.code, 200);
    for (long fatal = 1;; fatal++) {
        struct gr_response starved = {0};
        request->received_ns = gr_now_ns(); /* each try has a review's full time */
        famine = (__typeof__(famine)){fatal, .for_good = for_good};
        gr_api_handle(api, request, &starved);
        famine.countdown = 0;
        bool unharmed = gr_streq(starved.body.data, fed.body.data); /* the C library can do without some */
        if (famine.struck && starved.code != 500 && !unharmed)
            fail_msg("%s %s, allocation %ld: %d %s", request->path, file, fatal, starved.code, starved.body.data);
        gr_buf_free(&starved.body);
        if (!famine.struck) {
            gr_buf_free(&fed.body);
            return fatal - 1;
        }
    }
}

static long starve_file(struct gr_api *api, const char *file)
{
    gr_auto_buf text = {0};
    gr_error err;
    long count = 0;
    assert_true(gr_read_file(file, &text, &err));
    gr_each_text(path, "/mutate", "/validate", "/observe") {
        struct gr_request request = {"POST", *path, .content_type = "application/json", .body = text.data,
                                     .body_len = text.len, .received_ns = gr_now_ns(), .may_block = true};
        starve(api, &request, file, true);
        count += starve(api, &request, file, false);
    }
    return count;
}

TEST(a_failed_allocation_is_an_error_and_never_a_wrong_answer)
{
    gr_auto_report report = {0};
    gr_error err;
    json_auto_t *world = gr_documents_load_new(FUZZ "/fixtures/world.yaml", &err);
    gr_auto_setup *setup = gr_setup_load_new(
        GR_STRINGS(FUZZ "/fixtures/config.yaml", TEST_DATA "/../../deploy/examples"), GR_TOP_LEVEL, &report);
    assert_true(world && setup);
    gr_auto_cluster *cluster = gr_cluster_offline_new(NULL, world);
    gr_auto_engine *engine = gr_engine_new(setup, cluster, (struct gr_engine_options){.queue_length = 16});
    struct gr_api *api = gr_api_new(engine, (struct gr_api_options){0});
    long count = 0;
    gr_each_text(name, "pod", "pod-update", "widget-finalizer", "namespace", "ocimachine",
                 "etcdadmcluster", "kkmachine", "kkcluster", "mesh", "accesspolicy",
                 "virtualserviceroutetable", "virtualservice-update") {
        gr_autofree char *file = gr_format_new(FUZZ "/corpus/review/%s", *name);
        count += starve_file(api, file);
    }
    gr_api_free(api);
    gr_memory_begin();
    print_message("failed %ld allocations in turn\n", count);
    assert_true(count > 5000);
}

/* RE2 reports a failed allocation by throwing, and may print "Stack not empty" as it unwinds.
 * The pattern must be computed, so that it is compiled anew in each run. */
static void starve_pattern(const char *expression, bool for_good)
{
    gr_error err;
    struct gr_cel_names names = {.names = (const char *const[]){NULL}};
    struct gr_cel_program *program = gr_cel_compile_new(expression, &names, NULL, &err);
    assert_non_null(program);

    long fatal = 0;
    do {
        fatal++;
        gr_memory_begin();
        gr_cleanup(gr_cel_end) struct gr_cel_run run = {0};
        bool holds = false;
        famine = (__typeof__(famine)){fatal, .for_good = for_good};
        bool finished = gr_cel_test(&run, program, &holds, &err);
        famine.countdown = 0;
        assert_true(gr_memory_failed() || (finished && holds));
    } while (famine.struck);

    assert_true(fatal > 1);
    gr_cel_free(program);
}

TEST(a_failed_allocation_in_a_pattern_is_an_error)
{
    libpcre2(); /* as a server opens it before it starts */
    gr_each_text(expression, "'a1b22'.findAll('(?:[0-9]|xy)' + '{1,3}') == ['1', '22']",
                 "'a1b22'.findAll('[0-9]' + '{1,3000}') == ['1', '22']") {
        starve_pattern(*expression, false);
        starve_pattern(*expression, true);
    }
}

SUITE(starve, T(a_failed_allocation_is_an_error_and_never_a_wrong_answer),
      T(a_failed_allocation_in_a_pattern_is_an_error))
