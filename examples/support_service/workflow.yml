# Copy this to .github/workflows/chaos.yml, and install your service and chaostrace in the step that says so.
name: chaos
on: pull_request
permissions:
  contents: read
jobs:
  chaos:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    defaults:
      run:
        working-directory: examples/support_service
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install the service and chaostrace
        run: pip install ../.. fastapi
      - name: Run twenty prompts under the plan
        run: >
          chaostrace run plan.yaml --cases cases.csv --jobs 4 --min-pass-rate 0.8
          --junit results.xml --markdown summary.md -- python ask.py '{input}'
      - name: Show the summary
        if: ${{ !cancelled() }}
        run: cat summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: chaos-report
          include-hidden-files: true
          path: |
            examples/support_service/results.xml
            examples/support_service/.chaostrace/reports
