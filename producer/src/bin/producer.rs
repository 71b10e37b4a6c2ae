fn main() {
    slipway_producer::start(env!("CARGO_BIN_NAME"))
}
