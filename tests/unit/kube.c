#include <grapnel/capi/cluster.h>
#include <grapnel/capi/template.h>
#include <grapnel/json/quantity.h>

#include "handlers/mesh/oci.h"
#include "support.h"

TEST(names_follow_kubernetes_rules)
{
    assert_true(gr_is_label_key("example.com/A_b.c") && gr_is_label_key("a"));
    gr_each_text(bad, "", "/a", "a/", "a/b/c", "Example.com/a", "a b", "-a")
        if (gr_is_label_key(*bad))
            fail_msg("accepted \"%s\"", *bad);
    assert_true(gr_is_label_value("") && !gr_is_label_value("a,b") && !gr_is_dns_name("a..b"));
    assert_string_equal(gr_guess_plural("NetworkPolicy").text, "networkpolicies");
    assert_string_equal(gr_guess_plural("IngressGateway").text, "ingressgateways");
    assert_string_equal(gr_guess_plural("Mesh").text, "meshes");
}

TEST(selectors_parse_match_and_print)
{
    static const struct {
        const char *text, *printed;
        bool matches;
    } cases[] = {
        {"", "", true},
        {"b==2, a=1", "a=1,b=2", true},
        {"a in (1, 3),!z", "a in (1,3),!z", true},
        {"z!=1,z notin (1,2)", "z!=1,z notin (1,2)", true},
        {"z=", "z=", false},
        {"a,b notin (2)", "a,b!=2", false},
        {"a in 1", NULL, false},
        {"a=1,", NULL, false},
        {"a=b/c", NULL, false},
    };
    json_auto_t *labels = parse_new("{'a':'1','b':'2'}");
    for (size_t i = 0; i < GR_COUNT(cases); i++) {
        gr_error err;
        gr_auto_buf printed = {0};
        json_auto_t *selector = gr_selector_parse_new(cases[i].text, &err);
        bool ok = selector ? gr_selector_print(&printed, selector, &err) &&
                                 gr_streq(gr_buf_text(&printed), cases[i].printed) &&
                                 gr_selector_matches(selector, labels) == cases[i].matches
                           : !cases[i].printed;
        if (!ok)
            fail_msg("%s: printed %s", cases[i].text, gr_buf_text(&printed));
    }
}

TEST(ensuring_an_owner_keeps_its_place_and_flags)
{
    json_auto_t *object = parse_new(
        "{'metadata':{'ownerReferences':[{'apiVersion':'g/v1','kind':'K','name':'n','uid':'old','controller':true},"
        "{'apiVersion':'other/v1','kind':'K','name':'n','uid':'x'}]}}");
    json_auto_t *owner = parse_new("{'apiVersion':'g/v2','kind':'K','metadata':{'name':'n','uid':'new'}}");
    assert_false(gr_is_owned_by(object, owner));
    gr_put_owner(object, gr_owner_reference_new(owner, GR_PLAIN_OWNER));
    expect_json("owners", gr_get(object, "metadata", "ownerReferences"),
                "[{'apiVersion':'g/v2','kind':'K','name':'n','uid':'new','controller':true},"
                "{'apiVersion':'other/v1','kind':'K','name':'n','uid':'x'}]");
    assert_true(gr_is_controlled_by(object, owner));
}

TEST(the_best_contract_version_is_chosen)
{
    assert_string_equal(gr_capi_best_version("v1beta1_v1alpha3").text, "v1beta1");
    assert_string_equal(gr_capi_best_version("v2beta1_v1_v1beta10").text, "v1");
    assert_string_equal(gr_capi_best_version("v1beta2_v1beta10").text, "v1beta10");
}

TEST(infrastructure_is_known_by_group_and_kind)
{
    static const struct {
        const char *reference;
        bool matches;
    } cases[] = {
        {"{'apiVersion':'" GR_CAPI_INFRASTRUCTURE "/v1beta1','kind':'KKMachine','name':'n'}", true},
        {"{'apiGroup':'" GR_CAPI_INFRASTRUCTURE "','kind':'KKMachine','name':'n'}", true},
        {"{'apiGroup':'" GR_CAPI_INFRASTRUCTURE "','kind':'OCIMachine','name':'n'}", false},
        {"{'apiVersion':'example.com/v1beta1','kind':'KKMachine','name':'n'}", false},
        {"{'apiGroup':'example.com','kind':'KKMachine','name':'n'}", false},
        {"{'kind':'KKMachine','name':'n'}", false},
    };
    for (size_t i = 0; i < GR_COUNT(cases); i++) {
        json_auto_t *machine = json_pack("{s:{s:o}}", "spec", "infrastructureRef", parse_new(cases[i].reference));
        if (gr_streq(gr_capi_get_infrastructure_name(machine, "KKMachine"), "n") != cases[i].matches)
            fail_msg("row %zu", i);
    }
}

TEST(provider_ids_give_their_instance)
{
    assert_string_equal(gr_capi_get_instance_id("kk:///reef/node-3"), "node-3");
    gr_each_text(bad, "kk:///reef/", "b", "", "://a", "a:b://c", "kk://")
        if (gr_capi_get_instance_id(*bad))
            fail_msg("accepted \"%s\"", *bad);
}

TEST(quantities_compare_by_value)
{
    static const struct {
        const char *pair;
        bool equal;
    } cases[] = {
        {"['4000m', '4']", true},
        {"['1.5Gi', '1536Mi']", true},
        {"['1e3', 1000]", true},
        {"['.1n', '1n']", true},
        {"['1E', '1000P']", true},
        {"['1Gi', '1G']", false},
        {"['9007199254740993', '9007199254740992']", false},
        {"['1e99', '1e98']", false},
        {"['1K', '1K']", false},
        {"['', '0']", false},
    };
    for (size_t i = 0; i < GR_COUNT(cases); i++) {
        json_auto_t *pair = parse_new(cases[i].pair);
        if (gr_quantity_equal(json_array_get(pair, 0), json_array_get(pair, 1)) != cases[i].equal)
            fail_msg("%s", cases[i].pair);
    }
}

TEST(a_template_is_cloned)
{
    json_auto_t *template = parse_new(
        "{'apiVersion':'i.io/v1','kind':'DockerMachineTemplate','metadata':{'name':'small','labels':{'no':'x'}},"
        "'spec':{'template':{'metadata':{'uid':'u','labels':{'a':'b'}},'spec':{'k':1}}}}");
    gr_error err;
    json_auto_t *clone = gr_capi_clone_new(template, (struct gr_clone){"ns", .cluster_name = "c"}, &err);
    assert_true(gr_starts_with(gr_name_of(clone), "small-") && strlen(gr_name_of(clone)) == 11);
    gr_remove(clone, "metadata", "name");
    expect_json("clone", clone,
                "{'apiVersion':'i.io/v1','kind':'DockerMachine','spec':{'k':1},'metadata':{"
                "'namespace':'ns','labels':{'a':'b','cluster.x-k8s.io/cluster-name':'c'},"
                "'annotations':{'cluster.x-k8s.io/cloned-from-name':'small',"
                "'cluster.x-k8s.io/cloned-from-groupkind':'DockerMachineTemplate.i.io'}}}");
}

TEST(a_region_gives_its_realms_endpoint)
{
    assert_string_equal(gr_oci_endpoint_of("xx-new-1").text, "https://servicemesh.xx-new-1.oci.oraclecloud.com");
    assert_string_equal(gr_oci_endpoint_of("uk-gov-london-1").text,
                        "https://servicemesh.uk-gov-london-1.oci.oraclegovcloud.uk");
    assert_string_equal(gr_oci_endpoint_of("me-ibri-1").text, "https://servicemesh.me-ibri-1.oci.oraclecloud9.com");
    assert_string_equal(gr_oci_endpoint_of("eu-budapest-1").text,
                        "https://servicemesh.eu-budapest-1.oci.oraclecloud51.com");
}

SUITE(kube, T(a_region_gives_its_realms_endpoint), T(provider_ids_give_their_instance), T(quantities_compare_by_value),
      T(a_template_is_cloned), T(infrastructure_is_known_by_group_and_kind),
      T(names_follow_kubernetes_rules), T(selectors_parse_match_and_print),
      T(ensuring_an_owner_keeps_its_place_and_flags), T(the_best_contract_version_is_chosen))
