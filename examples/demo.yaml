# The campaign behind `make demo`. Paths are relative to the checkout's root.
source:
  kind: repository
  repo: {url: target/demo/quayside}  # built by examples/demo/build.sh
pipeline:
  recipe: swe_next
execution: {campaign_dir: target/demo/state}
output: {destination: target/demo/out}
