/* Finds the choice that a misspelt word was probably meant to be, for "did you mean" in messages. */
#include <grapnel/base/text.h>

#include <ctype.h>

enum {
    MAX_WORD_LEN = 63 /* a longer word is near to nothing */
};

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

static bool is_same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* distances[i][j] is the distance between the first i characters of a and the first j of b. */
size_t gr_edit_distance(const char *a, const char *b)
{
    size_t a_len = strlen(a);
    size_t b_len = strlen(b);
    if (a_len > MAX_WORD_LEN || b_len > MAX_WORD_LEN)
        return SIZE_MAX;

    uint8_t distances[MAX_WORD_LEN + 1][MAX_WORD_LEN + 1];
    for (size_t j = 0; j <= b_len; j++)
        distances[0][j] = (uint8_t)j;

    for (size_t i = 1; i <= a_len; i++) {
        distances[i][0] = (uint8_t)i;
        for (size_t j = 1; j <= b_len; j++) {
            size_t by_replacing = distances[i - 1][j - 1];
            if (!is_same_letter(a[i - 1], b[j - 1]))
                by_replacing++;
            size_t least = smaller(by_replacing, smaller(distances[i - 1][j], distances[i][j - 1]) + 1);

            if (i > 1 && j > 1 && is_same_letter(a[i - 1], b[j - 2]) && is_same_letter(a[i - 2], b[j - 1]))
                least = smaller(least, distances[i - 2][j - 2] + 1U);
            distances[i][j] = (uint8_t)least;
        }
    }
    return distances[a_len][b_len];
}

const char *gr_get_nearest(const char *word, const char *const choices[])
{
    word = gr_or(word, "");

    /* A word may have one mistake, and one more for every four characters. */
    size_t distance_to_beat = 2 + strlen(word) / 4;
    const char *nearest = NULL;
    for (size_t i = 0; choices[i]; i++) {
        size_t distance = gr_edit_distance(word, choices[i]);
        if (distance < distance_to_beat) {
            distance_to_beat = distance;
            nearest = choices[i];
        }
    }
    return nearest;
}

struct gr_suggestion gr_suggest(const char *prefix, const char *word, const char *const choices[])
{
    struct gr_suggestion suggestion = {""};
    const char *nearest = gr_get_nearest(word, choices);
    if (nearest)
        gr_print(suggestion.text, sizeof suggestion.text, "; did you mean %s%s?", prefix, nearest);
    return suggestion;
}
