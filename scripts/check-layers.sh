#!/usr/bin/env bash
# Checks that each layer includes only from itself and the layers below it, and that its private
# headers stay inside it. Each handler counts as a layer of its own here, so none includes another.
set -euo pipefail
cd "${1:-$(dirname "$0")/..}"

layers="cli daemon install transport api handlers policy engine config capi tls kube cel schema json net base"

grep -rnE '^\s*#\s*include' src include | awk -F: -v layers="$layers" '
BEGIN {
    count = split(layers, names, " ")
    for (i = 1; i <= count; i++)
        rank[names[i]] = i
}
function refuse(why) {
    print $1 ":" $2 ": " why
    bad = 1
}
{
    split($1, path, "/")
    layer = path[1] == "src" ? path[2] : path[3]
    if (!(layer in rank))
        refuse(layer " is not a layer")

    is_private_path = $3 ~ /".*\/.*"/
    is_own = index($3, "\"" layer "/") && layer != "handlers" && path[1] == "src"
    if ($3 ~ /\.\./ || (is_private_path && !is_own))
        refuse("a private header is included from outside its folder")

    if (match($3, /<grapnel\/[a-z]+/)) {
        used = substr($3, RSTART + 9, RLENGTH - 9)
        if (rank[used] < rank[layer])
            refuse(layer " must not include from " used ", which is above it")
    }
}
END { exit bad }'
