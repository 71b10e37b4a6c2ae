fn main() {
    slipway_worker::programs::collector::run(env!("CARGO_BIN_NAME"))
}
