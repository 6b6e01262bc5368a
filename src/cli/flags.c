/* Parses and checks a command line, by the command's tables of flags. */
#include <grapnel/base/clock.h>

#include "cli.h"

#include <ctype.h>

#define MAX_NUMBER 1000000
#define MAX_LARGE_NUMBER (INT64_MAX / 64)

static void clear_list(struct text_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (struct text_list){0};
}

static bool add_to_list(struct text_list *list, const char *text, gr_error *err)
{
    char **items = gr_resize(list->items, (list->count + 2) * sizeof *items);
    if (!items)
        return gr_fail_memory(err);
    list->items = items;

    items[list->count] = gr_text_copy(text);
    if (!items[list->count])
        return gr_fail_memory(err);
    list->count++;
    items[list->count] = NULL;
    return true;
}

static const char *const *get_items(const struct text_list *list)
{
    static const char *const none[] = {NULL};
    if (!list || list->count == 0)
        return none;
    return (const char *const *)list->items;
}

static bool parse_size(const char *text, int64_t *bytes)
{
    char *unit;
    int64_t count = strtoll(text, &unit, 10);
    int power = gr_index_of(unit, GR_STRINGS("", "Ki", "Mi", "Gi"));
    if (power < 0 || count <= 0 || count > INT32_MAX)
        return false;

    *bytes = count << (10 * power);
    return true;
}

static bool parse_duration(const struct flag *flag, const char *text, int64_t *ms)
{
    int64_t ns;
    if (!gr_parse_duration(text, &ns))
        return false;

    *ms = ns / GR_NS_PER_MS;
    return *ms > 0 || (*ms == 0 && flag->zero_means);
}

/* Checks a value, and for the numeric types sets *number. Returns NULL, or else what the flag would have taken. */
static const char *check_value(const struct flag *flag, const char *text, int64_t *number)
{
    switch (flag->type) {
    case SWITCH:
        if (!gr_is_one_of(text, "true", "false", "1", "0"))
            return "true or false";
        break;
    case TEXT:
    case TEXTS:
        if (flag->choices && gr_index_of(text, flag->choices) < 0)
            return flag->value_name;
        break;
    case NUMBER:
    case LARGE_NUMBER:
        if (!gr_parse_int(text, 1, MAX_LARGE_NUMBER, number))
            return "a whole number above 0";
        if (flag->type == NUMBER && *number > MAX_NUMBER)
            return "a whole number from 1 to " SHOWN(MAX_NUMBER);
        break;
    case SIZE:
        if (!parse_size(text, number))
            return "a size such as 40Mi";
        break;
    case DURATION:
        if (!parse_duration(flag, text, number))
            return "a duration such as 30s";
        break;
    }
    return NULL;
}

/* source is the flag or the variable, as the user wrote it. */
static bool set_value(struct setting *setting, const char *source, const char *text, gr_error *err)
{
    int64_t number;
    const char *wanted = check_value(setting->flag, text, &number);
    if (wanted)
        return gr_fail(err, GR_INVALID, "%s must be %s, not \"%s\"", source, wanted, text);

    if (setting->flag->type != TEXTS)
        clear_list(&setting->values);
    return add_to_list(&setting->values, text, err);
}

static struct setting *find_by_name(const struct cli *cli, const char *name)
{
    gr_each_of(setting, cli->settings, cli->setting_count)
        if (gr_streq(setting->flag->name, name))
            return setting;
    return NULL;
}

/* word is "--name" or "-n". */
static struct setting *find_by_word(const struct cli *cli, const char *word)
{
    if (gr_starts_with(word, "--"))
        return find_by_name(cli, word + 2);

    gr_each_of(setting, cli->settings, cli->setting_count)
        if (word[1] == setting->flag->letter && word[2] == '\0')
            return setting;
    return NULL;
}

static bool fail_unknown_flag(const struct cli *cli, const char *word, gr_error *err)
{
    gr_cleanup(clear_list) struct text_list names = {0};
    gr_each_of(setting, cli->settings, cli->setting_count)
        if (!add_to_list(&names, setting->flag->name, err))
            return false;

    struct gr_suggestion suggestion = {""};
    if (strlen(word) > 2)
        suggestion = gr_suggest("--", word + strspn(word, "-"), get_items(&names));
    return gr_fail(err, GR_INVALID, "unknown flag %s%s", word, suggestion.text);
}

/* Parses the flag at argv[*index], and moves *index on if its value is the next argument. */
static bool parse_flag(struct cli *cli, const char *const argv[], size_t *index, gr_error *err)
{
    const char *argument = argv[*index];
    const char *equals = strchrnul(argument, '=');
    char word[80];
    gr_print(word, sizeof word, "%.*s", (int)(equals - argument), argument);

    struct setting *setting = find_by_word(cli, word);
    if (!setting)
        return fail_unknown_flag(cli, word, err);
    if (*equals)
        return set_value(setting, word, equals + 1, err);
    if (setting->flag->type == SWITCH)
        return set_value(setting, word, "true", err);

    ++*index;
    if (!argv[*index])
        return gr_fail(err, GR_INVALID, "%s needs a value: %s", word, setting->flag->value_name);
    return set_value(setting, word, argv[*index], err);
}

/* "-" is stdin, and "-1" may be the start of an expression. */
static bool looks_like_flag(const char *argument)
{
    return argument[0] == '-' && (argument[1] == '-' || isalpha((unsigned char)argument[1]));
}

static bool parse_arguments(struct cli *cli, const char *const argv[], gr_error *err)
{
    bool flags_have_ended = false;
    for (size_t i = 0; argv[i] && !cli->wants_help; i++) {
        if (flags_have_ended || !looks_like_flag(argv[i])) {
            if (!add_to_list(&cli->operands, argv[i], err))
                return false;
        } else if (gr_streq(argv[i], "--")) {
            flags_have_ended = true;
        } else if (gr_is_one_of(argv[i], "-h", "--help")) {
            cli->wants_help = true;
        } else if (!parse_flag(cli, argv, &i, err)) {
            return false;
        }
    }
    return true;
}

static struct gr_name variable_of(const struct flag *flag)
{
    struct gr_name variable;
    gr_print(variable.text, sizeof variable.text, "GRAPNEL_%s", flag->name);
    for (char *c = variable.text; *c; c++)
        *c = (char)(*c == '-' ? '_' : toupper((unsigned char)*c));
    return variable;
}

/* For a flag that the arguments did not set. */
static bool set_from_environment(const struct cli *cli, struct setting *setting, gr_error *err)
{
    const struct flag *flag = setting->flag;
    struct gr_name variable = variable_of(flag);
    const char *text = flag->fallback;
    if (!cli->ignores_environment)
        text = gr_or(getenv(variable.text), text);

    if (!text && flag->required)
        return gr_fail(err, GR_INVALID, "--%s %s is required", flag->name, flag->value_name);

    const char *separators = flag->type == TEXTS ? "," : "";
    gr_autofree char *copy = gr_text_copy(text);
    for (char *rest = copy; rest;)
        if (!set_value(setting, variable.text, strsep(&rest, separators), err))
            return false;
    return true;
}

static bool list_settings(struct cli *cli, gr_error *err)
{
    for (const struct flag *const *group = cli->command->groups; *group; group++) {
        for (const struct flag *flag = *group; flag->name; flag++) {
            struct setting *setting = gr_append(cli->settings, cli->setting_count);
            if (!setting)
                return gr_fail_memory(err);
            setting->flag = flag;
        }
    }
    return true;
}

bool cli_parse(struct cli *cli, const char *const argv[], gr_error *err)
{
    if (!list_settings(cli, err) || !parse_arguments(cli, argv, err))
        return false;
    if (cli->wants_help)
        return true;

    gr_each_of(setting, cli->settings, cli->setting_count)
        if (setting->values.count == 0 && !set_from_environment(cli, setting, err))
            return false;

    const struct command *command = cli->command;
    if (cli->operands.count > command->max_operands)
        return gr_fail(err, GR_INVALID, "unexpected argument \"%s\"", cli_operand(cli, command->max_operands));
    if (cli->operands.count < command->min_operands)
        return gr_fail(err, GR_INVALID, "expected %s", command->operands);
    return true;
}

void cli_free(struct cli *cli)
{
    gr_each_of(setting, cli->settings, cli->setting_count)
        clear_list(&setting->values);
    free(cli->settings);
    clear_list(&cli->operands);
    gr_setup_release(cli->setup);
    gr_cluster_release(cli->cluster);
}

const char *cli_operand(const struct cli *cli, size_t index)
{
    return index < cli->operands.count ? cli->operands.items[index] : NULL;
}

const char *const *cli_operands(const struct cli *cli)
{
    return get_items(&cli->operands);
}

const char *const *cli_texts(const struct cli *cli, const char *flag)
{
    const struct setting *setting = find_by_name(cli, flag);
    return get_items(setting ? &setting->values : NULL);
}

const char *cli_text(const struct cli *cli, const char *flag)
{
    return cli_texts(cli, flag)[0];
}

bool cli_switch(const struct cli *cli, const char *flag)
{
    return gr_is_one_of(cli_text(cli, flag), "true", "1");
}

int64_t cli_number(const struct cli *cli, const char *flag)
{
    const struct setting *setting = find_by_name(cli, flag);
    int64_t number = 0;
    if (setting && setting->values.count)
        check_value(setting->flag, setting->values.items[0], &number);
    return number;
}

void cli_describe_flag(struct gr_buf *out, const struct flag *flag)
{
    gr_buf_add_text(out, flag->help);
    if (flag->fallback)
        gr_buf_printf(out, " (default %s)", flag->fallback);
    if (flag->zero_means)
        gr_buf_printf(out, "; 0 %s", flag->zero_means);
    if (flag->required)
        gr_buf_add_text(out, " (required)");
}
