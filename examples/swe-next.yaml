# Mine a repository's history for small fixes that come with tests.
# Fill in OWNER/NAME, then: producer run --config examples/swe-next.yaml
source:
  kind: repository
  repo: {url: OWNER/NAME, ref: HEAD}  # or a git URL, or a local clone
pipeline:
  recipe: swe_next
  options:
    target: 20          # tasks to export, or `all`
    max_candidates: 80  # PRs to try
    # Larger PRs are skipped as too_large.
    max_non_test_files: 5
    max_non_test_edited_lines: 200
    # The profile is detected. Set only what detection gets wrong:
    # source_paths: [src]
    # test_paths: [tests]
    # dependencies: [pytest]
    # install_command: python -m pip install -e .
llm:
  provider: none  # instructions are made of examples
output:
  destination: out
