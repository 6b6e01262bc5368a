/* What the unit tests share. */
#pragma once

#include <grapnel/json/text.h>

#include <setjmp.h>

#include <cmocka.h>

#define TEST(name) static void name(GR_UNUSED void **state)

/* Each file ends with one of these, which main runs. */
#define SUITE(name, ...) \
    int name##_suite(void); \
    int name##_suite(void) \
    { \
        const struct CMUnitTest tests[] = {__VA_ARGS__}; \
        return cmocka_run_group_tests_name(#name, tests, NULL, NULL); \
    }
#define T cmocka_unit_test

/* JSON in which ' stands for ", or NULL for NULL. */
json_t *parse_new(const char *text);

/* Fails, naming the row, unless got equals that JSON. */
void expect_json(const char *row, const json_t *got, const char *want);
void expect_contains(const char *row, const char *got, const char *want);

/* The same sequence on every run, unless GRAPNEL_SEED is set. */
void reseed(void);
unsigned draw(unsigned below);
json_t *random_value_new(int depth);

/* A file under GRAPNEL_UPSTREAM_DATA. Skips the test if that is not set. */
void read_upstream(const char *path, struct gr_buf *out);
