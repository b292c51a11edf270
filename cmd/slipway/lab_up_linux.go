package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/fault"
	"github.com/slipway-k8s/slipway/internal/lab"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

func newLabUpCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Boot a blank host for each address in a Clusterfile, in an isolated network",
		Args:  cobra.NoArgs,
	}
	file := addFileFlags(cmd)
	format := addOutputFlag(cmd)
	spares := cmd.Flags().StringArray("spare", nil, "more hosts, with the cluster-wide login: addresses, ranges (A-B) or CIDRs, separated by commas")
	vms := cmd.Flags().StringArray("vm", nil, "hosts to run under QEMU, with a kernel of their own, written as for --spare; a new address is one more spare")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cluster, err := file.load()
		if err != nil {
			return err
		}
		hosts, err := labHosts(cluster, *spares)
		if err != nil {
			return err
		}
		if hosts, err = withVMs(cluster, hosts, *vms); err != nil {
			return err
		}
		status, err := lab.Up(cmd.Context(), cluster.Name, hosts, cmd.ErrOrStderr())
		if err != nil {
			return err
		}
		if *format == formatJSON {
			return printJSON(cmd.OutOrStdout(), status)
		}
		if err := printLabs(cmd.OutOrStdout(), status); err != nil {
			return err
		}
		fmt.Fprintf(cmd.ErrOrStderr(), "\nReach the hosts with 'slipway lab exec -c %s -- COMMAND'. Remove them with 'slipway lab down -c %[1]s'.\n", cluster.Name)
		return nil
	}
	return cmd
}

func labHosts(cluster *clusterfile.Cluster, spareLists []string) ([]lab.Host, error) {
	var hosts []lab.Host
	inFile := map[netip.Addr]bool{}
	for _, host := range cluster.Hosts {
		login, err := labLogin(host.SSH)
		if err != nil {
			return nil, fault.BadInput("%s: %w", host.IP, err)
		}
		hosts = append(hosts, lab.Host{IP: host.IP, Login: login})
		inFile[host.IP] = true
	}
	for _, list := range spareLists {
		addresses, err := clusterfile.ParseAddresses(list)
		if err != nil {
			return nil, fault.BadInput("--spare: %w", err)
		}
		for _, address := range addresses {
			// The same command still works after a spare has been added to the file.
			if inFile[address.Addr()] {
				continue
			}
			spare, err := spareHost(cluster, address)
			if err != nil {
				return nil, fault.BadInput("--spare: %w", err)
			}
			hosts = append(hosts, spare)
		}
	}
	return hosts, nil
}

// withVMs marks the listed hosts as VMs, and adds those that are new as spares.
func withVMs(cluster *clusterfile.Cluster, hosts []lab.Host, vmLists []string) ([]lab.Host, error) {
	for _, list := range vmLists {
		addresses, err := clusterfile.ParseAddresses(list)
		if err != nil {
			return nil, fault.BadInput("--vm: %w", err)
		}
		for _, address := range addresses {
			index := slices.IndexFunc(hosts, func(host lab.Host) bool { return host.IP == address.Addr() })
			if index < 0 {
				spare, err := spareHost(cluster, address)
				if err != nil {
					return nil, fault.BadInput("--vm: %w", err)
				}
				index, hosts = len(hosts), append(hosts, spare)
			}
			if port := hosts[index].Login.Port; address.Port() != 0 && address.Port() != port {
				return nil, fault.BadInput("--vm: %s already has the SSH port %d", address.Addr(), port)
			}
			hosts[index].VM = true
		}
	}
	return hosts, nil
}

func spareHost(cluster *clusterfile.Cluster, address netip.AddrPort) (lab.Host, error) {
	login, err := labLogin(cluster.SSH)
	login.Port = cmp.Or(address.Port(), login.Port)
	return lab.Host{IP: address.Addr(), Login: login}, err
}

func labLogin(ssh clusterfile.SSH) (lab.Login, error) {
	password, passwordErr := ssh.Password.Resolve()
	passphrase, passphraseErr := ssh.KeyPassphrase.Resolve()
	login := lab.Login{User: ssh.User, Port: ssh.Port, Password: password, KeyFile: ssh.KeyFile, KeyData: ssh.KeyData, KeyPassphrase: passphrase}
	return login, errors.Join(passwordErr, passphraseErr)
}
