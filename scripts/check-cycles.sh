#!/usr/bin/env bash
# Checks that no source files depend on each other in a circle, so that each can be read after those it uses.
# Usage: check-cycles.sh BUILD_FOLDER
set -euo pipefail
cd "$(dirname "$0")/.."

# Prints "user definer" for each symbol that one file uses and another defines.
list_dependencies() {
    find src -name '*.c' -o -name '*.cc' | sed 's/\.cc\?$/.o/' | (cd "$1" && xargs nm -A -g) | awk '
    {
        file = substr($1, 1, index($1, ":") - 3)
        if ($2 == "U")
            uses[++count] = file " " $3
        else
            definer[$3] = file
    }
    END {
        for (i = 1; i <= count; i++) {
            split(uses[i], use, " ")
            if (use[2] in definer)
                print use[1], definer[use[2]]
        }
    }'
}

# tsort names the files of each circle, and fails.
list_dependencies "$1" | sort -u | tsort >/dev/null
