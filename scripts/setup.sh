#!/usr/bin/env bash
# Installs whatever a target of the Makefile needs and does not find.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
tools=${SLIPWAY_TEST_TOOLS:-/var/tmp/slipway-test-tools}
missing=()

base_packages() {
    #    check            apt                        dnf                   pacman
    need "has git"        git                        git                   git
    need "has cc"         "gcc libc6-dev"            gcc                   gcc
    need has_python       "python3-venv python3-pip" "python3 python3-pip" "python python-pip"
}

demo_packages() {
    need "has bwrap"      bubblewrap                 bubblewrap            bubblewrap
}

fleet_packages() {
    need "has redis-server" redis-server             redis                 valkey
}

check_packages() {
    need "has make"       make                       make                  make
    need "has shellcheck" shellcheck                 ShellCheck            shellcheck
}

test_packages() {
    need "has openssl"    openssl                    openssl               openssl
    need "has promtool"   prometheus                 prometheus            prometheus
    need "has chromium"   chromium                   chromium              chromium
    need "has javac"      default-jdk-headless       java-devel            jdk-openjdk
    need "has mvn"        maven                      maven                 maven
    need "has strace"     strace                     strace                strace
    need has_old_rabbitmq rabbitmq-server            rabbitmq-server       rabbitmq
}

docker_packages() {
    # Only Debian and its relatives package it, and only a machine with no registry needs it.
    if has apt-get; then need "has mmdebstrap" mmdebstrap "" ""; fi
    need has_registry     docker-registry            docker-distribution   distribution
}

# Each tool is installed at $tools/NAME, and again whenever its line changes.
fleet_tools() {
    tool rabbitmq   from_conda rabbitmq-server=4.2
}

check_tools() {
    rust_component rustfmt rustfmt
    rust_component clippy cargo-clippy
    tool check      from_system_python ruff==0.17.8 mypy==2.5.0 pytest==9.2.0
}

test_tools() {
    tool python     from_conda python=3.12 pip
    tool harbor     from_pypi 'harbor==0.26.*'
    tool providers  from_pypi modal==1.7.1 daytona==2.17.0 python-gitlab==8.4.0 dockerfile-parse types-protobuf
    tool converter  from_pypi gguf==0.19.0 'huggingface_hub==2.*' 'numpy==2.*' 'safetensors==0.8.*'
    tool hub        from_pypi 'datasets==5.*' 'huggingface_hub==2.*'
    tool node       from_conda nodejs=22
    tool javascript from_npm eslint@9.39.1 @eslint/js@9.39.1 globals@16.5.0 typescript-eslint@8.48.0 \
        typescript@5.9.3 @types/node@22.19.1 prettier@3.6.2
    tool java       from_maven "$(cksum <"$root/.config/java/pom.xml")"
    tool seaweedfs  from_conda seaweedfs
    tool kubernetes from_conda kubernetes-helm kubernetes-server kubernetes-client etcd
    # No buildx: conda-forge's calls itself 0.0.0, which Compose refuses. With none, Compose builds alone.
    tool docker-config as_docker_plugins docker-compose=5.5
}

docker_tools() {
    # verifiers imports a name that renderers 0.5 lacks.
    tool trainers   from_pypi 'verifiers[harbor]==0.4.0' renderers==0.4.1 mini-swe-agent==2.4.6 swebench==5.0.2
    has docker || die "install Docker's client, \`docker\`, and run again"
    # The tests start this engine where no other answers.
    if has apt-get && ! docker version >/dev/null 2>&1; then
        tool dockerd from_debian docker.io containerd runc tini
    fi
}

model_tools() {
    tool llama      from_conda 'llama.cpp ==9222 cpu*'
    tool model.gguf from_hugging_face HuggingFaceTB/SmolLM2-135M-Instruct
}

bench_tools() {
    tool peer       from_pypi 'repo2rlenv[harbor]==0.9.4'
}

say() { echo "setup: $*" >&2; }
die() { say "$@"; exit 1; }
has() { command -v "$1" >/dev/null; }

# The sandbox hides the home folder, so a Python installed there will not do.
has_python() { /usr/bin/python3 -I -c 'import ensurepip, venv' 2>/dev/null; }

has_registry() { has docker-registry || has registry; }

has_old_rabbitmq() { [[ -x /usr/lib/rabbitmq/bin/rabbitmq-server ]]; }

package_manager() {
    local name
    for name in apt-get dnf pacman; do
        if has "$name"; then
            echo "$name"
            return
        fi
    done
}

# need CHECK APT DNF PACMAN: asks for the packages if CHECK fails.
need() {
    local names
    if $1; then return; fi
    case $(package_manager) in
        dnf) read -ra names <<<"$3" ;;
        pacman) read -ra names <<<"$4" ;;
        *) read -ra names <<<"$2" ;;
    esac
    missing+=("${names[@]}")
}

install_packages() {
    local as_root=(env)
    if ((${#missing[@]} == 0)); then return; fi
    if ((EUID != 0)); then
        has sudo || die "no sudo here. As root, install: ${missing[*]}"
        as_root=(sudo env)
    fi
    say "installing ${missing[*]}"
    case $(package_manager) in
        apt-get)
            # One unreachable source fails the update, but seldom the install.
            "${as_root[@]}" apt-get update -qq || true
            "${as_root[@]}" DEBIAN_FRONTEND=noninteractive \
                apt-get install -qq --no-install-recommends "${missing[@]}"
            ;;
        dnf) "${as_root[@]}" dnf install -y "${missing[@]}" ;;
        pacman) "${as_root[@]}" pacman -S --needed --noconfirm "${missing[@]}" ;;
        *) false ;;
    esac || die "install these (or your system's equivalents) and run again: ${missing[*]}"
}

# rust_component NAME PROGRAM. rustup's shims exist even without the component, so run it.
rust_component() {
    if "$2" --version >/dev/null 2>&1; then return; fi
    has rustup || die "install $1 for your Rust toolchain and run again"
    rustup component add "$1"
}

# The tests run what they find here, so nobody else may be able to put it there.
claim_tools_folder() {
    [[ $tools == /* ]] || die "SLIPWAY_TEST_TOOLS must be an absolute path"
    while [[ $tools == ?*/ ]]; do tools=${tools%/}; done
    local advice="set SLIPWAY_TEST_TOOLS to a folder of your own"
    [[ ! -L $tools ]] || die "$tools is a link; $advice"
    mkdir -p "$tools"
    [[ -O $tools ]] || die "$tools belongs to another user; $advice"
    [[ -z $(find "$tools" -maxdepth 0 -perm /022) ]] || die "others can write to $tools; $advice"
    chmod a+rx "$tools"
    mkdir -p "$tools/.installed"
    # Several checkouts may share the folder.
    exec 9>"$tools/.installed/.lock"
    flock 9
}

# tool NAME INSTALLER ARGS...: the stamp is written last, so an interrupted install is redone.
tool() {
    local name=$1 installer=$2
    local path=$tools/$name stamp=$tools/.installed/$name
    shift 2
    if [[ -e $path && -s $stamp && $(<"$stamp") == "$installer $*" ]]; then return; fi
    [[ ! -e $path || -e $stamp ]] || die "$path was not installed by this script; move it away"
    say "installing $path ($*)"
    : >"$stamp"
    rm -rf "$path"
    "$installer" "$path" "$@"
    # The tests run these programs as an ordinary user.
    chmod -R a+rX "$path"
    echo "$installer $*" >"$stamp"
}

make_venv() {
    local python=$1 path=$2
    shift 2
    "$python" -m venv "$path"
    "$path/bin/python" -m pip install --quiet --disable-pip-version-check "$@"
}

from_pypi() { make_venv "$tools/python/bin/python" "$@"; }

from_npm() {
    PATH=$tools/node/bin:$PATH npm install --silent --ignore-scripts --prefix "$@"
}

# The second word only changes when the list does.
from_maven() {
    mvn --batch-mode --quiet --file "$root/.config/java/pom.xml" dependency:copy-dependencies -DoutputDirectory="$1"
}

from_conda() {
    local path=$1
    shift
    if has micromamba; then
        micromamba create --quiet --yes --prefix "$path" --override-channels -c conda-forge "$@"
    else
        tool rattler from_system_python py-rattler==0.30.0
        "$tools/rattler/bin/python" "$root/recipes/assets/conda.py" "$path" "$@"
    fi
}

# Unpacked and not installed, so that no service starts.
from_debian() {
    local path=$1 package
    shift
    mkdir -p "$path/packages"
    if ((EUID == 0)); then apt-get update -qq || true; fi
    (cd "$path/packages" && apt-get download -qq "$@")
    for package in "$path"/packages/*.deb; do dpkg-deb --extract "$package" "$path"; done
    rm -r "$path/packages"
}

from_system_python() { make_venv /usr/bin/python3 "$@"; }

# A folder for DOCKER_CONFIG, so that the user's own Docker settings stay as they are.
as_docker_plugins() {
    local path=$1
    shift
    mkdir -p "$path/cli-plugins"
    from_conda "$path/conda" "$@"
    ln -s "$path"/conda/bin/docker-* "$path/cli-plugins"
}

from_hugging_face() {
    "$tools/converter/bin/python" "$root/tests/tools/to_gguf.py" "$2" "$1"
}

case $* in
    demo) packages=(demo) groups=() ;;
    fleet) packages=(demo fleet) groups=(fleet) ;;
    check) packages=(check) groups=(check) ;;
    test) packages=(demo fleet check test) groups=(fleet check test) ;;
    test-all) packages=(demo fleet check test docker) groups=(fleet check test docker model) ;;
    bench) packages=(demo fleet check test docker) groups=(fleet check test docker bench) ;;
    *)
        echo "usage: $0 demo|fleet|check|test|test-all|bench" >&2
        exit 2
        ;;
esac

for group in base "${packages[@]}"; do "${group}_packages"; done
install_packages
if ((${#groups[@]} > 0)); then
    umask 022
    claim_tools_folder
    for group in "${groups[@]}"; do "${group}_tools"; done
fi
