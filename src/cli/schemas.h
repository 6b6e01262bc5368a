/* Where a command learns of custom kinds. */
#pragma once

#include <grapnel/schema/kinds.h>

#include "cli.h"

extern const struct flag schema_flags[];

/* Adds the CRDs in the files and folders of --crds. A path that holds none is an error. */
bool cli_read_crds(const struct cli *cli, struct gr_schemas *schemas, gr_error *err);
