/* Reports a policy's findings. */
#include "findings.h"

#include <ctype.h>

enum {
    MAX_KEY_LENGTH = 63
};

/* The API server puts the webhook's name and a slash in front, and the whole must then be a label's key. */
static struct gr_name make_key(const char *wanted)
{
    struct gr_name key;
    *stpncpy(key.text, wanted, MAX_KEY_LENGTH) = '\0';
    for (char *slash = strchr(key.text, '/'); slash; slash = strchr(slash, '/'))
        *slash = '_';

    size_t len = strlen(key.text);
    while (len > 0 && !isalnum((unsigned char)key.text[len - 1]))
        len--;
    key.text[len] = '\0';
    return key;
}

void gr_annotate(struct gr_review *review, const char *key, const char *separator, const char *text)
{
    if (!review->audit)
        review->audit = json_object();

    struct gr_name usable = make_key(key);
    gr_auto_buf joined = {0};
    gr_buf_add_text(&joined, gr_get_str(review->audit, usable.text));
    gr_buf_separate(&joined, separator);
    gr_buf_add_text(&joined, text);
    gr_put(review->audit, gr_string_new(gr_buf_text(&joined)), usable.text);
}

static unsigned get_actions(const struct gr_review *review, struct finding finding)
{
    if (finding.is_ignored || review->judgement.exception)
        return 0;
    if (finding.always_denies)
        return GR_DENY;

    unsigned actions = gr_binding_of(review->unit)->actions;
    if (finding.is_excused)
        return (actions & GR_AUDIT) | GR_WARN;
    return actions;
}

static void word(struct gr_buf *out, const struct gr_unit *unit, enum gr_action action, struct finding finding)
{
    gr_policy_of(unit)->dialect->add_prefix(out, &unit->origin, action, finding.is_error);
    gr_buf_add_text(out, finding.text);
    if (finding.is_excused)
        gr_buf_add_text(out, " (allowed, since the object already had this)");
}

static void deny(struct gr_review *review, struct finding finding)
{
    const struct dialect *dialect = gr_policy_of(review->unit)->dialect;
    if (dialect->sends_one_denial && review->code)
        return;

    int code = finding.status_code;
    if (finding.is_error)
        code = dialect->error_code;
    else if (dialect->violation_code)
        code = dialect->violation_code;

    gr_auto_buf text = {0};
    word(&text, review->unit, GR_DENY, finding);
    gr_review_add_denial(review, code, dialect->separator, gr_buf_text(&text));
}

static void warn(struct gr_review *review, struct finding finding)
{
    gr_auto_buf text = {0};
    word(&text, review->unit, GR_WARN, finding);
    gr_review_warn(review, "%s", gr_buf_text(&text));
}

static void audit(struct gr_review *review, struct finding finding, unsigned actions)
{
    const struct dialect *dialect = gr_policy_of(review->unit)->dialect;
    if (dialect->audit)
        dialect->audit(review, finding.text, finding.index, actions);
    else
        gr_annotate(review, review->unit->name, "; ", finding.text);
}

void gr_report_finding(struct gr_review *review, struct finding finding)
{
    unsigned actions = get_actions(review, finding);
    struct gr_finding recorded = {
        .actions = actions,
        .is_error = finding.is_error,
        .is_waived = review->judgement.exception != NULL,
    };
    gr_review_find(review, recorded, finding.text);

    if (actions & GR_DENY)
        deny(review, finding);
    if (actions & GR_WARN)
        warn(review, finding);
    if (actions & GR_AUDIT)
        audit(review, finding, actions);
}

void gr_report_policy_error(struct gr_review *review, const gr_error *err)
{
    gr_report_finding(review, (struct finding){.text = err->text, .is_error = true});
}

bool gr_take_error(struct gr_review *review, enum error_place place, size_t index, const gr_error *err)
{
    const struct policy *policy = gr_policy_of(review->unit);
    const struct dialect *dialect = policy->dialect;

    /* An exception waives errors too, so the engine must not hear of one. */
    if (!dialect->errors_are_findings && !review->judgement.exception)
        return false;

    struct finding finding = {
        .text = err->text,
        .index = index,
        .is_error = true,
        .always_denies = place == IN_CONFIGURATION && dialect->misconfiguration_denies,
        .is_ignored = policy->ignores_failure && (place == IN_CONDITION || !dialect->ignores_only_conditions),
    };
    gr_report_finding(review, finding);
    return true;
}
