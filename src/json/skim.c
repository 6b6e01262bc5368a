/* Checks compact JSON 64 bytes at a time. Most of a review is never read, and this is how it is passed over
 * quickly. Each kind of byte becomes a mask with a bit for each position, the first byte in the lowest bit. The
 * grammar then becomes equations between masks: what must follow each token, against what does. Only brackets,
 * scalars and rare bytes are visited one by one. A text that fails here is checked again by skip.c, which has
 * the last word and gives the message. */
#include "skip.h"

#ifdef __x86_64__
#include <immintrin.h>

#define VECTORS __attribute__((target("avx2,bmi,pclmul")))
#define each_bit(bit, mask) for (uint64_t(bit) = (mask); (bit); (bit) &= (bit)-1)

enum {
    BLOCK = 64,
    MAX_OPEN = 63
};

struct block {
    const char *start;

    /* Where each kind of byte is. */
    uint64_t quotes;
    uint64_t backslashes;
    uint64_t openers; /* { and [ */
    uint64_t closers; /* } and ] */
    uint64_t colons;
    uint64_t commas;
    uint64_t curly;   /* tells { and } from [ and ] */
    uint64_t unusual; /* control characters, and all that is not ASCII */

    /* What follows from that. */
    uint64_t escaped; /* the bytes after a backslash, except quotes */
    uint64_t strings; /* a string has its opening quote, and not its closing one */
    uint64_t scalars; /* the bytes of numbers, true, false and null */
    uint64_t scalar_starts;
    uint64_t in_object; /* where the innermost container is an object */
    uint64_t live;      /* up to the end of the value */
};

/* What one block passes to the next. */
struct skimmer {
    const char *end;
    const char *checked_text; /* UTF-8 is known to be valid up to here */
    uint64_t open;            /* a stack: a 1, then a bit for each open container, set if it is an object */
    uint64_t in_string;
    uint64_t in_key;
    struct {
        uint64_t escape;
        uint64_t opener;
        uint64_t scalar;
        uint64_t key_end;
        uint64_t value_end;
        uint64_t wants_key;
        uint64_t wants_value;
    } last; /* whether the block's last byte was one */
};

VECTORS static inline uint64_t mask_of(__m256i low, __m256i high)
{
    return (uint32_t)_mm256_movemask_epi8(low) | (uint64_t)(uint32_t)_mm256_movemask_epi8(high) << 32;
}

VECTORS static inline uint64_t equal_to(__m256i low, __m256i high, char c)
{
    return mask_of(_mm256_cmpeq_epi8(low, _mm256_set1_epi8(c)), _mm256_cmpeq_epi8(high, _mm256_set1_epi8(c)));
}

VECTORS static inline void classify(struct block *block, const char *bytes)
{
    __m256i low = _mm256_loadu_si256((const void *)bytes);
    __m256i high = _mm256_loadu_si256((const void *)(bytes + 32));
    __m256i space = _mm256_set1_epi8(' '); /* also the bit in which { differs from [ */
    block->quotes = equal_to(low, high, '"');
    block->backslashes = equal_to(low, high, '\\');
    block->colons = equal_to(low, high, ':');
    block->commas = equal_to(low, high, ',');
    block->openers = equal_to(low | space, high | space, '{');
    block->closers = equal_to(low | space, high | space, '}');
    /* The bit that tells { from [, moved to the top of its byte. */
    block->curly = mask_of(_mm256_slli_epi16(low, 2), _mm256_slli_epi16(high, 2));
    block->unusual = mask_of(_mm256_cmpgt_epi8(space, low), _mm256_cmpgt_epi8(space, high)); /* signed */
}

/* The positions just after those of mask. */
static inline uint64_t after(uint64_t mask, uint64_t *last)
{
    uint64_t next = mask << 1 | *last;
    *last = mask >> 63;
    return next;
}

/* Turns on at one bit of toggles, and off at the next. A product with all ones, without carries, is
 * at each bit the XOR of all bits up to it. */
VECTORS static inline uint64_t between(uint64_t toggles)
{
    __m128i product = _mm_clmulepi64_si128(_mm_cvtsi64_si128((long long)toggles), _mm_set1_epi8(-1), 0);
    return (uint64_t)_mm_cvtsi128_si64(product);
}

static inline uint64_t lowest_bit(uint64_t mask)
{
    return mask & -mask;
}

/* Marks the strings and scalars, and drops the punctuation that is inside strings. */
VECTORS static inline void find_strings(struct skimmer *skimmer, struct block *block)
{
    /* A backslash that is itself escaped escapes nothing. */
    uint64_t escapes = block->backslashes & ~skimmer->last.escape;
    while (escapes & escapes << 1)
        escapes ^= lowest_bit(escapes & escapes << 1);
    uint64_t escaped = after(escapes, &skimmer->last.escape);
    block->escaped = escaped & ~block->quotes;
    block->quotes &= ~escaped;

    block->strings = between(block->quotes ^ skimmer->in_string);
    skimmer->in_string = block->strings >> 63;

    uint64_t outside = ~(block->strings | block->quotes);
    block->openers &= outside;
    block->closers &= outside;
    block->colons &= outside;
    block->commas &= outside;
    block->scalars = outside & ~(block->openers | block->closers | block->colons | block->commas);
}

/* Checks that each closer fits its opener, and marks in_object and live. */
static inline bool match_brackets(struct skimmer *skimmer, struct block *block)
{
    /* {} and [] change nothing, so they need no visit. */
    uint64_t empty_pairs = block->openers & block->closers >> 1 & ~(block->curly ^ block->curly >> 1);
    uint64_t brackets = (block->openers | block->closers) & ~(empty_pairs | empty_pairs << 1);

    uint64_t open = skimmer->open;
    block->in_object = -(open & 1); /* every bit, or none */
    block->live = UINT64_MAX;
    each_bit(rest, brackets) {
        uint64_t bit = lowest_bit(rest);
        uint64_t is_curly = (block->curly & bit) != 0;
        uint64_t before = open;
        if (block->openers & bit) {
            if (open >> MAX_OPEN)
                return false;
            open = open << 1 | is_curly;
        } else {
            if ((open & 1) != is_curly)
                return false;
            open >>= 1;
        }

        /* If the innermost container is now of the other type, that holds from this bit up. */
        block->in_object ^= -bit & -((open ^ before) & 1);
        if (open == 1) {
            block->live = bit | (bit - 1);
            break;
        }
    }
    skimmer->open = open;
    return true;
}

static inline bool check_grammar(struct skimmer *skimmer, struct block *block)
{
    /* Where a key must start, and where a value must. An empty container needs neither. */
    uint64_t empty = after(block->openers, &skimmer->last.opener) & block->closers;
    uint64_t before_key = (block->openers & block->curly) | (block->commas & block->in_object);
    uint64_t before_value = (block->openers | block->commas | block->colons) & ~before_key;
    uint64_t keys = after(before_key, &skimmer->last.wants_key) & ~empty;
    uint64_t values = after(before_value, &skimmer->last.wants_value) & ~empty;

    /* Adding a string's first bit to it carries through to its closing quote. */
    uint64_t sum;
    skimmer->in_key = __builtin_add_overflow(block->strings, keys | skimmer->in_key, &sum);
    uint64_t key_ends = sum & ~block->strings;
    uint64_t opening_quotes = block->quotes & block->strings;
    uint64_t closing_quotes = block->quotes & ~block->strings;

    uint64_t after_scalar = after(block->scalars, &skimmer->last.scalar);
    uint64_t value_ends = block->closers | (closing_quotes & ~key_ends);
    uint64_t after_value = after(value_ends, &skimmer->last.value_end) | (after_scalar & ~block->scalars);
    block->scalar_starts = block->scalars & ~after_scalar;

    uint64_t bad_keys = keys & ~opening_quotes;
    uint64_t bad_colons = after(key_ends, &skimmer->last.key_end) ^ block->colons;
    uint64_t bad_values = values ^ ((opening_quotes & ~keys) | block->openers | block->scalar_starts);
    uint64_t bad_separators = after_value ^ (block->commas | (block->closers & ~empty));
    return !((bad_keys | bad_colons | bad_values | bad_separators) & block->live);
}

static bool is_whole_scalar(const char *at, const char *end)
{
    struct scanner scanner = {.at = at, .end = end};
    bool valid;
    if (*at >= 'a')
        valid = gr_scan_literal(&scanner, NULL);
    else
        valid = gr_scan_number(&scanner, NULL);
    return valid && scanner.at < end && (*scanner.at == ',' || *scanner.at == '}' || *scanner.at == ']');
}

/* What masks cannot check: UTF-8, escapes and the spelling of scalars. */
static inline bool check_details(struct skimmer *skimmer, const struct block *block)
{
    each_bit(rest, block->unusual & block->live) {
        const char *at = block->start + __builtin_ctzll(rest);
        if (at < skimmer->checked_text)
            continue;
        if (at >= skimmer->end)
            return false;
        size_t width = gr_utf8_width(at, skimmer->end);
        if (width < 2) /* invalid, or a control character */
            return false;
        skimmer->checked_text = at + width;
    }

    each_bit(rest, block->escaped & block->live) {
        struct scanner backslash = {.at = block->start + __builtin_ctzll(rest) - 1, .end = skimmer->end};
        if (!gr_scan_escape(&backslash))
            return false;
    }

    each_bit(rest, block->scalar_starts & block->live)
        if (!is_whole_scalar(block->start + __builtin_ctzll(rest), skimmer->end))
            return false;
    return true;
}

VECTORS static const char *skim(const char *at, const char *end)
{
    bool is_object = *at == '{';
    struct skimmer skimmer = {
        .end = end,
        .checked_text = at,
        .open = 2U | is_object,
        .last = {.opener = 1, .wants_key = is_object, .wants_value = !is_object},
    };
    for (struct block block = {.start = at + 1};; block.start += BLOCK) {
        /* The last block is padded with NULs, which no value can hold. */
        char padded[BLOCK];
        const char *bytes = block.start;
        size_t left = (size_t)(end - block.start);
        if (left < BLOCK) {
            memset(padded, 0, BLOCK);
            bytes = memcpy(padded, block.start, left);
        }

        classify(&block, bytes);
        find_strings(&skimmer, &block);
        if (!match_brackets(&skimmer, &block))
            return NULL;
        if (!check_grammar(&skimmer, &block) || !check_details(&skimmer, &block))
            return NULL;
        if (skimmer.open == 1)
            return block.start + BLOCK - __builtin_clzll(block.live);
    }
}

const char *gr_skim_container(const char *at, const char *end, int depth)
{
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("bmi") || !__builtin_cpu_supports("pclmul"))
        return NULL;
    if (depth + MAX_OPEN + 1 >= gr_bounds.depth) /* the skimmer does not count levels against the bound */
        return NULL;
    return skim(at, end);
}

#else

const char *gr_skim_container(GR_UNUSED const char *at, GR_UNUSED const char *end, GR_UNUSED int depth)
{
    return NULL;
}

#endif
