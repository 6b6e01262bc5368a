#include "handlers/etcd/etcd.h"
#include "support.h"

static json_t *machine_at_new(const char *addresses)
{
    return json_pack("{s:{s:o}}", "status", "addresses", parse_new(addresses));
}

TEST(addresses_follow_their_precedence)
{
    static const char *const cases[][2] = {
        {"[{'type':'InternalIP','address':'10.0.0.4'},{'type':'InternalIP','address':'10.0.0.5'},"
         "{'type':'Hostname','address':'h'}]",
         "https://10.0.0.5:2379"},
        {"[{'type':'InternalIP','address':'fd00::7'}]", "https://[fd00::7]:2379"},
        {"[{'type':'ExternalDNS','address':'a.example'},{'type':'ExternalIP','address':'10.0.0.1'}]",
         "https://a.example:2379"},
        {"[{'type':'Hostname','address':'h'},{'type':'InternalIP','address':'a/b?c'}]", ""},
    };
    for (size_t i = 0; i < GR_COUNT(cases); i++) {
        json_auto_t *machine = machine_at_new(cases[i][0]);
        const char *host = gr_etcd_get_address(machine);
        assert_string_equal(host ? gr_etcd_client_url(host).text : "", cases[i][1]);
    }
    json_auto_t *machine = machine_at_new("[{'type':'InternalIP','address':'fd00:0::7'}]");
    assert_true(gr_etcd_url_is_of("https://[fd00::7]:2380", machine));
    assert_false(gr_etcd_url_is_of("https://[fd00::70]:2380", machine));
}

TEST(endpoints_are_sorted_bytewise)
{
    json_auto_t *nine = machine_at_new("[{'type':'InternalIP','address':'10.0.0.9'}]");
    json_auto_t *ten = machine_at_new("[{'type':'InternalIP','address':'10.0.0.10'}]");
    json_auto_t *two = machine_at_new("[{'type':'InternalIP','address':'10.0.0.2'}]");
    struct member members[] = {
        {.machine = nine, .traits = OWNED | HEALTHY},
        {.machine = ten, .traits = OWNED | HEALTHY},
        {.machine = two, .traits = OWNED | HEALTHY},
    };
    json_auto_t *urls = gr_etcd_endpoints_new(&(struct etcd){.members = members, .member_count = 3});
    expect_json("endpoints", urls, "['https://10.0.0.10:2379','https://10.0.0.2:2379','https://10.0.0.9:2379']");
}

TEST(members_are_spread_over_domains)
{
    /* Each letter is a member's domain, oldest first. */
    static const struct {
        const char *domains;
        int outdated, marked; /* positions from 1, or 0 */
        const char *next;
        int leaver;
    } cases[] = {
        {"ca", 0, 0, "b", 2},
        {"abbcb", 0, 0, "a", 2},
        {"abxc", 0, 0, "a", 3},
        {"abc", 3, 0, "c", 3},
        {"abc", 3, 2, "c", 2},
    };
    json_auto_t *clusters = parse_new("[{'status':{'failureDomains':{'c':{},'b':{},'a':{}}}},"
                                      "{'status':{'failureDomains':[{'name':'c'},{'name':'b'},{'name':'a'}]}}]");
    for (size_t i = 0; i < GR_COUNT(cases) * 2; i++) {
        json_auto_t *machines = json_array();
        struct member members[8];
        struct etcd e = {.cluster = json_array_get(clusters, i % 2), .members = members};
        for (const char *domain = cases[i / 2].domains; *domain; domain++) {
            int place = (int)++e.member_count;
            json_array_append_new(machines, json_pack("{s:{s:s#}}", "spec", "failureDomain", domain, 1));
            members[place - 1] = (struct member){
                .machine = json_array_get(machines, e.member_count - 1),
                .traits = OWNED | (place == cases[i / 2].outdated ? OUTDATED : 0U) |
                          (place == cases[i / 2].marked ? MARKED : 0U)};
        }
        if (!gr_streq(gr_etcd_choose_domain(&e), cases[i / 2].next) ||
            gr_etcd_choose_leaver(&e) != &members[cases[i / 2].leaver - 1])
            fail_msg("row %zu", i / 2);
    }
}

TEST(a_surplus_takes_the_member_that_etcd_would_miss_least)
{
    enum {
        WELL = JOINED | HEALTHY,
        DOWN = JOINED | FAILING
    };
    static const struct {
        unsigned traits[4]; /* oldest first */
        size_t leaver;
    } cases[] = {
        {{WELL, WELL, WELL, WELL}, 0},
        {{WELL, WELL, WELL, 0}, 3},
        {{WELL, WELL, WELL, LEARNER}, 3},
        {{WELL, DOWN, WELL, FAILING}, 3},
        {{WELL, WELL, DOWN, WELL}, 2},
        {{WELL, JOINED, DOWN, WELL}, 2},
        {{WELL, JOINED, WELL, WELL}, 1},
        {{WELL | MARKED, WELL | OUTDATED, DOWN, WELL}, 2},
        {{WELL, DOWN, DOWN | MARKED, WELL}, 2},
        {{WELL, WELL | OUTDATED, WELL, WELL | MARKED}, 3},
        {{WELL, WELL, DOWN, DELETING}, 2},
    };
    for (size_t i = 0; i < GR_COUNT(cases); i++) {
        struct member members[4];
        for (size_t place = 0; place < GR_COUNT(members); place++)
            members[place] = (struct member){.traits = OWNED | cases[i].traits[place]};
        struct etcd e = {.members = members, .member_count = GR_COUNT(members)};
        if (gr_etcd_choose_surplus(&e) != &members[cases[i].leaver])
            fail_msg("row %zu", i);
    }
}

TEST(a_machine_without_an_address_is_matched_by_id_or_else_by_name)
{
    static const struct {
        const char *machine;
        bool matches;
    } cases[] = {
        {"{'metadata':{'name':'m'}}", true},
        {"{'metadata':{'name':'other'}}", false},
        {"{'metadata':{'name':'other','annotations':{'" MEMBER_ID "':'7'}}}", true},
        {"{'metadata':{'name':'m','annotations':{'" MEMBER_ID "':'8'}}}", false},
        {"{'metadata':{'name':'m'},'status':{'addresses':[{'type':'InternalIP','address':'10.0.0.2'}]}}", false},
    };
    json_auto_t *entry = parse_new("{'ID':'7','name':'m','peerURLs':['https://10.0.0.1:2380']}");
    for (size_t i = 0; i < GR_COUNT(cases); i++) {
        json_auto_t *machine = parse_new(cases[i].machine);
        if (gr_etcd_is_entry_of(entry, machine) != cases[i].matches)
            fail_msg("row %zu", i);
    }
}

SUITE(etcd, T(addresses_follow_their_precedence), T(endpoints_are_sorted_bytewise), T(members_are_spread_over_domains),
      T(a_surplus_takes_the_member_that_etcd_would_miss_least),
      T(a_machine_without_an_address_is_matched_by_id_or_else_by_name))
