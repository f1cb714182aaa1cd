#!/bin/sh
# Runs tests/*_test.sh, and prints the results as TAP.
count=0
failed=0

# check NAME EXPECTED ACTUAL
check() {
  count=$((count + 1))
  if [ "$2" = "$3" ]; then
    echo "ok $count - $1"
  else
    failed=$((failed + 1))
    printf 'not ok %s - %s\n  ---\n  message: expected %s, got %s\n  ...\n' "$count" "$1" "$2" "$3"
  fi
}

echo "TAP version 13"
for file in lib/*.sh tests/*_test.sh; do
  # shellcheck disable=SC1090
  . "./$file"
done
echo "1..$count"
[ "$failed" = 0 ]
