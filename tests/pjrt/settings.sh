#!/usr/bin/env bash
# What the pjrt plugin does with no library, or a wrong one. tests/pjrt/check has the rest.
# shellcheck source=tests/support/tap.sh
source "$MOTLEY_SOURCE/tests/support/tap.sh"

no_pjrt=$MOTLEY_BUILD/plugins/sim/.libs/sim.so

expect "it is off unless asked for" \
    exits_with 0 "off until plugins.pjrt.library" "$MOTLEY" devices
expect "naming it while it is off tells the setting" \
    exits_with 2 "plugins.pjrt.library" "$MOTLEY" devices --devices pjrt
expect "a missing library is a line in the list" \
    exits_with 0 "$scratch/libtpu.so" "$MOTLEY" devices \
    --set "plugins.pjrt.library=$scratch/libtpu.so"
expect "a library of another kind is refused" \
    exits_with 2 "it lacks GetPjrtApi" "$MOTLEY" devices --set "plugins.pjrt.library=$no_pjrt"
expect "an option without a value is refused" \
    exits_with 2 '"fast" is not NAME=VALUE' "$MOTLEY" devices \
    --set "plugins.pjrt.library=$no_pjrt" --set plugins.pjrt.options=fast
expect "a negative number of programs is refused" \
    exits_with 2 "must be at least 0" "$MOTLEY" devices --set plugins.pjrt.max_programs=-1
finish
