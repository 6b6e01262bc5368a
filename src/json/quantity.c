/* Reads and writes Kubernetes quantities: a signed decimal number, then a suffix such as m, Gi or e3. */
#include <grapnel/json/quantity.h>
#include <grapnel/json/text.h>

#include <ctype.h>

enum {
    BILLIONTHS = 9, /* the power of ten between a unit and what a gr_quantity counts */
    MAX_EXPONENT = 9999
};

/* digits times 10^tens times 1024^kibis. */
struct amount {
    gr_quantity digits;
    int64_t tens;
    int kibis;
};

static void add_digit(struct amount *amount, char digit, bool in_fraction)
{
    if (amount->digits < GR_QUANTITY_MAX / 1000000) {
        amount->digits = amount->digits * 10 + (digit - '0');
        if (in_fraction)
            amount->tens--;
    } else if (!in_fraction) {
        amount->tens++; /* past 31 digits, only the magnitude is kept */
    }
}

/* Returns what follows the number, or NULL if it has no digit. */
static const char *parse_number(const char *text, struct amount *amount)
{
    bool in_fraction = false;
    bool has_digits = false;
    for (;; text++) {
        if (isdigit((unsigned char)*text)) {
            add_digit(amount, *text, in_fraction);
            has_digits = true;
        } else if (*text == '.' && !in_fraction) {
            in_fraction = true;
        } else {
            return has_digits ? text : NULL;
        }
    }
}

static const char *const decimal_suffixes[] = {"n", "u", "m", "", "k", "M", "G", "T", "P", "E", NULL};
static const char *const binary_suffixes[] = {"Ki", "Mi", "Gi", "Ti", "Pi", "Ei", NULL};

static bool parse_suffix(const char *suffix, struct amount *amount)
{
    int decimal = gr_index_of(suffix, decimal_suffixes);
    if (decimal >= 0) {
        amount->tens += 3 * decimal - BILLIONTHS;
        return true;
    }

    int binary = gr_index_of(suffix, binary_suffixes);
    if (binary >= 0) {
        amount->kibis = binary + 1;
        return true;
    }

    int64_t exponent;
    if (*suffix != 'e' && *suffix != 'E')
        return false;
    if (!gr_parse_int(suffix + 1, -MAX_EXPONENT, MAX_EXPONENT, &exponent))
        return false;
    amount->tens += exponent;
    return true;
}

static gr_quantity multiply_up_to_max(gr_quantity value, int factor)
{
    return value > GR_QUANTITY_MAX / factor ? GR_QUANTITY_MAX : value * factor;
}

static gr_quantity to_billionths(const struct amount *amount)
{
    gr_quantity value = amount->digits;
    for (int i = 0; i < amount->kibis; i++)
        value = multiply_up_to_max(value, 1024);

    int64_t tens = amount->tens + BILLIONTHS;
    for (; tens > 0 && value && value < GR_QUANTITY_MAX; tens--)
        value = multiply_up_to_max(value, 10);
    for (; tens < 0 && value > 1; tens++)
        value = (value + 9) / 10; /* rounds up, as Kubernetes does */
    return value;
}

bool gr_quantity_parse(const char *text, gr_quantity *out)
{
    if (!text)
        return false;
    bool negative = *text == '-';
    if (negative || *text == '+')
        text++;

    struct amount amount = {0};
    const char *suffix = parse_number(text, &amount);
    if (!suffix || !parse_suffix(suffix, &amount))
        return false;

    gr_quantity value = to_billionths(&amount);
    *out = negative ? -value : value;
    return true;
}

/* NULL unless the value is a string or a number, which is written into the buffer. */
static const char *get_text(const json_t *value, struct gr_buf *number)
{
    if (!json_is_number(value))
        return json_string_value(value);
    gr_json_write(number, value);
    return number->data;
}

/* Fails for a quantity that is too large to be held exactly, since two of those cannot be compared. */
static bool parse_exact(const json_t *value, gr_quantity *out)
{
    gr_auto_buf number = {0};
    if (!gr_quantity_parse(get_text(value, &number), out))
        return false;
    return *out != GR_QUANTITY_MAX && *out != -GR_QUANTITY_MAX;
}

bool gr_quantity_equal(const json_t *a, const json_t *b)
{
    gr_quantity a_value;
    gr_quantity b_value;
    if (!parse_exact(a, &a_value) || !parse_exact(b, &b_value))
        return false;
    return a_value == b_value;
}

static void add_digits(struct gr_buf *out, gr_quantity number)
{
    if (number >= 10)
        add_digits(out, number / 10);
    gr_buf_add_char(out, (char)('0' + (int)(number % 10)));
}

/* Divides by factor while that is exact, up to limit times, and returns how often. */
static size_t reduce(gr_quantity *number, int factor, size_t limit)
{
    size_t times = 0;
    for (; times < limit && *number % factor == 0; times++)
        *number /= factor;
    return times;
}

static void add_binary(struct gr_buf *out, gr_quantity units)
{
    size_t kibis = reduce(&units, 1024, GR_COUNT(binary_suffixes) - 1);
    add_digits(out, units);
    if (kibis)
        gr_buf_add_text(out, binary_suffixes[kibis - 1]);
}

static void add_decimal(struct gr_buf *out, gr_quantity billionths, bool with_exponent)
{
    size_t thousands = reduce(&billionths, 1000, GR_COUNT(decimal_suffixes) - 2);
    add_digits(out, billionths);

    int exponent = 3 * (int)thousands - BILLIONTHS;
    if (with_exponent && exponent != 0)
        gr_buf_printf(out, "e%d", exponent);
    else
        gr_buf_add_text(out, decimal_suffixes[thousands]);
}

/* The API server keeps a decimal text whose digits are already the right ones, such as 1.125 for 1125m. */
static bool is_kept_as_written(const char *text)
{
    text += strspn(text, "+-");
    struct amount amount = {0};
    const char *suffix = parse_number(text, &amount);
    if (!suffix || !parse_suffix(suffix, &amount) || amount.kibis)
        return false;

    bool has_whole_part = isdigit((unsigned char)text[strspn(text, "0")]);
    return has_whole_part && amount.tens % 3 == 0 && amount.digits % 1000 != 0;
}

/* The family of the suffix is kept, and the largest of it is chosen that leaves a whole number. */
json_t *gr_quantity_canonical_new(const json_t *value, gr_quantity step)
{
    gr_quantity amount;
    if (!parse_exact(value, &amount))
        return NULL;
    if (amount == 0)
        return gr_string_new("0");

    gr_auto_buf number = {0};
    const char *text = get_text(value, &number);
    if (amount % step == 0 && is_kept_as_written(text))
        return gr_string_new(text);

    gr_auto_buf out = {0};
    if (amount < 0) {
        gr_buf_add_char(&out, '-');
        amount = -amount;
    }
    amount = (amount + step - 1) / step * step;

    const char *letter = strpbrk(text, "eE");
    bool is_binary = gr_ends_with(text, "i");
    if (is_binary && amount % GR_QUANTITY_ONE == 0 && amount >= 1024 * GR_QUANTITY_ONE)
        add_binary(&out, amount / GR_QUANTITY_ONE);
    else
        add_decimal(&out, amount, !is_binary && letter && letter[1]);
    return gr_string_new(gr_buf_text(&out));
}
