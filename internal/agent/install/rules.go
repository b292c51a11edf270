//go:build linux

package install

import (
	"bytes"
	"fmt"
	"os/exec"
	"regexp"

	"github.com/cloudflare/ipvs"
	"github.com/google/nftables"
	"github.com/vishvananda/netlink"
)

var kubernetesChain = regexp.MustCompile(`^(:|-A )(KUBE|CNI)-| -[jg] (KUBE|CNI)-`)

// removeServiceRules removes what kube-proxy, the kubelet and the CNI plugins left in the kernel.
func removeServiceRules() error {
	for _, program := range []string{"iptables", "ip6tables"} {
		if err := removeChains(program); err != nil {
			return err
		}
	}
	if err := removeIPVSServices(); err != nil {
		return err
	}
	conn, err := nftables.New()
	if err != nil {
		return err
	}
	tables, err := conn.ListTables()
	if err != nil {
		return err
	}
	for _, table := range tables {
		if table.Name == "kube-proxy" || table.Name == "cni_hostport" {
			conn.DelTable(table)
		}
	}
	return conn.Flush()
}

func removeChains(program string) error {
	saved, err := exec.Command(program + "-save").Output()
	if err != nil {
		return nil //nolint:nilerr // a host without the program
	}
	var kept []byte
	for line := range bytes.Lines(saved) {
		if !kubernetesChain.Match(line) {
			kept = append(kept, line...)
		}
	}
	if len(kept) == len(saved) {
		return nil
	}
	restore := exec.Command(program + "-restore")
	restore.Stdin = bytes.NewReader(kept)
	if output, err := restore.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", restore, err, output)
	}
	return nil
}

// removeIPVSServices undoes kube-proxy's ipvs mode, which holds every Service address on one link.
func removeIPVSServices() error {
	link, err := netlink.LinkByName("kube-ipvs0")
	if err != nil {
		return nil //nolint:nilerr // kube-proxy ran in another mode
	}
	addresses, err := netlink.AddrList(link, netlink.FAMILY_ALL)
	if err != nil {
		return err
	}
	held := map[string]bool{}
	for _, address := range addresses {
		held[address.IP.String()] = true
	}
	client, err := ipvs.New()
	if err != nil {
		return err
	}
	services, err := client.Services()
	if err = ignoreMissing(err); err != nil {
		return err
	}
	for _, service := range services {
		if held[service.Address.String()] {
			if err := client.RemoveService(service.Service); err != nil {
				return err
			}
		}
	}
	return netlink.LinkDel(link)
}
