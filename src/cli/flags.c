/* Parses and checks a command's flags. */
#include <grapnel/base/clock.h>

#include "cli.h"

#include <ctype.h>

enum {
    MAX_FLAGS = 64
};

/* Ends in NULL. */
struct flag_list {
    const struct flag *rows[MAX_FLAGS + 1];
    const char *names[MAX_FLAGS + 1];
};

static struct flag_list list_flags(const struct command *command)
{
    struct flag_list list = {0};
    size_t count = 0;
    for (const struct flag *const *group = command->groups; group && *group; group++)
        for (const struct flag *flag = *group; flag->name && count < MAX_FLAGS; flag++, count++)
            list.names[count] = (list.rows[count] = flag)->name;
    return list;
}

static bool parse_size(const char *text, int64_t *bytes)
{
    char *unit;
    *bytes = strtoll(text, &unit, 10);
    int power = gr_index_of(unit, GR_STRINGS("", "Ki", "Mi", "Gi"));
    if (power < 0 || *bytes <= 0 || *bytes > INT32_MAX)
        return false;
    *bytes <<= 10 * power;
    return true;
}

static bool parse_number(const struct flag *flag, const char *text, int64_t *out)
{
    if (flag->type == SIZE)
        return parse_size(text, out);
    if (flag->type != DURATION)
        return gr_parse_int(text, 1, flag->type == NUMBER ? 1000000 : INT64_MAX / 64, out);
    if (!gr_parse_duration(text, out))
        return false;
    *out /= 1000000;
    return *out > 0 || (*out == 0 && flag->choices); /* choices name what 0 means */
}

static bool add_value(struct cli *cli, const struct flag *flag, const char *source, const char *text, gr_error *err)
{
    static const char *const wanted[] = {
        [NUMBER] = "a whole number above 0",
        [LARGE_NUMBER] = "a whole number above 0",
        [SIZE] = "a size such as 40Mi",
        [DURATION] = "a duration such as 30s",
    };
    int64_t number;
    if (flag->type >= NUMBER && !parse_number(flag, text, &number))
        return gr_fail(err, GR_INVALID, "%s must be %s, not \"%s\"", source, wanted[flag->type], text);
    const char *const *choices = flag->type == SWITCH ? GR_STRINGS("true", "false", "1", "0") : flag->choices;
    if (flag->type < NUMBER && choices && gr_index_of(text, choices) < 0)
        return gr_fail(err, GR_INVALID, "%s must be %s, not \"%s\"", source,
                       flag->type == SWITCH ? "true or false" : flag->value_name, text);
    if (flag->type != TEXTS)
        gr_remove(cli->values, flag->name);
    json_array_append_new(gr_edit_list(cli->values, flag->name), gr_string_new(text));
    return true;
}

static const struct flag *find_flag(const struct flag_list *flags, const char *word, gr_error *err)
{
    for (const struct flag *const *row = flags->rows; *row; row++)
        if (word[1] == '-' ? gr_streq((*row)->name, word + 2) : word[1] == (*row)->letter && !word[2])
            return *row;
    gr_fail(err, GR_INVALID, "unknown flag %s%s", word,
            word[2] ? gr_suggest("--", word + strspn(word, "-"), flags->names).text : "");
    return NULL;
}

/* Advances *argv past a value that stands apart. */
static bool parse_flag(struct cli *cli, const struct flag_list *flags, char ***argv, gr_error *err)
{
    char word[80];
    const char *equals = strchrnul(**argv, '=');
    const struct flag *flag = find_flag(flags,
                                        gr_print(word, sizeof word, "%.*s", (int)(equals - **argv), **argv), err);
    if (!flag)
        return false;
    if (*equals || flag->type == SWITCH)
        return add_value(cli, flag, word, *equals ? equals + 1 : "true", err);
    if (!(*argv)[1])
        return gr_fail(err, GR_INVALID, "%s needs a value: %s", word, flag->value_name);
    return add_value(cli, flag, word, *++*argv, err);
}

static bool fill_from_environment(struct cli *cli, const struct flag *flag, gr_error *err)
{
    char variable[80];
    for (char *c = gr_print(variable, sizeof variable, "GRAPNEL_%s", flag->name); *c; c++)
        *c = (char)(*c == '-' ? '_' : toupper((unsigned char)*c));
    gr_autofree char *text = gr_text_copy(gr_or(cli->ignores_environment ? NULL : getenv(variable), flag->fallback));
    if (!text && flag->required)
        return gr_fail(err, GR_INVALID, "--%s %s is required", flag->name, flag->value_name);
    for (char *rest = text, *value; (value = strsep(&rest, flag->type == TEXTS ? "," : ""));)
        if (!add_value(cli, flag, variable, value, err))
            return false;
    return true;
}

bool cli_parse(struct cli *cli, char **argv, gr_error *err)
{
    struct flag_list flags = list_flags(cli->command);
    cli->values = json_object();
    cli->operands = json_array();
    for (bool flags_ended = false; *argv; argv++) {
        if (flags_ended || **argv != '-' || !((*argv)[1] == '-' || isalpha((unsigned char)(*argv)[1])))
            json_array_append_new(cli->operands, gr_string_new(*argv));
        else if (gr_streq(*argv, "--"))
            flags_ended = true;
        else if (gr_is_one_of(*argv, "-h", "--help"))
            return cli->wants_help = true;
        else if (!parse_flag(cli, &flags, &argv, err))
            return false;
    }
    for (const struct flag *const *row = flags.rows; *row; row++)
        if (!gr_get(cli->values, (*row)->name) && !fill_from_environment(cli, *row, err))
            return false;
    size_t count = json_array_size(cli->operands);
    if (count > cli->command->max_operands)
        return gr_fail(err, GR_INVALID, "unexpected argument \"%s\"", cli_operand(cli, cli->command->max_operands));
    return count >= cli->command->min_operands || gr_fail(err, GR_INVALID, "expected %s", cli->command->operands);
}

const char *cli_operand(const struct cli *cli, size_t index)
{
    return json_string_value(json_array_get(cli->operands, index));
}

const char *cli_text(const struct cli *cli, const char *flag)
{
    return json_string_value(json_array_get(gr_get(cli->values, flag), 0));
}

const char **cli_texts_new(const struct cli *cli, const char *flag)
{
    return gr_string_list_new(gr_get(cli->values, flag));
}

bool cli_switch(const struct cli *cli, const char *flag)
{
    return gr_is_one_of(cli_text(cli, flag), "true", "1");
}

int64_t cli_number(const struct cli *cli, const char *flag)
{
    struct flag_list flags = list_flags(cli->command);
    int index = gr_index_of(flag, flags.names);
    int64_t number = 0;
    if (index >= 0 && cli_text(cli, flag))
        parse_number(flags.rows[index], cli_text(cli, flag), &number);
    return number;
}
