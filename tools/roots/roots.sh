# Fresh Debian 12 roots, for tests that must not lean on this machine. Source it, as root, after
# tools/packages.sh. A root has no network: it installs from a repository inside itself.
# shellcheck shell=bash

ROOT_SUITE=bookworm
ROOT_REPOSITORY=/srv/packages
ROOT_INIT=$PWD/tools/roots/init
ROOT_START_SECONDS=120

root_keeper= # the unshare whose child is the running root's first process
root_pid=
root_cgroup=

debian_mirror() {
    # shellcheck disable=SC2016
    apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p | grep . ||
        die "apt here knows no Debian mirror (run: apt-get update)"
}

# Usage: root_make ROOT. The base system is made once, and then copied from $CACHE.
root_make() {
    local root=$1 base=$CACHE/root-$ROOT_SUITE mirror
    if [[ ! -d $base ]]; then
        note "making a base system in $base"
        mirror=$(debian_mirror)
        mkdir -p "$CACHE"
        rm -rf "$base.partial"
        unshare --mount --pid --fork debootstrap --variant=minbase "$ROOT_SUITE" "$base.partial" \
            "$mirror" >/dev/null || die "debootstrap failed (see $base.partial/debootstrap)"
        rm -f "$base.partial"/var/cache/apt/archives/*.deb
        mv "$base.partial" "$base"
    fi
    cp --archive --no-target-directory "$base" "$root"
    echo fresh >"$root/etc/hostname"
    printf '127.0.0.1 localhost fresh\n::1 localhost\n' >"$root/etc/hosts"
    echo force-unsafe-io >"$root/etc/dpkg/dpkg.cfg.d/throw-away"
}

# Usage: root_stock ROOT PACKAGE...; once for each root. Its repository gets the packages and what
# they depend on, but not what they recommend. A package may be a .deb file. Nothing is installed.
root_stock() {
    local root=$1 repository=$1$ROOT_REPOSITORY config=$1/tmp/apt.conf
    shift
    mkdir -p "$repository/partial"
    cat >"$config" <<END
Dir "$root";
Dir::State::status "$root/var/lib/dpkg/status";
Dir::Cache::archives "$repository";
APT::Sandbox::User "root";
Acquire::Languages "none";
END
    apt-config dump Acquire::http Acquire::https >>"$config" # any proxy
    if ! APT_CONFIG=$config apt-get -qq update ||
        ! APT_CONFIG=$config apt-get -qq install --download-only --no-install-recommends "$@"; then
        die "cannot download $*"
    fi
    rm -r "$config" "$repository/partial"
    (cd "$repository" && dpkg-scanpackages . >Packages 2>/dev/null)
    echo "deb [trusted=yes] file:$ROOT_REPOSITORY ./" >"$root/etc/apt/sources.list"
}

# systemd takes over whichever cgroup it is started in, so it gets a new one.
make_root_cgroup() {
    local mounted
    mounted=$(findmnt --noheadings --first-only --types cgroup2 --output TARGET) ||
        die "a root needs cgroup version 2, which is not mounted here"
    root_cgroup=$mounted$(sed -n 's/^0:://p' /proc/self/cgroup)/hydra-root-$$
    mkdir "$root_cgroup"
}

# Usage: root_start ROOT COMMAND...; the command is the first process of new mount, PID, network,
# host name, IPC and cgroup namespaces. One root runs at a time.
root_start() {
    local root=$1 deadline=$((SECONDS + ROOT_START_SECONDS))
    make_root_cgroup
    rm -f "$root/tmp/entered"
    (
        echo "$BASHPID" >"$root_cgroup/cgroup.procs"
        exec unshare --mount --pid --net --uts --ipc --cgroup --kill-child "$ROOT_INIT" "$@"
    ) </dev/null &
    root_keeper=$!
    until [[ -e $root/tmp/entered ]]; do
        if ! kill -0 "$root_keeper" 2>/dev/null || ((SECONDS > deadline)); then
            die "cannot enter $root"
        fi
        sleep 0.1
    done
    root_pid=$(pgrep --parent "$root_keeper")
}

# Usage: root_start_idle ROOT. Its first process only reaps orphans.
root_start_idle() {
    root_start "$1" bash -c 'sleep infinity & wait'
}

# Usage: in_root COMMAND...; runs it as root in the running root, with a plain environment.
in_root() {
    (
        # Once systemd runs, the top cgroup is its own.
        mkdir -p "$root_cgroup/visitors"
        echo "$BASHPID" >"$root_cgroup/visitors/cgroup.procs"
        exec nsenter --target "$root_pid" --mount --pid --net --uts --ipc --cgroup --root --wd \
            env -i PATH=/usr/sbin:/usr/bin HOME=/root LANG=C.UTF-8 DEBIAN_FRONTEND=noninteractive "$@"
    )
}

# Ends every process of the running root, if there is one. Its mounts go with them.
root_stop() {
    if [[ -n $root_keeper ]]; then
        # The first process too, since it may have cleared the signal that --kill-child set.
        {
            kill -KILL "$root_keeper" ${root_pid:+"$root_pid"} || true
            wait "$root_keeper" || true
        } 2>/dev/null
        while grep -qx 'populated 1' "$root_cgroup/cgroup.events"; do
            sleep 0.1
        done
    fi
    [[ -z $root_cgroup ]] || find "$root_cgroup" -depth -type d -delete
    root_keeper='' root_pid='' root_cgroup=''
}

# Usage: root_add_user NAME. An ordinary user who may use sudo, which the repository must have.
root_add_user() {
    in_root apt-get -qq update
    in_root apt-get -qq install --no-install-recommends sudo >/dev/null
    in_root useradd --create-home --shell /bin/bash "$1"
    echo "$1 ALL=(ALL) NOPASSWD: ALL" | in_root tee "/etc/sudoers.d/$1" >/dev/null
}
