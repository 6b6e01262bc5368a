#include <grapnel/base/cache.h>
#include <grapnel/base/clock.h>
#include <grapnel/base/encoding.h>
#include <grapnel/kube/client.h>
#include <grapnel/net/pki.h>

#include "support.h"

TEST(text_is_cut_between_characters)
{
    char out[6];
    assert_string_equal(gr_print(out, sizeof out, "%s", "abc€"), "abc");
    assert_string_equal(gr_print(out, sizeof out, "%s", "ab€d"), "ab€");
}

TEST(errors_wrap_and_keep_their_kind)
{
    gr_error err;
    gr_fail(&err, GR_CONFLICT, "409");
    gr_wrap(&err, "apply %s", "config");
    assert_int_equal(err.kind, GR_CONFLICT);
    assert_string_equal(err.text, "apply config: 409");
}

TEST(base64_round_trips)
{
    static const char *const cases[][2] = {
        {"", ""},
        {"f", "Zg=="},
        {"fo", "Zm8="},
        {"foobar", "Zm9vYmFy"},
        {"\xfb\xef\xff\x80", "++//gA=="},
    };
    for (size_t i = 0; i < GR_COUNT(cases); i++) {
        gr_auto_buf encoded = {0}, decoded = {0};
        gr_buf_add_base64(&encoded, cases[i][0], strlen(cases[i][0]));
        assert_string_equal(gr_buf_text(&encoded), cases[i][1]);
        assert_true(gr_buf_add_unbase64(&decoded, cases[i][1]));
        assert_string_equal(gr_buf_text(&decoded), cases[i][0]);
    }
    gr_auto_buf out = {0};
    assert_false(gr_buf_add_unbase64(&out, "Zg=x"));
    assert_false(gr_buf_add_unbase64(&out, "-----BEGIN"));
}

TEST(times_and_durations_parse)
{
    int64_t value;
    int32_t nanos;
    assert_true(gr_parse_time("2009-02-14T01:31:30.25+02:00", &value, &nanos));
    assert_int_equal(value, 1234567890);
    assert_int_equal(nanos, 250000000);
    assert_string_equal(gr_format_time(value).text, "2009-02-13T23:31:30Z");
    assert_false(gr_parse_time("2009-02-30T00:00:00Z", &value, NULL));
    assert_true(gr_parse_duration("1h1.5s", &value));
    assert_int_equal(value, 3601500000000);
    gr_each_text(bad, "", "5", "s", "1d", "9999999h")
        if (gr_parse_duration(*bad, &value))
            fail_msg("accepted \"%s\"", *bad);
}

static bool holds(struct gr_cache *cache, const char *key)
{
    json_auto_t *value = gr_cache_find_new(cache, key);
    return value != NULL;
}

TEST(the_cache_is_bounded)
{
    struct gr_cache *cache = gr_json_cache_new(2, 100);
    json_auto_t *value = json_object();
    gr_cache_store(cache, "a", value, 10, GR_MINUTE);
    gr_cache_store(cache, "b", value, 10, GR_MINUTE);
    assert_true(holds(cache, "a"));
    gr_cache_store(cache, "c", value, 10, GR_MINUTE);
    assert_true(holds(cache, "a") && !holds(cache, "b") && holds(cache, "c"));
    gr_cache_store(cache, "heavy", value, 95, GR_MINUTE);
    assert_true(!holds(cache, "a") && !holds(cache, "c") && holds(cache, "heavy"));
    gr_cache_store(cache, "old", value, 0, 0);
    assert_false(holds(cache, "old"));
    gr_cache_free(cache);
    assert_int_equal(value->refcount, 1);
}

TEST(certificates_know_their_issuer_and_hosts)
{
    gr_auto_key_pair ca = {0}, other = {0}, leaf = {0};
    gr_error err;
    struct gr_certificate_request authority = {GR_USE_CA, "ca", .life_s = 1000};
    struct gr_certificate_request server = {GR_USE_SERVER, "s", .hosts = GR_STRINGS("a.b", "::1"), .life_s = 1000};
    assert_true(gr_pki_issue(&authority, NULL, &ca, &err) && gr_pki_issue(&authority, NULL, &other, &err));
    assert_true(gr_pki_issue(&server, &ca, &leaf, &err));
    assert_true(gr_pki_is_current(&leaf, &ca, server.hosts, 0.5));
    assert_false(gr_pki_is_current(&leaf, &other, NULL, 0.5));
    assert_false(gr_pki_is_current(&leaf, &ca, GR_STRINGS("c.b"), 0.5));
    assert_false(gr_pki_is_current(&leaf, &ca, NULL, 1.0));
    assert_false(gr_pki_check(&(struct gr_key_pair){leaf.certificate, ca.key}, NULL, &err));
}

SUITE(base, T(text_is_cut_between_characters), T(errors_wrap_and_keep_their_kind), T(base64_round_trips),
      T(times_and_durations_parse), T(the_cache_is_bounded), T(certificates_know_their_issuer_and_hosts))
