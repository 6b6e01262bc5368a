# shellcheck shell=bash
# Finds or installs what ./dev needs. Libraries come from apt. Servers are unpacked into
# .tools/, since installing their packages would start system services.

KUBERNETES_VERSION=1.34.3
HELM_VERSION=4.2.0
KYVERNO_VERSION=1.17.1
TOOLS=$PWD/.tools
export PYTHON=/usr/bin/python3 # the distribution's, which sees its pytest
export PATH="$PATH${KUBEBUILDER_ASSETS:+:$KUBEBUILDER_ASSETS}:/usr/sbin:$TOOLS/bin:$TOOLS/conda/bin:$TOOLS/helm/bin"
export PATH="$PATH:$TOOLS/kyverno/bin"
export PYTHONPYCACHEPREFIX=$PWD/build/pycache

say() { echo "dev: $*" >&2; }
have() { command -v "$1" >/dev/null; }

# Shows a command's output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || { echo "$output" >&2 && return 1; }
}

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

update_package_lists() {
    [ -n "${LISTS_UPDATED:-}" ] || quietly as_root apt-get update
    LISTS_UPDATED=1
}

need_packages() {
    if ! have apt-get; then
        say "no apt here; this step needs your distribution's equivalents of: $*"
        return
    fi
    local package missing=()
    for package; do
        [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    say "installing ${missing[*]}"
    update_package_lists
    quietly as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "${missing[@]}"
}

# need_unpacked PROGRAM PACKAGE...
need_unpacked() {
    local program=$1 downloads package
    shift
    have "$program" && return
    have apt-get || { say "install $program, and put it on PATH" && return 1; }
    say "unpacking $* into .tools/"
    update_package_lists
    downloads=$(mktemp -d)
    (cd "$downloads" && quietly apt-get download "$@")
    mkdir -p "$TOOLS/bin" "$TOOLS/root"
    for package in "$downloads"/*.deb; do dpkg -x "$package" "$TOOLS/root"; done
    rm -r "$downloads"
    ln -sfr "$(find "$TOOLS/root/usr/bin" "$TOOLS/root/usr/sbin" -name "$program" 2>/dev/null)" "$TOOLS/bin/$program"
}

download_kubernetes() {
    local program=$1 architecture url
    architecture=$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')
    url=https://dl.k8s.io/release/v$KUBERNETES_VERSION/bin/linux/$architecture/$program
    say "downloading $program $KUBERNETES_VERSION"
    need_packages curl ca-certificates
    mkdir -p "$TOOLS/bin"
    curl -fsSL -o "$TOOLS/$program.part" "$url"
    echo "$(curl -fsSL "$url.sha256")  $TOOLS/$program.part" | sha256sum --check --quiet
    chmod +x "$TOOLS/$program.part"
    mv "$TOOLS/$program.part" "$TOOLS/bin/$program"
}

need_kubernetes() {
    local program conda
    have kube-apiserver && have kube-controller-manager && have kubectl && return
    if conda=$(command -v micromamba || command -v conda); then
        say "installing Kubernetes $KUBERNETES_VERSION from conda-forge into .tools/"
        quietly "$conda" create -y -p "$TOOLS/conda" --override-channels -c conda-forge \
            "kubernetes-server=$KUBERNETES_VERSION" "kubernetes-client=$KUBERNETES_VERSION"
    fi
    for program in kube-apiserver kube-controller-manager kubectl; do
        have $program || download_kubernetes $program
    done
}

# want_from_conda PROGRAM PACKAGE=VERSION
# For programs that Debian lacks. Without micromamba or conda, what needs one is skipped.
want_from_conda() {
    local program=$1 package=$2 conda
    have "$program" && return
    conda=$(command -v micromamba || command -v conda) || return 0
    say "installing $package from conda-forge into .tools/"
    quietly "$conda" create -y -p "$TOOLS/$program" --override-channels -c conda-forge "$package"
}

need_build_tools() {
    need_packages gcc g++ libc6-dev make autoconf automake pkg-config libmicrohttpd-dev libgnutls28-dev \
        libjansson-dev libssl-dev libcurl4-openssl-dev libyaml-dev libre2-dev libpcre2-dev libfcgi-dev \
        libcmocka-dev tzdata
}

need_cluster_tools() {
    need_packages python3 python3-yaml python3-cryptography
    need_kubernetes
    need_unpacked etcd etcd-server
}

need_web_servers() {
    need_packages libxxhash0
    need_unpacked nginx nginx
    need_unpacked lighttpd lighttpd lighttpd-mod-openssl
}

need_test_tools() {
    need_cluster_tools
    want_from_conda helm "kubernetes-helm=$HELM_VERSION"
    need_web_servers
    need_packages python3-pytest python3-pytest-xdist python3-jsonschema ca-certificates
    need_packages zsh fish pre-commit git jq
    need_unpacked spawn-fcgi spawn-fcgi
    need_unpacked prometheus prometheus
    need_unpacked promtool "$(apt-cache show promtool >/dev/null 2>&1 && echo promtool || echo prometheus)"
}

need_bench_tools() {
    need_cluster_tools
    need_web_servers
    need_packages wrk
    want_from_conda kyverno "kyverno-cli=$KYVERNO_VERSION"
}

need_fuzz_tools() {
    need_packages clang libclang-rt-dev llvm
}

need_lint_tools() {
    need_packages clang-format clang-tidy shellcheck flake8 mypy
}
