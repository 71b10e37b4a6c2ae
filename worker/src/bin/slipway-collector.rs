fn main() {
    slipway_worker::programs::collector::run()
}
