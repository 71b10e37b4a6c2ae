fn main() {
    slipway_worker::programs::worker::run()
}
