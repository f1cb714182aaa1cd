#!/bin/sh
# Runs in the sandbox, in a copy of the project. Each argument is in RALPH_ARG_<NAME>, and this
# skill's folder is in RALPH_SKILL_DIR. Exit with 0 to pass.
set -eu

cd "./$RALPH_ARG_FOLDER"
find . \( -name '.?*' -o -name node_modules \) -prune -o -type f -exec wc -l {} + | sort -rn | head
