# What `run` and `slow` share.

# Prints a command, with the seconds since the script began, and runs it.
step() {
    printf '\n== [%4d s] %s\n' "$SECONDS" "$*"
    "$@"
}

# Takes pairs of a program or a file and its Debian package, as in `wrk=wrk`, and installs those that are missing.
need() {
    local pair missing=() as_root=()
    for pair in "$@"; do
        command -v "${pair%=*}" >/dev/null || [[ -f ${pair%=*} ]] || missing+=("${pair#*=}")
    done
    ((${#missing[@]} > 0)) || return 0
    ((EUID == 0)) || as_root=(sudo)
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}"
}

# Like `cargo test`, but a filter or a `cfg` that leaves no test to run is a failure.
cargo_test_some() {
    cargo test --locked "$@" | {
        local line passed=
        while IFS= read -r line; do
            printf '%s\n' "$line"
            [[ $line != "test result: ok. "[1-9]* ]] || passed=yes
        done
        [[ $passed ]] || { echo "error: no test binary ran a test and passed" >&2 && false; }
    }
}

# Debian puts nats-server in /usr/sbin.
export PATH="$PATH:/usr/sbin"
export CARGO_INCREMENTAL=0
export QB_ON_POSTGRES=1

# The suites that Cargo.toml keeps out of `cargo test`, as arguments for Cargo.
read -ra LONG_SUITES <<<"$(sed -n '/^name = /h; /^test = false/{x; s/name = "\(.*\)"/--test \1/p}' Cargo.toml | xargs)"
