/* Where a command learns of custom kinds. */
#pragma once

#include <grapnel/schema/kinds.h>

#include "cli.h"

extern const struct flag schema_flags[];

/* Adds the CRDs in the files and folders of --crds. A path that holds none is an error. */
bool cli_read_crds(const struct cli *cli, struct gr_schemas *schemas, gr_error *err);

/* Adds the CRDs among a configuration's documents (see config/files.h), and among the resources of its Tests. */
void cli_gather_crds(const json_t *documents, struct gr_schemas *schemas);

/* Adds the cluster's CRDs of the custom kinds that a setup uses, unless the set has them. */
bool cli_fetch_crds(struct gr_kube *kube, const struct gr_setup *setup, struct gr_schemas *schemas, gr_error *err);
