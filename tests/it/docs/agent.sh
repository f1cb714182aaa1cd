#!/bin/sh
# Stands in for the agent CLIs that the manual's examples call, under each of their names.
case "$1 ${2-}" in
  "auth status" | "login status" | --version*) echo 'Logged in' && exit ;;
esac
brief=$(cat)

# The answer is a string of JSON, so its quotes are escaped.
case $RALPH_ROLE in
  review) answer='{\"verdict\": \"pass\"}' ;;
  plan)
    case $brief in
      "You order work"*) answer='[{\"id\": \"US-002\", \"dependsOn\": [\"US-001\"]}]' ;;
      *) answer='[{\"id\": \"N\", \"title\": \"Store notes, part '$(wc -l <prd.json)'\", \"verify\": \"test -f notes\"}]' ;;
    esac
    ;;
  *)
    answer=Done
    echo "$RALPH_TASK_TITLE" >"$RALPH_TASK_ID.txt"
    case $RALPH_TASK_TITLE in
      */health*) printf 'from app import STATUS\n\n\ndef test_health():\n    assert STATUS == 200\n' >tests/test_health.py ;;
    esac
    ;;
esac

case ${0##*/} in
  codex)
    printf '{"type": "item.completed", "item": {"type": "agent_message", "text": "%s"}}\n' "$answer"
    echo '{"type": "turn.completed", "usage": {}}'
    ;;
  *) printf '{"type": "result", "subtype": "success", "is_error": false, "result": "%s"}\n' "$answer" ;;
esac
