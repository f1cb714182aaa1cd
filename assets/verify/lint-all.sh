# shellcheck shell=sh
# Cargo skips whatever uses a crate that clippy has failed. So a red clippy runs once more, with
# lints that fail no crate. The first run decides the status.
cargo() {
  command cargo "$@" && return
  ralph_status=$?
  case "$ralph_status ${1-} ${2-}" in
    "101 clippy "* | "101 +"*" clippy") ;;
    *) return "$ralph_status" ;;
  esac
  case " $* " in *" -- "*) ;; *) set -- "$@" -- ;; esac
  echo "ralph: linting the crates that clippy skipped" >&2
  command cargo "$@" --cap-lints warn || :
  echo "ralph: end of the crates that clippy skipped" >&2
  return "$ralph_status"
}
