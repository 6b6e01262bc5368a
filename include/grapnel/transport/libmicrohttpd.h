/* What we call of libmicrohttpd, which is opened at first use. See base/library.h. */
#pragma once

#include <grapnel/base/library.h>

#include <microhttpd.h>

#define LIBMICROHTTPD_SONAME "libmicrohttpd.so.12"
#define LIBMICROHTTPD_FUNCTIONS(X) \
    X(MHD_add_connection) \
    X(MHD_add_response_header) \
    X(MHD_create_response_from_buffer) \
    X(MHD_destroy_response) \
    X(MHD_get_connection_info) \
    X(MHD_lookup_connection_value) \
    X(MHD_queue_response) \
    X(MHD_resume_connection) \
    X(MHD_start_daemon) \
    X(MHD_stop_daemon) \
    X(MHD_suspend_connection)

GR_DECLARE_LIBRARY(libmicrohttpd, LIBMICROHTTPD_FUNCTIONS);
