fn main() {
    slipway_producer::start()
}
