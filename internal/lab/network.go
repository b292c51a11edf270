//go:build linux

package lab

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

const bridgeName = "br0"

var gateway6 = netip.MustParseAddr("fe80::1")

// network is the file that keeps a lab's network namespace alive. The namespace holds a bridge
// and one cable to each host, and no link to anything else.
type network string

func networkOf(labDir string) network { return network(filepath.Join(labDir, "net")) }

// DialContext connects from inside the network of the lab called name. The address must be numeric.
func DialContext(ctx context.Context, name, protocol, address string) (net.Conn, error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	return networkOf(filepath.Join(labsDir, name)).dial(ctx, protocol, address)
}

func (n network) dial(ctx context.Context, protocol, address string) (conn net.Conn, err error) {
	// Resolving a name would involve other threads, which are outside the lab.
	if _, err := netip.ParseAddrPort(address); err != nil {
		return nil, fmt.Errorf("dial %s in a lab: %w", address, err)
	}
	err = n.do(func() (err error) {
		conn, err = new(net.Dialer).DialContext(ctx, protocol, address)
		return err
	})
	return conn, err
}

// do runs work inside the network.
func (n network) do(work func() error) error {
	return onSpareThread(func() error {
		file, err := os.Open(string(n))
		if err != nil {
			return err
		}
		defer file.Close()
		if err := unix.Setns(int(file.Fd()), unix.CLONE_NEWNET); err != nil {
			return fmt.Errorf("enter the lab's network: %w", err)
		}
		return work()
	})
}

func (n network) exists() bool {
	var stat unix.Statfs_t
	return unix.Statfs(string(n), &stat) == nil && stat.Type == unix.NSFS_MAGIC
}

// ensure pins the namespace last, so a network that exists is complete.
func (n network) ensure() error {
	if n.exists() {
		return nil
	}
	if err := os.WriteFile(string(n), nil, 0o600); err != nil {
		return err
	}
	return onSpareThread(func() error {
		if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
			return fmt.Errorf("create a network namespace: %w", err)
		}
		if err := buildRouter(); err != nil {
			return fmt.Errorf("create the lab's network: %w", err)
		}
		return mount("/proc/thread-self/ns/net", string(n), "", unix.MS_BIND, "")
	})
}

func buildRouter() error {
	bridge := &netlink.Bridge{LinkAttrs: netlink.LinkAttrs{Name: bridgeName, HardwareAddr: macOf(Gateway)}}
	if err := netlink.LinkAdd(bridge); err != nil {
		return err
	}
	return errors.Join(
		writeSetting("/proc/sys/net/ipv4/ip_forward", "1"),
		// Subnets share the bridge, but hosts should not learn that.
		writeSetting("/proc/sys/net/ipv4/conf/all/send_redirects", "0"),
		writeSetting("/proc/sys/net/ipv4/conf/"+bridgeName+"/send_redirects", "0"),
		// Name lookups then always fail at once.
		writeSetting("/proc/sys/net/ipv4/icmp_ratemask", "0"),
		netlink.AddrAdd(bridge, &netlink.Addr{IPNet: ipNet(netip.PrefixFrom(Gateway, 32))}),
		netlink.LinkSetUp(bridge),
		raiseLoopback(),
	)
}

func (n network) remove() error {
	if !n.exists() {
		return nil
	}
	return os.NewSyscallError("unmount "+string(n), unix.Unmount(string(n), unix.MNT_DETACH))
}

func raiseLoopback() error {
	loopback, err := netlink.LinkByName("lo")
	if err != nil {
		return err
	}
	return netlink.LinkSetUp(loopback)
}

// macOf is the same on every boot, so neighbours' caches stay right.
func macOf(ip netip.Addr) net.HardwareAddr {
	sum := sha256.Sum256(ip.AsSlice())
	return append(net.HardwareAddr{0x02}, sum[:5]...)
}

func ipNet(prefix netip.Prefix) *net.IPNet {
	return &net.IPNet{IP: prefix.Addr().AsSlice(), Mask: net.CIDRMask(prefix.Bits(), prefix.Addr().BitLen())}
}
