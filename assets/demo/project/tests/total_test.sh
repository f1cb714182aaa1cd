# shellcheck shell=sh
check "total adds up the items" 350 "$(total 100 250)"
