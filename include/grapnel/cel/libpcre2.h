/* What we call of PCRE2, which is opened at first use. See base/library.h. */
#pragma once

#include <grapnel/base/library.h>

#define PCRE2_CODE_UNIT_WIDTH 0 /* so each name is written with its width */
#include <pcre2.h>

#define LIBPCRE2_SONAME "libpcre2-8.so.0"
#define LIBPCRE2_FUNCTIONS(X) \
    X(pcre2_code_free_8) \
    X(pcre2_compile_8) \
    X(pcre2_compile_context_create_8) \
    X(pcre2_compile_context_free_8) \
    X(pcre2_general_context_create_8) \
    X(pcre2_general_context_free_8) \
    X(pcre2_get_error_message_8) \
    X(pcre2_get_ovector_pointer_8) \
    X(pcre2_match_8) \
    X(pcre2_match_context_create_8) \
    X(pcre2_match_context_free_8) \
    X(pcre2_match_data_create_8) \
    X(pcre2_match_data_free_8) \
    X(pcre2_pattern_info_8) \
    X(pcre2_set_callout_8) \
    X(pcre2_set_heap_limit_8)

GR_DECLARE_LIBRARY(libpcre2, LIBPCRE2_FUNCTIONS);
