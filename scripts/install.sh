#!/bin/sh
# Installs a release of Ralph, with its manual pages and completions.
set -eu

usage='usage: sh install.sh [--from FOLDER|HTTPS_URL] [--prefix FOLDER] [--uninstall]'
# The release workflow puts the release's address here.
from=''
prefix=$HOME/.local
action=install_release

fail() {
  printf 'error: %s\nhelp: %s\n' "$1" "$2" >&2
  exit 2
}

fetch() {
  case $from in
    *://*) curl --proto '=https' --fail --silent --show-error --location --output "$work/$1" "$from/$1" ;;
    *) cp -- "$from/$1" "$work/$1" ;;
  esac || fail "cannot get $from/$1" "check --from; where a release has no such file, build Ralph with cargo"
}

remove_listed_files() {
  [ -f "$prefix/$list" ] || return 0
  while IFS= read -r file; do rm -f -- "$prefix/$file"; done <"$prefix/$list"
  rm -f -- "$prefix/$list"
}

# Lays out in $work/tree all that will be installed.
unpack() {
  tree=$work/tree share=$work/tree/share
  mkdir -p "$tree/bin" "$share/ralph" "$share/bash-completion/completions" \
    "$share/zsh/site-functions" "$share/fish/vendor_completions.d"
  tar -xzof "$work/$archive" -C "$tree/bin" ralph
  tar -xzof "$work/$archive" -C "$share/ralph" LICENSE THIRD-PARTY-NOTICES
  version=$("$tree/bin/ralph" --version) ||
    fail "the program does not run here" "on Linux it needs glibc 2.35; or build Ralph with cargo"
  "$tree/bin/ralph" man "$share/man/man1" >/dev/null
  "$tree/bin/ralph" completions bash >"$share/bash-completion/completions/ralph"
  "$tree/bin/ralph" completions zsh >"$share/zsh/site-functions/_ralph"
  "$tree/bin/ralph" completions fish >"$share/fish/vendor_completions.d/ralph.fish"
  files=$(cd "$tree" && find . -type f)
  echo "$files" >"$tree/$list"
}

install_release() {
  [ -n "$from" ] || fail "this copy of the script belongs to no release" "name the release's folder or address with --from"
  case $(uname -s) in
    Linux | Darwin) archive=ralph-$(uname -s)-$(uname -m).tar.gz ;;
    *) fail "Ralph runs on Linux and macOS" "on Windows, run this script inside WSL 2" ;;
  esac
  work=$(mktemp -d)
  trap 'rm -rf "$work"' EXIT
  fetch "$archive"
  fetch "$archive.sha256"
  wanted=$(cut -d ' ' -f 1 "$work/$archive.sha256")
  found=$(sha256sum "$work/$archive" 2>/dev/null || shasum -a 256 "$work/$archive")
  [ "${found%% *}" = "$wanted" ] ||
    fail "$archive does not match its checksum, so nothing was installed" "download it again"
  unpack

  { mkdir -p "$prefix/bin" "$prefix/share" && [ -w "$prefix/bin" ] && [ -w "$prefix/share" ]; } ||
    fail "cannot write to $prefix" "name a folder that you own with --prefix"
  remove_listed_files
  # A program that is running cannot be overwritten, but it can be replaced.
  rm -f "$prefix/bin/ralph"
  cp -R "$tree/bin/." "$prefix/bin"
  cp -R "$share/." "$prefix/share"
  echo "Installed $version as $prefix/bin/ralph. Try: ralph demo"
  case :$PATH: in
    *:"$prefix/bin":*) ;;
    *) echo "$prefix/bin is not on your PATH. Add it in your shell's profile." ;;
  esac
}

uninstall() {
  [ -f "$prefix/$list" ] ||
    fail "this script installed nothing in $prefix" "name the folder with --prefix, or run: cargo uninstall ralph-loop"
  remove_listed_files
  echo "Removed Ralph from $prefix. Your projects, settings and caches are as they were."
}

list=share/ralph/installed-files
while [ $# -gt 0 ]; do
  case $1 in
    --from | --prefix)
      [ -n "${2-}" ] || fail "$1 has no value" "$usage"
      if [ "$1" = --from ]; then from=$2; else prefix=$2; fi
      shift
      ;;
    --uninstall) action=uninstall ;;
    -h | --help) echo "$usage" && exit ;;
    *) fail "$1 is not an option" "$usage" ;;
  esac
  shift
done
if [ "$action" = uninstall ]; then uninstall; else install_release; fi
