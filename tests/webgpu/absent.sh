#!/usr/bin/env bash
# Without a device, the plugin is a line in the list, and costs nothing.
# shellcheck source=tests/support/tap.sh
source "$MOTLEY_SOURCE/tests/support/tap.sh"

expect "a missing library is listed, and is no error" exits_with 0 "no wgpu-native" \
    "$MOTLEY" devices --set plugins.webgpu.software=true --set plugins.webgpu.library=/no/such.so
expect "so is another library" exits_with 0 "is not wgpu-native" \
    "$MOTLEY" devices --set plugins.webgpu.software=true \
    --set plugins.webgpu.library="$(cc -print-file-name=libm.so.6)"

# shellcheck disable=SC2317 # called through `expect`
loads_no_driver() {
    LD_DEBUG=files "$MOTLEY" devices >"$scratch/loaded" 2>&1 &&
        grep -q webgpu.so "$scratch/loaded" && ! grep -E 'libwgpu|libvulkan' "$scratch/loaded"
}

if "$MOTLEY" devices | grep -q 'webgpu.*no GPU'; then
    expect "no driver is loaded" loads_no_driver
    expect "naming it tells of the setting" exits_with 2 "plugins.webgpu.software=true" \
        "$MOTLEY" devices --set devices=webgpu
fi
finish
