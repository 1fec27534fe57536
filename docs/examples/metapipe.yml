# Save as .github/workflows/metapipe.yml. Your requirements.txt names airflow-metapipe.
name: metapipe
on: pull_request
permissions:
  contents: read
jobs:
  review:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
      - run: pip install -r requirements.txt
      - run: metapipe validate --format github
      - name: metapipe diff
        if: ${{ !cancelled() }}
        env:
          BASE: origin/${{ github.base_ref }}
        run: |
          metapipe diff "$BASE" --format markdown >> "$GITHUB_STEP_SUMMARY" || true
          metapipe diff "$BASE" --format github
