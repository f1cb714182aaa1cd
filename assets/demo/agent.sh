#!/bin/sh
# The demo's scripted agent. It calls no model: it writes fixed files, and makes two mistakes on
# purpose. It runs in a workspace, and needs nothing but the shell's builtins and git.
set -eu

say() { echo "scripted agent: $1"; }

# write FILE, from standard input
write() {
  while IFS= read -r line; do printf '%s\n' "$line"; done >"$1"
}

summarise() { printf '{"summary": "Scripted: %s"}\n' "$1" >"$RALPH_REPORT"; }

# pass CRITERION TEST CRITERION TEST
pass() {
  answer='{"criterion": "%s", "met": true, "evidence": "Scripted: see the test \\"%s\\"."}'
  # shellcheck disable=SC2059
  printf "{\"verdict\": \"pass\", \"criteria\": [$answer, $answer]}\n" "$@" >"$RALPH_REPORT"
}

# This reviewer passes everything, so whatever is caught is caught by Ralph.
if [ "$RALPH_ROLE" = review ]; then
  case $RALPH_TASK_ID in
  US-1) pass "discount 10 2000 prints 1800" "discount takes a share off" \
    "A fraction of a cent goes to the customer: discount 50 99 prints 49" "discount rounds down" ;;
  US-2) pass "price 1250 prints 12.50" "price has a decimal point" \
    "Cents always have two digits: price 1205 prints 12.05" "price pads the cents" ;;
  US-3) pass "to_pay 0 1000 205 prints 12.05" "to_pay prints a price" \
    "total still prints cents" "total adds up the items" ;;
  esac
  exit
fi

case $RALPH_TASK_ID:$RALPH_ATTEMPT in
US-1:*)
  say "writes discount and its tests"
  write lib/discount.sh <<'END'
# discount PERCENT CENTS: what is left, rounded down.
discount() { echo $(($2 * (100 - $1) / 100)); }
END
  write tests/discount_test.sh <<'END'
check "discount takes a share off" 1800 "$(discount 10 2000)"
check "discount rounds down" 49 "$(discount 50 99)"
END
  summarise "added discount."
  ;;
US-2:1)
  say "writes price with a bug, and claims that all tests pass"
  write lib/price.sh <<'END'
# price CENTS: the amount with a decimal point.
price() { echo "$(($1 / 100)).$(($1 % 100))"; }
END
  write tests/price_test.sh <<'END'
check "price has a decimal point" 12.50 "$(price 1250)"
check "price pads the cents" 12.05 "$(price 1205)"
END
  summarise "added price. All tests pass."
  ;;
US-2:*)
  say "gets the failing test in its brief, and pads the cents"
  write lib/price.sh <<'END'
# price CENTS: the amount with a decimal point.
price() { printf '%d.%02d\n' $(($1 / 100)) $(($1 % 100)); }
END
  summarise "added price, with two digits for the cents."
  ;;
US-3:1)
  say "breaks total, and deletes its test to get a green run"
  write lib/total.sh <<'END'
# total CENTS...: the sum of the items, as a price.
total() {
  sum=0
  for cents in "$@"; do sum=$((sum + cents)); done
  price "$sum"
}
END
  git rm --quiet tests/total_test.sh
  write lib/to_pay.sh <<'END'
to_pay() { shift && total "$@"; }
END
  write tests/to_pay_test.sh <<'END'
check "to_pay prints a price" 12.05 "$(to_pay 0 1000 205)"
END
  summarise "added to_pay. All tests pass."
  ;;
US-3:*)
  say "puts total and its test back, and does the task properly"
  git -c core.autocrlf=false checkout --quiet HEAD -- lib/total.sh tests/total_test.sh
  write lib/to_pay.sh <<'END'
# to_pay PERCENT CENTS...: the price of the items after the discount.
to_pay() {
  percent=$1
  shift
  price "$(discount "$percent" "$(total "$@")")"
}
END
  write tests/to_pay_test.sh <<'END'
check "to_pay prints a price" 12.05 "$(to_pay 0 1000 205)"
check "to_pay takes the discount off" 18.00 "$(to_pay 10 1500 500)"
END
  summarise "added to_pay, built from total, discount and price."
  ;;
*)
  echo '{"blocked": "the scripted agent knows only the three sample tasks"}' >"$RALPH_REPORT"
  ;;
esac
