/* A multiplicative hash, with a seed for each process. */
#include <grapnel/base/hash.h>

#include <string.h>
#include <sys/random.h>

static uint64_t seed;

__attribute__((constructor)) static void choose_seed(void)
{
    if (getrandom(&seed, sizeof seed, GRND_NONBLOCK) < 0)
        seed = (uintptr_t)&seed; /* early in a boot, the address space's layout is random already */
}

uint64_t gr_mix_begin(unsigned kind)
{
    return gr_mix(seed, kind);
}

uint64_t gr_mix_text(uint64_t hash, const char *text, size_t len)
{
    hash = gr_mix(hash, len);
    uint64_t word;
    for (; len >= sizeof word; text += sizeof word, len -= sizeof word) {
        memcpy(&word, text, sizeof word);
        hash = gr_mix(hash, word);
    }

    word = 0;
    memcpy(&word, text, len);
    return gr_mix(hash, word);
}

uint64_t gr_mix_double(uint64_t hash, double number)
{
    uint64_t bits = 0;
    if (number != 0)
        memcpy(&bits, &number, sizeof bits);
    return gr_mix(hash, bits);
}
