fn main() {
    slipway_worker::programs::worker::run(env!("CARGO_BIN_NAME"))
}
