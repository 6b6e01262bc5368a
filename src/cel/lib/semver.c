/* Kubernetes' semver library, for versions as semver.org defines them. A version's normal form is its text without
 * the build, which plays no part in comparisons. Each function reads that again. */
#include "cel/eval/compare.h"
#include "library.h"
#include "scan.h"

#define LARGEST_NUMBER "18446744073709551615"

enum version_part {
    MAJOR,
    MINOR,
    PATCH,
    NUMBER_COUNT
};

static bool is_numeric(value identifier)
{
    return has_only(identifier, DIGITS);
}

/* With no leading zeros, the longer of two numbers is the greater. */
static enum order compare_numbers(value a, value b)
{
    if (a.len != b.len)
        return ORDER_OF(a.len, b.len);
    return gr_cel_compare(a, b);
}

static bool is_valid_number(value text)
{
    if (text.len == 0 || !is_numeric(text))
        return false;
    if (text.len > 1 && text.text[0] == '0')
        return false;
    return compare_numbers(text, text_of(LARGEST_NUMBER)) != GREATER;
}

static bool are_valid_identifiers(value rest, bool is_prerelease)
{
    while (is_set(rest)) {
        value identifier = next_piece(&rest, '.');
        if (identifier.len == 0 || !has_only_alnum_or(identifier, "-"))
            return false;
        if (is_prerelease && is_numeric(identifier) && !is_valid_number(identifier))
            return false;
    }
    return true;
}

static bool is_valid(value text)
{
    value build = cut_at(&text, '+');
    value prerelease = cut_at(&text, '-');
    for (int i = 0; i < NUMBER_COUNT; i++)
        if (!is_set(text) || !is_valid_number(next_piece(&text, '.')))
            return false;
    return !is_set(text) && are_valid_identifiers(prerelease, true) && are_valid_identifiers(build, false);
}

/* Drops the zeros before a number. As in Kubernetes, a part such as -rc1, which lacks its number, gets a 0. */
static void add_tidied(struct gr_buf *out, value part)
{
    if (part.len > 1) {
        while (has_prefix(part, "0"))
            part = text_from(part, 1);
        if (part.len == 0 || !isdigit((unsigned char)part.text[0]))
            gr_buf_add_char(out, '0');
    }
    gr_buf_add(out, part.text, part.len);
}

/* Turns v1.02 into 1.2.0. */
static value tidy(struct gr_cel_run *run, value rest)
{
    if (has_prefix(rest, "v"))
        rest = text_from(rest, 1);

    gr_auto_buf text = {0};
    for (int part = MAJOR; part < PATCH; part++) {
        if (is_set(rest))
            add_tidied(&text, next_piece(&rest, '.'));
        else
            gr_buf_add_char(&text, '0');
        gr_buf_add_char(&text, '.');
    }
    if (is_set(rest))
        add_tidied(&text, rest);
    else
        gr_buf_add_char(&text, '0');
    return gr_cel_take_text(run, CEL_STRING, &text);
}

/* A second argument that is true asks for the text to be tidied first. */
static value text_to_parse(const struct call *call)
{
    if (call->count > 1 && call->args[1].b)
        return tidy(call->run, call->args[0]);
    return call->args[0];
}

static value is_semver(const struct call *call)
{
    return BOOL(is_valid(text_to_parse(call)));
}

static value to_semver(const struct call *call)
{
    value text = text_to_parse(call);
    if (!is_valid(text))
        return gr_cel_error(call->run, "a version looks like 1.2.3; semver(text, true) also takes v1.2");

    value without_build = text;
    cut_at(&without_build, '+');
    return gr_cel_parsed(call->run, CEL_SEMVER, text, without_build);
}

/* The variant is the part. */
static value get_number(const struct call *call)
{
    value numbers = call->args[0].items[NORMAL_FORM];
    cut_at(&numbers, '-');
    for (int part = MAJOR; part < call->function->variant; part++)
        next_piece(&numbers, '.');

    value digits = next_piece(&numbers, '.');
    uint64_t number = 0;
    for (size_t i = 0; i < digits.len; i++)
        number = number * 10 + (uint64_t)(digits.text[i] - '0');
    return INT((int64_t)number);
}

/* A number comes before a word. */
static enum order compare_identifiers(value a, value b)
{
    if (is_numeric(a) != is_numeric(b))
        return is_numeric(a) ? LESS : GREATER;
    if (is_numeric(a))
        return compare_numbers(a, b);
    return gr_cel_compare(a, b);
}

/* Of two texts with dots between their identifiers. One that runs out first is the lesser. */
static enum order compare_in_turn(value a, value b)
{
    while (is_set(a) && is_set(b)) {
        enum order order = compare_identifiers(next_piece(&a, '.'), next_piece(&b, '.'));
        if (order != EQUAL)
            return order;
    }
    return ORDER_OF(is_set(a), is_set(b));
}

static enum order compare_arguments(const struct call *call)
{
    value a = call->args[0].items[NORMAL_FORM];
    value b = call->args[1].items[NORMAL_FORM];
    value a_prerelease = cut_at(&a, '-');
    value b_prerelease = cut_at(&b, '-');
    enum order order = compare_in_turn(a, b);
    if (order != EQUAL)
        return order;

    /* A release comes after all its pre-releases. */
    if (is_set(a_prerelease) != is_set(b_prerelease))
        return is_set(a_prerelease) ? LESS : GREATER;
    return compare_in_turn(a_prerelease, b_prerelease);
}

static value compare_to(const struct call *call)
{
    return INT(compare_arguments(call));
}

/* The variant is the order. */
static value has_order(const struct call *call)
{
    return BOOL(compare_arguments(call) == call->function->variant);
}

const struct function gr_cel_semvers[] = {
    {"semver", "s", "v", .evaluate = to_semver},
    {"semver", "sb", "v", .evaluate = to_semver},
    {"isSemver", "s", "b", .evaluate = is_semver},
    {"isSemver", "sb", "b", .evaluate = is_semver},
    {"major", ".v", "i", get_number, .variant = MAJOR},
    {"minor", ".v", "i", get_number, .variant = MINOR},
    {"patch", ".v", "i", get_number, .variant = PATCH},
    {"compareTo", ".vv", "i", .evaluate = compare_to},
    {"isLessThan", ".vv", "b", has_order, .variant = LESS},
    {"isGreaterThan", ".vv", "b", has_order, .variant = GREATER},
    {0},
};
