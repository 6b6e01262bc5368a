/* The share of the hooks that each webhook runs, and its name in a path. */
#include <grapnel/engine/webhook.h>
#include <grapnel/json/text.h>

#define VIEW_PREFIX "as-"
#define LAYOUT_PREFIX "at-"

enum {
    LAYOUT_DIGITS = 8
};

static const struct {
    const char *name;
    enum gr_role role;
} shares[] = {
    [GR_ALL_SHARES] = {.name = ""},
    [GR_REPEATABLE] = {"repeat", GR_MUTATES},
    [GR_ONCE] = {"once", GR_MUTATES},
    [GR_DENYING] = {"deny", GR_VALIDATES},
    [GR_ADVISING] = {"advise", GR_VALIDATES},
};

static enum gr_webhook_share share_of(const struct gr_subscription *subscription)
{
    if (subscription->hook->role == GR_MUTATES)
        return subscription->unit->mutates_once ? GR_ONCE : GR_REPEATABLE;
    return subscription->unit->only_advises ? GR_ADVISING : GR_DENYING;
}

bool gr_webhook_includes(const struct gr_webhook *webhook, const struct gr_subscription *subscription)
{
    if (subscription->hook->role != webhook->role)
        return false;

    if (subscription->unit->skips_admission && !webhook->is_simulated)
        return false;

    /* The webhook that this hook belongs in may not be registered. */
    if (webhook->runs_all_hooks && share_of(subscription) != GR_ONCE)
        return true;

    enum gr_policies policy = subscription->unit->ignores_failure ? GR_IGNORING : GR_FAILING;
    if (webhook->policies != GR_ALL_POLICIES && webhook->policies != policy)
        return false;
    return webhook->share == GR_ALL_SHARES || webhook->share == share_of(subscription);
}

struct gr_name gr_webhook_variant(const struct gr_webhook *webhook)
{
    struct gr_name variant;
    const char *share = shares[webhook->share].name;
    if (!webhook->view)
        gr_print(variant.text, sizeof variant.text, "%s", share);
    else if (!*share)
        gr_print(variant.text, sizeof variant.text, VIEW_PREFIX "%s", webhook->view);
    else
        gr_print(variant.text, sizeof variant.text, "%s-" VIEW_PREFIX "%s", share, webhook->view);
    return variant;
}

/* The share of that role whose name the variant starts with, or GR_ALL_SHARES if there is none. */
static enum gr_webhook_share find_share(enum gr_role role, const char *variant)
{
    for (enum gr_webhook_share share = GR_REPEATABLE; share < GR_COUNT(shares); share++)
        if (shares[share].role == role && gr_starts_with(variant, shares[share].name))
            return share;
    return GR_ALL_SHARES;
}

static bool parse_view(struct gr_webhook *webhook, const char *text)
{
    if (!gr_starts_with(text, VIEW_PREFIX))
        return false;

    webhook->view = text + strlen(VIEW_PREFIX);
    return *webhook->view != '\0';
}

/* A variant is SHARE, as-VIEW or SHARE-as-VIEW. */
static bool parse_variant(struct gr_webhook *webhook, const char *variant)
{
    enum gr_webhook_share share = find_share(webhook->role, variant);
    if (share == GR_ALL_SHARES)
        return parse_view(webhook, variant);

    webhook->share = share;
    const char *rest = variant + strlen(shares[share].name);
    if (*rest == '\0')
        return true;
    if (*rest != '-')
        return false;
    return parse_view(webhook, rest + 1);
}

struct gr_name gr_webhook_segment(const struct gr_webhook *webhook)
{
    struct gr_name variant = gr_webhook_variant(webhook);
    if (!webhook->layout)
        return variant;

    struct gr_name segment;
    gr_print(segment.text, sizeof segment.text, "%s%s" LAYOUT_PREFIX "%0*x", variant.text, *variant.text ? "-" : "",
             LAYOUT_DIGITS, webhook->layout);
    return segment;
}

static void cut_layout(struct gr_webhook *webhook, char *segment)
{
    size_t len = strlen(segment);
    size_t suffix_len = strlen(LAYOUT_PREFIX) + LAYOUT_DIGITS;
    if (len < suffix_len)
        return;

    char *suffix = segment + len - suffix_len;
    const char *digits = suffix + strlen(LAYOUT_PREFIX);
    bool stands_apart = suffix == segment || suffix[-1] == '-';
    if (!stands_apart || !gr_starts_with(suffix, LAYOUT_PREFIX) || strspn(digits, "0123456789abcdef") != LAYOUT_DIGITS)
        return;

    webhook->layout = (uint32_t)strtoul(digits, NULL, 16);
    if (suffix > segment)
        suffix--;
    *suffix = '\0';
}

bool gr_webhook_parse_segment(struct gr_webhook *webhook, char *segment)
{
    cut_layout(webhook, segment);
    return !*segment || parse_variant(webhook, segment);
}

uint32_t gr_add_to_layout(uint32_t layout, const struct gr_subscription *subscription)
{
    const struct gr_unit *unit = subscription->unit;
    gr_auto_buf text = {0};
    gr_buf_printf(&text, "%x %d %d %d ", layout, share_of(subscription), unit->ignores_failure, unit->skips_admission);
    gr_json_write(&text, subscription->match->constraints);
    return (uint32_t)gr_hash(gr_buf_text(&text), text.len) | 1;
}
