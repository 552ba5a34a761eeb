#!/usr/bin/env bash
# The shape of the ABI: what is exported, what is linked, and how the headers compile.
set -u
# shellcheck source=tests/support/tap.sh
source "$MOTLEY_SOURCE/tests/support/tap.sh"

headers=$MOTLEY_SOURCE/include
library=$MOTLEY_BUILD/core/.libs/libmotley.so

exports() {
    nm -D --defined-only "$1" | awk '$2 != "A" { sub(/@.*/, "", $3); print $3 }' | sort
}

needed() {
    readelf -d "$1" | sed -n 's/.*(NEEDED).*\[\(.*\)\.so.*/\1/p'
}

exports_what_is_declared() {
    diff <(exports "$1") <(cat "${@:2}" | tr '\n' ' ' |
        grep -oP 'MOTLEY_API [a-z_0-9 *]+?\Kmotley_\w+(?=\()' | grep -v plugin_v1 | sort)
}

library_needs_only_its_three() {
    needed "$library" | grep -qx libltdl &&
        ! needed "$library" | grep -vE '^(lib(c|m|dl|pthread|ltdl|config|[at]san|ubsan)|ld-.*)$'
}

module_stands_alone() {
    [[ $(exports "$1") == motley_plugin_v1 ]] && readelf -d "$1" | grep -q NODELETE &&
        ! needed "$1" | grep libmotley && ! nm -Du "$1" | grep motley_
}

mapfile -t core_headers < <(find "$headers" -name '*.h' ! -name kernels.h)
expect "libmotley exports what the headers declare" \
    exports_what_is_declared "$library" "${core_headers[@]}"
expect "libmotley-kernels exports what its header declares" exports_what_is_declared \
    "$MOTLEY_BUILD/lib/kernels/.libs/libmotley-kernels.so" "$headers/motley/kernels.h"
expect "libmotley needs only libc, libltdl and libconfig" library_needs_only_its_three
for module in "$MOTLEY_BUILD"/core/.libs/motley/*.so; do
    expect "${module##*/} exports one symbol and never links the core" module_stands_alone "$module"
done
for module in "$MOTLEY_BUILD"/core/.libs/motley/store/*.so; do
    [[ -e $module ]] || continue
    expect "store/${module##*/} exports one symbol" test "$(exports "$module" | wc -l)" = 1
done
for header in "$headers"/motley/*.h; do
    expect "${header##*/} compiles alone as C11, with no hidden padding" \
        cc -std=c11 -Wall -Wextra -Wpedantic -Wpadded -Werror -fsyntax-only -I"$headers" "$header"
done
finish
