# shellcheck shell=bash
# Sourced by the other scripts: where things are, and how they are built.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# shellcheck disable=SC2034
motley=$root/build/release/cli/motley
python=$root/build/venv/bin/python
export ORT_DISABLE_TELEMETRY=1 # the peer would send usage statistics

say() {
    printf '==> %s\n' "$*" >&2
}

# quietly LOG COMMAND...: keeps the command's output in LOG, and shows its end if it fails.
quietly() {
    local log=$1
    shift
    mkdir -p "$(dirname "$log")"
    "$@" >"$log" 2>&1 && return
    tail -n 40 "$log" >&2
    say "\"$*\" failed; all of its output is in $log"
    return 1
}

# configure_tree NAME [CONFIGURE-OPTION...]: configures build/NAME, if need be.
configure_tree() {
    local tree=$root/build/$1
    shift
    say "building in ${tree#"$root/"}"
    if [[ ! -x $root/configure ]]; then
        quietly "$root/build/autoreconf.log" autoreconf -i "$root" || return
    fi
    # A package installed since the last time may switch on a plugin or the tests.
    if [[ ! -f $tree/Makefile || /var/lib/dpkg/status -nt $tree/Makefile ]]; then
        mkdir -p "$tree"
        # libtool starts anew for each file, in half the time with Debian's sh as with bash.
        (cd "$tree" && CONFIG_SHELL=/bin/sh quietly "$tree/configure.out" ../../configure \
            ${MOTLEY_STRICT:+--enable-werror} "$@") || return
    fi
}

# build_tree NAME [CONFIGURE-OPTION...]: configures and builds build/NAME.
build_tree() {
    configure_tree "$@" && quietly "$root/build/$1/make.out" make -C "$root/build/$1" -j "$(nproc)"
}

# Installs what is missing, and builds $motley.
ensure_build() {
    "$root/scripts/setup" --all && build_tree release
}

# Makes $torch_python. PyTorch's packages take several GiB, so CI does without.
ensure_torch() {
    torch_python=$root/build/torch/bin/python
    [[ -f $root/build/torch/installed ]] && return
    "$root/scripts/setup" --tests || return
    say "installing PyTorch in build/torch"
    quietly "$root/build/torch.log" /usr/bin/python3 -m venv "$root/build/torch" &&
        quietly "$root/build/torch.log" "$torch_python" -m pip install torch numpy onnx \
            onnxruntime onnxscript &&
        touch "$root/build/torch/installed"
}

# Makes $python, with the peer and the linters.
ensure_python() {
    local stamp=$root/build/venv/installed
    [[ $stamp -nt $root/scripts/requirements.txt ]] && return
    "$root/scripts/setup" --tests || return
    say "installing Python packages in build/venv"
    quietly "$root/build/venv.log" /usr/bin/python3 -m venv "$root/build/venv" &&
        quietly "$root/build/venv.log" "$python" -m pip install --upgrade \
            -r "$root/scripts/requirements.txt" &&
        touch "$stamp"
}

debian_mirror() {
    # shellcheck disable=SC2016 # apt expands it
    local found=${DEBIAN_MIRROR:-$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian')}
    [[ $found ]] || { say "apt knows no Debian mirror: set DEBIAN_MIRROR" && return 1; }
    echo "${found%%$'\n'*}"
}

# unpack_debian SUITE ARCH FOLDER PACKAGE...: with all that they depend on. None of their scripts
# runs, and apt keeps its state in the folder, so the system is left as it was.
unpack_debian() {
    local suite=$1 arch=$2 folder=$3 state=$3/apt from package
    shift 3
    [[ -f $folder/unpacked && $(<"$folder/unpacked") == "$*" ]] && return
    from=$(debian_mirror)
    say "fetching packages of Debian $suite for $arch"
    rm -rf "$folder"
    mkdir -p "$state"/{lists,archives}/partial "$folder/usr/lib"
    : >"$state/status"
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $from $suite main" \
        >"$state/sources.list"
    local apt=(apt-get -qq -o "APT::Architecture=$arch" -o "APT::Architectures::=$arch"
        -o "Dir::State=$state" -o "Dir::State::status=$state/status" -o "Dir::Cache=$state"
        -o "Dir::Etc::SourceList=$state/sources.list" -o Dir::Etc::SourceParts=-)
    quietly "$state/log" "${apt[@]}" update
    quietly "$state/log" "${apt[@]}" install -y --download-only --no-install-recommends "$@"
    for package in "$state"/archives/*.deb; do
        dpkg-deb -x "$package" "$folder"
    done
    ln -sfn usr/lib "$folder/lib"
    rm -rf "$state"
    echo "$*" >"$folder/unpacked"
}

# Copies a suite's output, and fails if a test did not pass.
pass_on_results() {
    awk '{ print; fflush() } /^not ok|# SKIP/ { failed = 1 } END { exit failed }'
}
