package transport

import (
	"net"
	"net/netip"
	"strconv"
	"strings"
)

// IsLoopback reports whether a host, with no port, is this machine's loopback by name or by address.
func IsLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && ip.Unmap().IsLoopback()
}

// ListenHost returns the host of an address to listen on, and whether that is an address with a port.
func ListenHost(address string) (host string, ok bool) {
	host, port, err := net.SplitHostPort(address)
	_, badPort := strconv.ParseUint(port, 10, 16)
	return host, err == nil && badPort == nil
}
