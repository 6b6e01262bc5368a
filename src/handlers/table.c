#include <grapnel/handlers/table.h>

extern const struct gr_handler gr_npn_handler, gr_etcd_handler, gr_kkmachine_handler, gr_mesh_handler, gr_cnr_handler,
    gr_rules_handler;

const struct gr_handler *const gr_handlers[] = {
    &gr_npn_handler,
    &gr_etcd_handler,
    &gr_kkmachine_handler,
    &gr_mesh_handler,
    &gr_cnr_handler,
    &gr_rules_handler,
    NULL,
};
