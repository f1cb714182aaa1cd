# shellcheck shell=sh
# total CENTS...: the sum of the items.
total() {
  sum=0
  for cents in "$@"; do sum=$((sum + cents)); done
  echo "$sum"
}
