/* Spreading members over failure domains. */
#include "etcd.h"

static const char *domain_of(const struct member *m)
{
    return gr_get_text(m->machine, "spec", "failureDomain");
}

static size_t count_in(const struct etcd *e, const char *domain, unsigned without)
{
    size_t count = 0;
    each_member(m, e)
        count += is(m, OWNED, DELETING | without) && gr_streq(domain_of(m), domain);
    return count;
}

/* A map in v1beta1, and a list in v1beta2. */
static const json_t *get_domains(const struct etcd *e)
{
    return gr_get(e->cluster, "status", "failureDomains");
}

static const char *emptier(const struct etcd *e, const char *best, const char *domain)
{
    if (!best)
        return domain;
    size_t there = count_in(e, domain, OUTDATED), in_best = count_in(e, best, OUTDATED);
    return there < in_best || (there == in_best && strcmp(domain, best) < 0) ? domain : best;
}

const char *gr_etcd_choose_domain(const struct etcd *e)
{
    const char *best = NULL;
    gr_each_field(domain, get_domains(e))
        best = emptier(e, best, domain.key);
    gr_each(domain, get_domains(e))
        best = emptier(e, best, gr_get_text(domain, "name"));
    return best;
}

static struct member *choose_among(const struct etcd *e, unsigned with, unsigned without)
{
    struct member *best = NULL;
    each_member(m, e) {
        const char *domain = domain_of(m);
        if (!is(m, with, DELETING | without))
            continue;
        if (!gr_get(get_domains(e), domain) && !gr_get_item(get_domains(e), "name", domain))
            return m;
        size_t there = count_in(e, domain, 0), in_best = best ? count_in(e, domain_of(best), 0) : 0;
        if (!best || there > in_best || (there == in_best && strcmp(domain, domain_of(best)) < 0))
            best = m;
    }
    return best;
}

static struct member *choose_preferred(const struct etcd *e, unsigned with, unsigned without)
{
    static const unsigned preferences[] = {OUTDATED | MARKED, MARKED, OUTDATED, 0};
    for (size_t i = 0; i < GR_COUNT(preferences); i++) {
        struct member *chosen = choose_among(e, OWNED | with | preferences[i], without);
        if (chosen)
            return chosen;
    }
    return NULL;
}

struct member *gr_etcd_choose_leaver(const struct etcd *e)
{
    return choose_preferred(e, 0, 0);
}

struct member *gr_etcd_choose_surplus(const struct etcd *e)
{
    static const struct {
        unsigned with, without;
    } ranks[] = {
        {.without = JOINED},
        {.with = FAILING},
        {.without = HEALTHY}, /* it has no address, so nothing is known of it */
        {.with = HEALTHY},
    };
    for (size_t i = 0; i < GR_COUNT(ranks); i++) {
        struct member *chosen = choose_preferred(e, ranks[i].with, ranks[i].without);
        if (chosen)
            return chosen;
    }
    return NULL;
}
