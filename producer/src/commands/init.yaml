# A Slipway campaign. docs/reference/campaigns.md describes every key.

source:
SOURCE

pipeline:
  recipe: swe_next  # Each task starts from the commit before a merge.
  options:
    target: 20  # How many tasks to export, or `all`.
    max_non_test_files: 10
    max_non_test_edited_lines: 500
    max_patch_length: 100000
    test_timeout_sec: 300  # For one run of the suite.
    repair_rounds: 6  # How often an environment may be changed after a failure.
    # since: 2026-01-01  # Only what was merged on this day or later.
    # licences: [MIT, Apache-2.0]  # Only code under these licences.
    # commits: true  # Also try commits that belong to no pull request.
    # review: true  # A second call to the model checks that each instruction is enough.
    # strengthen: true  # The model adds tests for what an instruction states and nothing checks.
    # audit: true  # Also check each task for shortcuts and weak tests. It takes several times as long.

    # The environment is found by trying. `producer doctor --config FILE` prints the one that
    # works. Set only what it gets wrong:
    # project_dir: libs/core
    # base_image: python:3.12-slim
    # dependencies: [pytest, hypothesis]
    # system_packages: [libxml2-dev]
    # test_env: {TZ: UTC}

llm:
  provider: none  # Instructions are made of examples. With anthropic or openai, a model writes them.
  # model: NAME
  # budget_usd: 10

# execution:
#   sandbox: local  # Or docker, modal or daytona.
#   total_budget_usd: 100  # For sandboxes and the model together.

output:
  destination: out
