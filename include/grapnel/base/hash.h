/* Hashes for tables and fingerprints. They differ from one process to the next, so that two inputs with one hash cannot
 * be worked out in advance. Any thread may call. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Every hash starts from this. kind keeps apart the inputs of different types. */
uint64_t gr_mix_begin(unsigned kind);

static inline uint64_t gr_mix(uint64_t hash, uint64_t word)
{
    const uint64_t odd_multiplier = 0x9e3779b97f4a7c15;

    /* The word may be the very same hash, as in [[]], and must not cancel it. */
    hash = (hash * odd_multiplier + word) * odd_multiplier;
    hash = (hash ^ hash >> 32) * odd_multiplier;
    return hash ^ hash >> 29;
}

uint64_t gr_mix_text(uint64_t hash, const char *text, size_t len);

/* 0.0 and -0.0 count as the same. */
uint64_t gr_mix_double(uint64_t hash, double number);
