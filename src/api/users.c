/* The groups that follow from a user's name. */
#include <grapnel/api/users.h>

json_t *gr_user_info_new(const char *name, const char *const groups[])
{
    json_t *all = groups ? gr_strings_new(groups) : json_array();
    if (gr_starts_with(name, GR_ACCOUNT_PREFIX)) {
        const char *account = name + strlen(GR_ACCOUNT_PREFIX);
        gr_autofree char *group = gr_format_new("system:serviceaccounts:%.*s", (int)strcspn(account, ":"), account);
        gr_list_add_once(all, "system:serviceaccounts");
        gr_list_add_once(all, group);
    }

    gr_list_add_once(all, gr_streq(name, "system:anonymous") ? "system:unauthenticated" : "system:authenticated");
    return json_pack("{s:s, s:o}", "username", name, "groups", all);
}
