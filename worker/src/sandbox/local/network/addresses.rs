//! The addresses that a build may not reach.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, UdpSocket};

/// Clouds that hand out a machine's credentials at an address that is not link-local.
const METADATA_SERVICES: [IpAddr; 4] = [
    IpAddr::V4(Ipv4Addr::new(100, 100, 100, 200)),
    IpAddr::V4(Ipv4Addr::new(168, 63, 129, 16)),
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254)),
    IpAddr::V6(Ipv6Addr::new(0xfd20, 0xce, 0, 0, 0, 0, 0, 0x254)),
];
/// `ENOMEM`, `ENFILE`, `EMFILE` and `ENOBUFS`.
const OUT_OF_SOCKETS: [i32; 4] = [12, 23, 24, 105];

pub fn is_forbidden(address: IpAddr) -> bool {
    is_local(address) || is_own(address.to_canonical())
}

fn is_local(address: IpAddr) -> bool {
    METADATA_SERVICES.contains(&address)
        || address.is_multicast()
        || match address {
            IpAddr::V4(v4) => v4.is_loopback() || v4.is_link_local() || v4.octets()[0] == 0,
            IpAddr::V6(v6) => {
                v6.is_unicast_link_local() || carried(v6).is_some_and(|v4| is_local(v4.into()))
            }
        }
}

/// The IPv4 address inside a compatible, mapped, translated or 6to4 one. `::` and `::1` are of the first kind.
fn carried(address: Ipv6Addr) -> Option<Ipv4Addr> {
    match address.segments() {
        [0, 0, 0, 0, 0, 0 | 0xffff, high, low]
        | [0, 0, 0, 0, 0xffff, 0, high, low]
        | [0x64, 0xff9b, 0 | 1, _, _, _, high, low]
        | [0x2002, high, low, ..] => Some((u32::from(high) << 16 | u32::from(low)).into()),
        _ => None,
    }
}

/// Asks the kernel whether it would send there from that same address. Nothing is sent.
fn is_own(address: IpAddr) -> bool {
    // IPv4 would choose an interface's first address, and IPv6 may let any address be bound.
    let from = if address.is_ipv4() { address } else { Ipv6Addr::UNSPECIFIED.into() };
    let source = UdpSocket::bind((from, 0))
        .and_then(|socket| socket.connect((address, 9)).and_then(|()| socket.local_addr()));
    match source {
        Ok(source) => source.ip() == address,
        Err(error) => error.raw_os_error().is_some_and(|code| OUT_OF_SOCKETS.contains(&code)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn loopback_and_link_local_are_known_in_every_form() {
        let local = "127.0.0.1 127.8.9.1 0.0.0.0 0.1.2.3 169.254.169.254 169.254.0.1 224.0.0.1 \
            :: ::1 fe80::1 febf::1 ff02::1 ::ffff:127.0.0.1 ::ffff:169.254.169.254 ::ffff:0.0.0.0 \
            ::127.0.0.1 ::ffff:0:127.0.0.1 64:ff9b::169.254.169.254 2002:7f00:1:: fd00:ec2::254 \
            ::ffff:100.100.100.200";
        let other = "192.0.2.1 10.1.2.3 169.255.0.1 128.0.0.1 2001:db8::1 ::ffff:192.0.2.1 \
            64:ff9b::192.0.2.1 fd12::1";
        for (addresses, expected) in [(local, true), (other, false)] {
            for address in addresses.split(' ') {
                assert_eq!(is_local(address.parse().unwrap()), expected, "{address}");
            }
        }
    }

    #[test]
    fn every_address_of_this_machine_is_its_own() {
        let routes = std::fs::read_to_string("/proc/net/fib_trie").unwrap();
        let lines = Vec::from_iter(routes.lines());
        let own = lines.windows(2).filter(|pair| pair[1].ends_with("/32 host LOCAL"));
        let own = Vec::from_iter(own.map(|pair| pair[0].rsplit(' ').next().unwrap()));
        assert!(!own.is_empty());
        for address in own.iter().map(|text| text.parse::<Ipv4Addr>().unwrap()) {
            assert!(is_own(address.into()), "{address}");
            assert!(is_forbidden(address.to_ipv6_mapped().into()), "{address}");
        }
        assert!(!is_forbidden("198.51.100.7".parse().unwrap()));
    }
}
