# The second campaign behind `make demo`. Paths are relative to the checkout's root.
source:
  kind: repository
  repo: {url: target/demo/tideline}  # built by examples/demo/build.sh
execution: {campaign_dir: target/demo/state-typescript}
output: {destination: target/demo/out-typescript}
