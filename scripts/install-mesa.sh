#!/bin/sh
# For a machine with no WebGPU adapter: installs Mesa's software one where that needs no password, or says how.
set -e
packages="mesa-vulkan-drivers libvulkan1"
if [ "$(id -u)" = 0 ]; then root=env; elif sudo -n true 2>/dev/null; then root="sudo -n"; else root=; fi

if [ -n "$root" ] && command -v apt-get >/dev/null; then
    echo "No WebGPU adapter: installing $packages" >&2
    $root apt-get update -qq
    $root apt-get install -y -qq $packages
elif [ "$(uname)" = Linux ] && command -v micromamba >/dev/null; then
    make mesa
else
    cat >&2 <<TEXT
No WebGPU adapter was found. Install your GPU's driver, or Mesa's software adapter:
  Debian, Ubuntu:  sudo apt-get install $packages
  Fedora:          sudo dnf install mesa-vulkan-drivers vulkan-loader
  without root:    make mesa    (needs micromamba)
TEXT
    exit 3
fi
