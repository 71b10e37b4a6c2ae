# Turn chosen pull requests into tasks, graded by the whole test suite.
# Fill in the URLs and MODEL, then: producer run --config examples/swe-gen.yaml
source:
  kind: pr
  urls:
    - https://github.com/OWNER/NAME/pull/123
    - https://github.com/OWNER/NAME/pull/456
pipeline:
  recipe: swe_gen
  options:
    target: all
    force_generate_instruction: false  # true keeps PRs that the model finds not substantial
    test_timeout_sec: 300              # enough for the whole suite
llm:
  provider: openai  # reads OPENAI_API_KEY; the model never sees the patch
  model: MODEL
  # endpoint: http://localhost:8080/v1  # any compatible server
output:
  destination: out
