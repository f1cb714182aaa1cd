#!/bin/sh
# The agent that every runner gets. A task's title is its orders: "T0001 ACTION AMOUNT".
# It writes only in its working directory and to $RALPH_REPORT.
set -eu

if [ "${1-}" = --version ]; then
  echo 2.1.0
  exit
fi
if [ "${RALPH_ROLE-}" = review ]; then
  echo '{"verdict": "pass"}' >"$RALPH_REPORT"
  exit
fi

must_commit=false
if [ -n "${RALPH_TASK_TITLE-}" ]; then
  title=$RALPH_TASK_TITLE
else
  # ralphy passes the prompt as an argument, and ralph-tui on standard input.
  newline='
'
  case $* in
  *"TASK: "*) prompt=$* title=${prompt#*TASK: } must_commit=true ;;
  *"## Task$newline"*) prompt=$* title=${prompt#*"## Task$newline"} ;;
  *) prompt=$(cat) title=${prompt#*"## Your Task: "* - } ;;
  esac
fi
read -r id action amount <<END
$title
END

case $action in
write) ;;
sleep) sleep "$amount" ;;
build) sh setup.sh && sh build.sh && sleep "$amount" ;;
print-lines) yes "$(printf '%099d' 0)" | head -c "$amount" && echo ;;
print-line) head -c "$amount" /dev/zero | tr '\0' x && echo ;;
*) exit 2 ;;
esac
echo "$id" >"out/$id.txt"

# In parallel, ralphy merges only what the agent has committed.
if $must_commit && [ -e .git ]; then
  git add "out/$id.txt"
  git commit --quiet -m "$id"
fi
echo '{"type":"assistant","message":{"content":[{"type":"text","text":"<promise>COMPLETE</promise>"}]}}'
echo '{"type":"result","result":"Done","usage":{"input_tokens":10,"output_tokens":5}}'
