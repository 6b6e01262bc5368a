/* Checks compact JSON 64 bytes at a time. Each kind of byte becomes a mask with a bit for
 * each position, and the grammar becomes equations between masks: what must follow each
 * token, against what does. Only brackets, scalars and rare bytes are visited one by one. */
#include "scan.h"

#ifdef __x86_64__
#include <immintrin.h>

#define VECTORS __attribute__((target("avx2,bmi")))
#define each_bit(bit, mask) for (uint64_t(bit) = (mask); (bit); (bit) &= (bit)-1)

enum {
    BLOCK = 64,
    MAX_OPEN = 63
};

struct block {
    const char *start;
    uint64_t quotes, backslashes, openers, closers, colons, commas;
    uint64_t curly;   /* tells { and } from [ and ] */
    uint64_t unusual; /* control characters, and all that is not ASCII */

    uint64_t escaped, strings; /* a string has its opening quote, and not its closing one */
    uint64_t scalars, scalar_starts;
    uint64_t in_object;
    uint64_t live; /* up to the end of the value */
};

/* What one block passes to the next. */
struct skimmer {
    const char *end, *checked_text;
    uint64_t open; /* a 1, then a bit for each open container: whether it is an object */
    uint64_t in_string, in_key;
    struct {
        uint64_t escape, opener, scalar, key_end, value_end, wants_key, wants_value;
    } last; /* whether the last byte was one */
};

VECTORS static inline uint64_t mask_of(__m256i low, __m256i high)
{
    return (uint32_t)_mm256_movemask_epi8(low) | (uint64_t)(uint32_t)_mm256_movemask_epi8(high) << 32;
}

VECTORS static inline uint64_t equal_to(__m256i low, __m256i high, char c)
{
    return mask_of(_mm256_cmpeq_epi8(low, _mm256_set1_epi8(c)), _mm256_cmpeq_epi8(high, _mm256_set1_epi8(c)));
}

VECTORS static inline void classify(struct block *b, const char *bytes)
{
    __m256i low = _mm256_loadu_si256((const void *)bytes), high = _mm256_loadu_si256((const void *)(bytes + 32));
    __m256i space = _mm256_set1_epi8(' '); /* also the bit in which { differs from [ */
    b->quotes = equal_to(low, high, '"');
    b->backslashes = equal_to(low, high, '\\');
    b->colons = equal_to(low, high, ':');
    b->commas = equal_to(low, high, ',');
    b->openers = equal_to(low | space, high | space, '{');
    b->closers = equal_to(low | space, high | space, '}');
    b->curly = mask_of(_mm256_slli_epi16(low, 2), _mm256_slli_epi16(high, 2));
    b->unusual = mask_of(_mm256_cmpgt_epi8(space, low), _mm256_cmpgt_epi8(space, high)); /* signed */
}

/* The positions just after those of mask. */
static inline uint64_t after(uint64_t mask, uint64_t *last)
{
    uint64_t next = mask << 1 | *last;
    *last = mask >> 63;
    return next;
}

/* Turns on at one bit of toggles, and off at the next. */
static inline uint64_t between(uint64_t toggles)
{
#pragma GCC unroll 6
    for (int shift = 1; shift < BLOCK; shift *= 2)
        toggles ^= toggles << shift;
    return toggles;
}

/* Also drops the punctuation that is inside them. */
static inline void find_strings(struct skimmer *s, struct block *b)
{
    uint64_t escapes = b->backslashes & ~s->last.escape;
    for (uint64_t doubled; (doubled = escapes & escapes << 1);)
        escapes ^= doubled & -doubled;
    uint64_t escaped = after(escapes, &s->last.escape);
    b->escaped = escaped & ~b->quotes; /* which leaves those that need a closer look */
    b->quotes &= ~escaped;
    b->strings = between(b->quotes ^ s->in_string);
    s->in_string = b->strings >> 63;

    uint64_t outside = ~(b->strings | b->quotes);
    b->openers &= outside;
    b->closers &= outside;
    b->colons &= outside;
    b->commas &= outside;
    b->scalars = outside & ~(b->openers | b->closers | b->colons | b->commas);
}

static inline bool match_brackets(struct skimmer *s, struct block *b)
{
    uint64_t pairs = b->openers & b->closers >> 1 & ~(b->curly ^ b->curly >> 1); /* {} and [] change nothing */
    uint64_t open = s->open;
    b->in_object = -(open & 1);
    b->live = UINT64_MAX;
    each_bit(rest, (b->openers | b->closers) & ~(pairs | pairs << 1)) {
        uint64_t bit = rest & -rest, curly = (b->curly & bit) != 0, was = open;
        if (b->openers & bit ? open >> MAX_OPEN : (open & 1) != curly)
            return false;
        open = b->openers & bit ? open << 1 | curly : open >> 1;
        b->in_object ^= -bit & -((open ^ was) & 1);
        if (open == 1) {
            b->live = bit | (bit - 1);
            break;
        }
    }
    s->open = open;
    return true;
}

static inline bool check_grammar(struct skimmer *s, struct block *b)
{
    uint64_t empty = after(b->openers, &s->last.opener) & b->closers;
    uint64_t to_key = (b->openers & b->curly) | (b->commas & b->in_object);
    uint64_t keys = after(to_key, &s->last.wants_key) & ~empty;
    uint64_t values = after((b->openers | b->commas | b->colons) & ~to_key, &s->last.wants_value) & ~empty;

    /* Adding a string's first bit to it carries through to its closing quote. */
    uint64_t sum;
    s->in_key = __builtin_add_overflow(b->strings, keys | s->in_key, &sum);
    uint64_t key_ends = sum & ~b->strings, opening = b->quotes & b->strings, closing = b->quotes & ~b->strings;

    uint64_t after_scalar = after(b->scalars, &s->last.scalar);
    uint64_t after_value = after(b->closers | (closing & ~key_ends), &s->last.value_end) | (after_scalar & ~b->scalars);
    b->scalar_starts = b->scalars & ~after_scalar;
    uint64_t wrong = (keys & ~opening) |
                     (after(key_ends, &s->last.key_end) ^ b->colons) |
                     (values ^ ((opening & ~keys) | b->openers | b->scalar_starts)) |
                     (after_value ^ (b->commas | (b->closers & ~empty)));
    return !(wrong & b->live);
}

static bool is_whole_scalar(const char *at, const char *end)
{
    struct scanner s = {at, .end = end};
    bool valid = *at >= 'a' ? gr_scan_literal(&s, NULL) : gr_scan_number(&s, NULL);
    return valid && s.at < end && (*s.at == ',' || *s.at == '}' || *s.at == ']');
}

static inline bool check_details(struct skimmer *s, const struct block *b)
{
    each_bit(rest, b->unusual & b->live) {
        const char *at = b->start + __builtin_ctzll(rest);
        if (at < s->checked_text)
            continue;
        size_t width = at < s->end ? gr_utf8_width(at, s->end) : 0;
        if (width < 2)
            return false;
        s->checked_text = at + width;
    }
    each_bit(rest, b->escaped & b->live)
        if (!gr_scan_escape(&(struct scanner){b->start + __builtin_ctzll(rest) - 1, .end = s->end}))
            return false;
    each_bit(rest, b->scalar_starts & b->live)
        if (!is_whole_scalar(b->start + __builtin_ctzll(rest), s->end))
            return false;
    return true;
}

VECTORS static const char *skim(const char *at, const char *end)
{
    bool is_object = *at == '{';
    struct skimmer s = {end, at, .open = 2U | is_object,
                        .last = {.opener = 1, .wants_key = is_object, .wants_value = !is_object}};
    for (struct block b = {.start = at + 1};; b.start += BLOCK) {
        char padded[BLOCK]; /* with NULs, which no value can hold */
        size_t left = (size_t)(end - b.start);
        classify(&b, left >= BLOCK ? b.start : memcpy(memset(padded, 0, BLOCK), b.start, left));
        find_strings(&s, &b);
        if (!match_brackets(&s, &b) || !check_grammar(&s, &b) || !check_details(&s, &b))
            return NULL;
        if (s.open == 1)
            return b.start + BLOCK - __builtin_clzll(b.live);
    }
}

const char *gr_skim_container(const char *at, const char *end, int depth)
{
    bool can = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi");
    return can && depth + MAX_OPEN + 1 < gr_bounds.depth ? skim(at, end) : NULL;
}

#else

const char *gr_skim_container(GR_UNUSED const char *at, GR_UNUSED const char *end, GR_UNUSED int depth)
{
    return NULL;
}

#endif
