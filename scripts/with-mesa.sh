#!/bin/sh
# Runs a command with the Mesa that `make mesa` installed, if there is one, beside the system's own drivers.
mesa="$(cd "$(dirname "$0")/.." && pwd)/.mesa"
if [ -d "$mesa" ]; then
    VK_ADD_DRIVER_FILES="$(ls "$mesa"/share/vulkan/icd.d/lvp_icd*.json)"
    # Only the loader goes on the library path: the folder's other libraries would replace the system's.
    mkdir -p "$mesa/loader" && ln -sf ../lib/libvulkan.so.1 "$mesa/loader/libvulkan.so.1"
    export VK_ADD_DRIVER_FILES LD_LIBRARY_PATH="$mesa/loader${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
fi
exec "$@"
