package main

import (
	"fmt"
	"net/netip"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/fault"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
	"github.com/slipway-k8s/slipway/pkg/processor"
)

// addressList is a flag that may repeat, each time with addresses, ranges and CIDRs.
type addressList []netip.AddrPort

func (l *addressList) Type() string { return "ips" }

func (l *addressList) String() string {
	if len(*l) == 0 {
		return ""
	}
	return fmt.Sprint(l.ips())
}

func (l *addressList) Set(value string) error {
	addresses, err := clusterfile.ParseAddresses(value)
	if err == nil && len(addresses) == 0 {
		return fault.BadInput("no address is given")
	}
	*l = append(*l, addresses...)
	return err
}

func (l addressList) ips() []netip.Addr {
	ips := make([]netip.Addr, len(l))
	for i, address := range l {
		ips[i] = address.Addr()
	}
	return ips
}

// pathValue is a flag whose path may be recorded, and so must not depend on the working directory.
type pathValue struct{ path *string }

func (p pathValue) Type() string   { return "file" }
func (p pathValue) String() string { return *p.path }

func (p pathValue) Set(value string) (err error) {
	if *p.path = value; !strings.HasPrefix(value, "~/") {
		*p.path, err = filepath.Abs(value)
	}
	return err
}

// addConnectionFlags adds the flags of every verb that contacts hosts. The result is called once they are parsed.
func addConnectionFlags(cmd *cobra.Command) func() processor.Options {
	var options processor.Options
	var accepted addressList
	flags, login := cmd.Flags(), &options.Login
	flags.StringVarP(&login.User, "user", "u", "", "SSH user, for hosts that no Clusterfile describes")
	flags.Uint16Var(&login.Port, "port", 0, "SSH port")
	flags.StringVarP(&login.Password.Inline, "passwd", "p", "", "SSH and sudo password (other users of this machine can see it)")
	flags.Var(pathValue{&login.Password.File}, "passwd-file", "file that holds the password")
	flags.StringVar(&login.Password.Variable, "passwd-env", "", "variable that holds the password")
	flags.VarP(pathValue{&login.KeyFile}, "pk", "i", "SSH private key")
	flags.StringVar(&login.KeyPassphrase.Inline, "pk-passwd", "", "passphrase of the key")
	cmd.MarkFlagsMutuallyExclusive("passwd", "passwd-file", "passwd-env")
	flags.Var(&accepted, "accept-host-key", "trust the new SSH key of these reinstalled hosts")
	flags.DurationVar(&options.ConnectTimeout, "connect-timeout", processor.DefaultConnectTimeout, "limit for reaching a host and logging in")
	flags.DurationVar(&options.CommandTimeout, "command-timeout", processor.DefaultCommandTimeout, "limit for one command on a host")
	flags.DurationVar(&options.WaitTimeout, "wait-timeout", processor.DefaultWaitTimeout, "limit for one condition in the cluster")
	return func() processor.Options {
		options.AcceptHostKeys = accepted.ips()
		if debug, _ := flags.GetBool("debug"); debug {
			options.Debug = cmd.ErrOrStderr()
		}
		return options
	}
}

// addTargetFlags adds the ways to name a cluster. The result is called once they are parsed.
func addTargetFlags(cmd *cobra.Command) func() (processor.Target, error) {
	var from addressList
	name := addClusterFlag(cmd)
	file := addFileFlagsAs(cmd, "", "find the cluster through this Clusterfile")
	cmd.Flags().Var(&from, "from", "find the cluster through this master")
	_ = cmd.RegisterFlagCompletionFunc("cluster", completeClusterNames)
	return func() (target processor.Target, err error) {
		named := cmd.Flags().Changed("cluster")
		if len(from) > 1 {
			return target, fault.BadInput("--from takes one master")
		}
		if len(from) == 1 {
			target.Master = from[0]
		}
		if named || len(from) == 0 {
			target.Name = strings.TrimSpace(*name)
		}
		if !cmd.Flags().Changed("Clusterfile") {
			return target, nil
		}
		if target.Cluster, err = file.load(); err == nil && named && target.Cluster.Name != target.Name {
			err = fault.BadInput("%s describes cluster %q, not %q", file.path, target.Cluster.Name, target.Name)
		}
		return target, err
	}
}

func completeClusterNames(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	home, err := state.OpenHome("")
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	return home.ClusterNames(), cobra.ShellCompDirectiveNoFileComp
}
