name: Ralph

on:
  issues:
    types: [labeled]
  workflow_dispatch:

permissions:
  contents: write
  issues: write
  pull-requests: write

jobs:
  work:
    if: github.event_name != 'issues' || github.event.label.name == 'ralph'
    runs-on: ubuntu-latest
    timeout-minutes: 180
    # Each run takes every labelled issue, so one at a time is enough.
    concurrency: ralph
    steps:
      - uses: actions/checkout@v4
        with:
          # The commits say which issues have landed.
          fetch-depth: 0
          # Ralph hands git the token for each push.
          persist-credentials: false

      # Set up your project's toolchain here.

      - name: Install Ralph and the agent
        env:
          RALPH_GIT_URL: ${{ vars.RALPH_GIT_URL }}
        run: |
          rustup update stable
          cargo +stable install --locked --git "$RALPH_GIT_URL" ralph-loop
          npm install --global @anthropic-ai/claude-code

      - name: Work on the labelled issues
        env:
          GH_TOKEN: ${{ secrets.RALPH_GITHUB_TOKEN || github.token }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          SLACK_WEBHOOK_URL: ${{ secrets.SLACK_WEBHOOK_URL }}
        run: |
          git config user.name "github-actions[bot]"
          git config user.email "41898282+github-actions[bot]@users.noreply.github.com"
          ralph run --github "$GITHUB_REPOSITORY" --github-label ralph \
            --create-pr --parallel --max-time 150m --yes

      - name: Write the report
        if: ${{ !cancelled() }}
        # There is none if no issue had the label.
        run: ralph report >> "$GITHUB_STEP_SUMMARY" || true
