#!/usr/bin/env bash
# Checks that each folder includes only from itself and the layers below it, and that
# no file reaches into another folder's private headers, so no handler includes another.
set -euo pipefail
cd "${1:-$(dirname "$0")/..}"

grep -rnE '^\s*#\s*include' src include | awk -F: '
BEGIN {
    count = split("cli install transport api handlers engine config capi tls kube cel json base", names, " ")
    for (i = 1; i <= count; i++) rank[names[i]] = i
}
function refuse(why) { print $1 ":" $2 ": " why; bad = 1 }
{
    split($1, path, "/")
    layer = path[1] == "src" ? path[2] : path[3]
    if (!(layer in rank)) refuse(layer " is not a layer")
    if ($3 ~ /".*\/.*"|\.\./) refuse("a private header is included from outside its folder")
    if (match($3, /<grapnel\/[a-z]+/)) {
        used = substr($3, RSTART + 9, RLENGTH - 9)
        if (rank[used] < rank[layer]) refuse(layer " must not include from " used ", which is above it")
    }
}
END { exit bad }'
