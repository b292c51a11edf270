package clusterfile

import (
	"errors"
	"net"
	"net/netip"
)

// readThisMachine is what a file with no hosts means.
func (p *parser) readThisMachine(line int) {
	if p.sources[0].mayLackHosts {
		return
	}
	ip, err := OwnAddress()
	if err != nil {
		p.Errorf(line, "spec.hosts is empty, which means this machine, but %v", err)
		return
	}
	p.addHost(Host{Role: Master, SSH: p.cluster.SSH}, netip.AddrPortFrom(ip, 0), line)
	p.cluster.Defaulted.Hosts = true
	p.Warnf(line, "spec.hosts is empty, so the only master is this machine, %s", ip)
}

// OwnAddress is this machine's first IPv4 address that is not loopback, on a link that is up.
func OwnAddress() (netip.Addr, error) {
	links, err := net.Interfaces()
	for _, link := range links {
		addresses, _ := link.Addrs() // a link that has just gone has none
		for _, address := range addresses {
			prefix, _ := netip.ParsePrefix(address.String())
			if ip := prefix.Addr(); link.Flags&net.FlagUp != 0 && ip.Is4() && ip.IsGlobalUnicast() {
				return ip, nil
			}
		}
	}
	return netip.Addr{}, errors.Join(errors.New("it has no IPv4 address other than loopback"), err)
}
