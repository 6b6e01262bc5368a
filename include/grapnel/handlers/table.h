/* Every handler, in the order they run, ending in NULL. */
#pragma once

#include <grapnel/engine/handler.h>

extern const struct gr_handler *const gr_handlers[];
