/* Spreading members over failure domains. */
#include "etcd.h"

static const char *domain_of(const struct member *member)
{
    return gr_get_text(member->machine, "spec", "failureDomain");
}

/* The owned members in a domain that stay, and that have none of the traits in `without`. */
static size_t count_in(const struct etcd *etcd, const char *domain, unsigned without)
{
    size_t count = 0;
    each_member(member, etcd)
        if (has_traits(member, OWNED, DELETING | without) && gr_streq(domain_of(member), domain))
            count++;
    return count;
}

/* A map in v1beta1, and a list in v1beta2. */
static const json_t *get_domains(const struct etcd *etcd)
{
    return gr_get(etcd->cluster, "status", "failureDomains");
}

/* Outdated members do not count, since they are about to leave. The lower name wins a tie. best may be NULL. */
static const char *emptier(const struct etcd *etcd, const char *best, const char *domain)
{
    if (!best)
        return domain;

    size_t in_domain = count_in(etcd, domain, OUTDATED);
    size_t in_best = count_in(etcd, best, OUTDATED);
    if (in_domain < in_best || (in_domain == in_best && strcmp(domain, best) < 0))
        return domain;
    return best;
}

const char *gr_etcd_choose_domain(const struct etcd *etcd)
{
    const char *best = NULL;
    gr_each_field(domain, get_domains(etcd))
        best = emptier(etcd, best, domain.key);
    gr_each(domain, get_domains(etcd))
        best = emptier(etcd, best, gr_get_text(domain, "name"));
    return best;
}

static bool is_offered(const struct etcd *etcd, const char *domain)
{
    return gr_get(get_domains(etcd), domain) || gr_get_item(get_domains(etcd), "name", domain);
}

/* The lower name wins a tie. */
static bool is_fuller(const struct etcd *etcd, const char *domain, const char *other)
{
    size_t in_domain = count_in(etcd, domain, 0);
    size_t in_other = count_in(etcd, other, 0);
    return in_domain > in_other || (in_domain == in_other && strcmp(domain, other) < 0);
}

/* A member in a domain that the Cluster no longer has, or else the oldest one in the fullest domain. */
static struct member *choose_among(const struct etcd *etcd, unsigned with, unsigned without)
{
    struct member *best = NULL;
    each_member(member, etcd) {
        if (!has_traits(member, with, DELETING | without))
            continue;
        if (!is_offered(etcd, domain_of(member)))
            return member;
        if (!best || is_fuller(etcd, domain_of(member), domain_of(best)))
            best = member;
    }
    return best;
}

static struct member *choose_preferred(const struct etcd *etcd, unsigned with, unsigned without)
{
    static const unsigned preferences[] = {OUTDATED | MARKED, MARKED, OUTDATED, 0};
    for (size_t i = 0; i < GR_COUNT(preferences); i++) {
        struct member *chosen = choose_among(etcd, OWNED | with | preferences[i], without);
        if (chosen)
            return chosen;
    }
    return NULL;
}

struct member *gr_etcd_choose_leaver(const struct etcd *etcd)
{
    return choose_preferred(etcd, 0, 0);
}

struct member *gr_etcd_choose_surplus(const struct etcd *etcd)
{
    static const struct {
        unsigned with;
        unsigned without;
    } ranks[] = {
        {.without = JOINED},
        {.with = FAILING},
        {.without = HEALTHY}, /* it has no address, so nothing is known of it */
        {.with = HEALTHY},
    };
    for (size_t i = 0; i < GR_COUNT(ranks); i++) {
        struct member *chosen = choose_preferred(etcd, ranks[i].with, ranks[i].without);
        if (chosen)
            return chosen;
    }
    return NULL;
}
