/* The flags that several commands have. */
#include <grapnel/base/bounds.h>
#include <grapnel/base/log.h>
#include <grapnel/engine/exemptions.h>

#include "prepare.h"

const struct flag config_flags[] = {
    {"config", 'c', TEXTS, "PATH", .help = "a YAML or JSON file, or a folder of them; may repeat", .required = true},
    RECURSIVE_FLAG,
    SKIP_UNSUPPORTED_FLAG,
    {0},
};

const struct flag cluster_flags[] = {
    {"kubeconfig", 0, TEXT, "FILE", .help = "credentials; else $KUBECONFIG, the pod's, or ~/.kube/config"},
    {"context", 0, TEXT, "NAME", .help = "the kubeconfig's context to use"},
    {"request-timeout", 0, DURATION, "TIME", "10s", .help = "for each request that grapnel sends"},
    {"kube-api-qps", 0, NUMBER, "N", "2000", .help = "requests a second to the API server, at most"},
    {0},
};

const struct flag log_flags[] = {
    {"log-level", 0, TEXT, "debug|info|warn|error", "info", "the least that is logged", .choices = gr_log_levels},
    {"log-format", 0, TEXT, "text|json", "text", "the form of log lines", .choices = GR_STRINGS("text", "json")},
    {0},
};

const struct flag exemption_flags[] = {
    {"own-namespace", 0, TEXT, "NAME", GR_DEFAULT_OWN_NAMESPACE,
     .help = "grapnel's, which is exempt from rules as kube-system and kube-node-lease are"},
    {0},
};

const struct flag pass_flags[] = {
    {"own-namespace", 0, TEXT, "NAME", GR_DEFAULT_OWN_NAMESPACE,
     .help = "like kube-system and kube-node-lease, its objects trigger no rule's effects"},
    {"pass-timeout", 0, DURATION, "TIME", "30s", .help = "for one pass over one object"},
    {0},
};

const struct flag name_flags[] = {
    {"name", 0, TEXT, "NAME", "grapnel", .help = "of the install, to tell several apart"},
    {0},
};

const struct flag install_flags[] = {
    {"namespace", 'n', TEXT, "NAME", GR_DEFAULT_OWN_NAMESPACE,
     .help = "grapnel's own, which is exempt from its webhooks"},
    {0},
};

const struct flag request_flags[] = {
    {"admission-client-name", 0, TEXTS, "USER", .help = "who may send reviews; else anyone. May repeat"},
    {"max-body", 0, SIZE, "SIZE", "40Mi", .help = "of one request"},
    {"max-in-flight", 0, SIZE, "SIZE", "128Mi", .help = "of all request bodies together"},
    {0},
};

const struct flag bound_flags[] = {
    {"max-memory", 0, SIZE, "SIZE", SHOWN(GR_MAX_MEMORY_MIB) "Mi", .help = "for the objects of all work in progress"},
    {"max-depth", 0, NUMBER, "N", SHOWN(GR_MAX_DEPTH), .help = "of nesting in JSON"},
    {"max-cost", 0, LARGE_NUMBER, "N", SHOWN(GR_MAX_COST), .help = "of the expressions in one run of a rule"},
    {"max-children", 0, NUMBER, "N", SHOWN(GR_MAX_CHILDREN), .help = "that one rule may create for one object"},
    {"max-aliases", 0, LARGE_NUMBER, "N", SHOWN(GR_MAX_ALIASES), .help = "values that aliases may add to a YAML file"},
    {"max-reply", 0, SIZE, "SIZE", SHOWN(GR_MAX_REPLY_MIB) "Mi", .help = "of one reply from another server"},
    {0},
};

const struct flag dry_run_flags[] = {
    {"dry-run", 0, SWITCH, .help = "list the writes, and make none"},
    {0},
};

const struct flag explain_flags[] = {
    {"explain", 0, SWITCH, .help = "also say what kept each rule from acting"},
    {0},
};
