#!/bin/sh
# Links ./venv to a virtual environment with the packages in requirements.txt. Each node runs this
# once for each version of the unit, and keeps the environment until the requirements change.
set -eu
cd "$(dirname "$0")"

fail() {
    echo "deploy.sh: $*" >&2
    exit 1
}

make_environment() {
    if grep -qE '^[[:space:]]*[^#[:space:]]' requirements.txt; then
        python3 -m venv --clear "$venv" ||
            fail "cannot make a virtual environment: on Debian, install python3-venv"
        "$venv/bin/python" -m pip install --disable-pip-version-check -r requirements.txt
    else
        python3 -m venv --clear --without-pip "$venv"
    fi
}

command -v python3 >/dev/null || fail "python3 is missing on this machine"

# On a node, HYDRA_KEEP is a directory of yours that outlives the unit.
keep=${HYDRA_KEEP:-$PWD/.venv}
mkdir -p "$keep"
venv=$keep/venv-$({ python3 -VV && cat requirements.txt; } | sha256sum | cut -c1-16)

# Another unit may be making the same one.
exec 9>"$venv.lock"
flock 9
if [ ! -e "$venv/complete" ]; then
    make_environment
    touch "$venv/complete"
fi
ln -sfn "$venv" venv
