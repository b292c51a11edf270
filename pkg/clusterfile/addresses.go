package clusterfile

import (
	"fmt"
	"math/big"
	"net/netip"
	"strings"

	"github.com/slipway-k8s/slipway/internal/fault"
)

var errTooManyHosts = fmt.Errorf("a cluster may have at most %d hosts", maxHosts)

// ParseAddresses expands a comma-separated list of ip, ip:port, [ipv6]:port, inclusive ranges A-B
// and CIDR blocks. A block stands for its addresses but the first and last, unless it has only one
// or two. The port is 0 where none is given. A repeated address, or more than 5,000, is an error.
func ParseAddresses(list string) ([]netip.AddrPort, error) {
	addresses, err := expandList(list, maxHosts)
	if err != nil {
		return nil, fault.BadInput("%w", err)
	}
	seen := make(map[netip.Addr]bool, len(addresses))
	for _, address := range addresses {
		if seen[address.Addr()] {
			return nil, fault.BadInput("%s is listed twice", address.Addr())
		}
		seen[address.Addr()] = true
	}
	return addresses, nil
}

// span is the addresses from first to last, inclusive.
type span struct {
	first, last netip.Addr
	port        uint16
}

func expandList(list string, room int) ([]netip.AddrPort, error) {
	var addresses []netip.AddrPort
	for item := range strings.SplitSeq(list, ",") {
		if item = strings.TrimSpace(item); item == "" {
			continue
		}
		s, err := parseSpan(item)
		if err != nil {
			return nil, err
		}
		if s.size().Cmp(big.NewInt(int64(room-len(addresses)))) > 0 {
			return nil, fmt.Errorf("%q goes past the limit: %w", item, errTooManyHosts)
		}
		for ip := s.first; ip.IsValid() && ip.Compare(s.last) <= 0; ip = ip.Next() {
			if !ip.IsGlobalUnicast() && !ip.IsLoopback() && !ip.IsLinkLocalUnicast() {
				return nil, fmt.Errorf("%s is an unspecified, multicast or broadcast address, not a host's", ip)
			}
			addresses = append(addresses, netip.AddrPortFrom(ip, s.port))
		}
	}
	return addresses, nil
}

func (s span) size() *big.Int {
	size := new(big.Int).SetBytes(s.last.AsSlice())
	size.Sub(size, new(big.Int).SetBytes(s.first.AsSlice()))
	return size.Add(size, big.NewInt(1))
}

func parseSpan(item string) (span, error) {
	if ip, ok := parseIP(item); ok {
		return span{first: ip, last: ip}, nil
	}
	if endpoint, err := netip.ParseAddrPort(item); err == nil && endpoint.Addr().Zone() == "" && endpoint.Port() != 0 {
		return span{endpoint.Addr().Unmap(), endpoint.Addr().Unmap(), endpoint.Port()}, nil
	}
	if block, err := netip.ParsePrefix(item); err == nil && !block.Addr().Is4In6() {
		return blockSpan(block)
	}
	from, to, _ := strings.Cut(item, "-")
	first, firstOK := parseIP(from)
	last, lastOK := parseIP(to)
	switch {
	case !firstOK || !lastOK:
		return span{}, fmt.Errorf("%q is not an address; write it as 10.0.0.1, 10.0.0.1:22, [fd00::1]:22, 10.0.0.1-10.0.0.9 or 10.0.0.0/28", item)
	case first.Is4() != last.Is4():
		return span{}, fmt.Errorf("the range %q mixes IPv4 and IPv6", item)
	case last.Less(first):
		return span{}, fmt.Errorf("the range %q ends before it starts", item)
	}
	return span{first: first, last: last}, nil
}

func parseIP(word string) (netip.Addr, bool) {
	ip, err := netip.ParseAddr(strings.TrimSpace(word))
	return ip.Unmap(), err == nil && ip.Zone() == ""
}

func blockSpan(block netip.Prefix) (span, error) {
	// Copied from `ip addr`, 10.0.0.5/24 means one machine. Taking over its 253 neighbours would be a poor guess.
	if block != block.Masked() {
		return span{}, fmt.Errorf("%q is ambiguous; write %s for one host or %s for the whole block", block, block.Addr(), block.Masked())
	}
	octets := block.Addr().AsSlice()
	for bit := block.Bits(); bit < block.Addr().BitLen(); bit++ {
		octets[bit/8] |= 0x80 >> (bit % 8)
	}
	last, _ := netip.AddrFromSlice(octets)
	if block.Addr().BitLen()-block.Bits() <= 1 {
		return span{first: block.Addr(), last: last}, nil
	}
	return span{first: block.Addr().Next(), last: last.Prev()}, nil
}
