# Copy this to .github/workflows/answer-issue.yml, and put in where hostforensics is found.
# It comments on a new issue whose text shows a memory failure, and is silent on any other.
name: Answer memory issues

on:
  issues:
    types: [opened]

permissions: {}

jobs:
  answer:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      issues: write
    steps:
      - name: Install hostforensics
        run: pipx install 'git+https://github.com/OWNER/hostforensics@main'

      # The body is a stranger's text. It goes from the event's file into a file of its own, and
      # never through an expression, a variable or an argument. This step holds no token.
      - name: Read the issue
        id: read
        run: |
          jq -r '.issue.body // ""' "$GITHUB_EVENT_PATH" > body.txt
          # Status 2 means that the text is empty or unreadable, and then there is nothing to say.
          hostforensics report body.txt -o report.json || exit $(($? != 2))
          if [ "$(jq '.verdict.finding != null' report.json)" = true ]; then
            hostforensics report body.txt -o answer.md
            echo 'has-answer=true' >> "$GITHUB_OUTPUT"
          fi

      - name: Comment
        if: steps.read.outputs.has-answer == 'true'
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          NUMBER: ${{ github.event.issue.number }}
        run: gh issue comment "$NUMBER" --body-file answer.md
