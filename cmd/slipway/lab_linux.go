package main

import (
	"context"
	"fmt"
	"io"
	"net/netip"
	"os"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/fault"
	"github.com/slipway-k8s/slipway/internal/lab"
	"github.com/slipway-k8s/slipway/internal/state"
)

func newLabCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "lab",
		Short: "Rehearse a Clusterfile on throwaway hosts on this machine",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(
		newLabUpCommand(),
		newLabExecCommand(),
		newLabShellCommand(),
		newLabHostCommand("stop", "Cut a host's power", (*lab.Lab).Stop),
		newLabHostCommand("start", "Boot a stopped host from the disk it has", (*lab.Lab).Start),
		newLabHostCommand("wipe", "Reinstall a host: blank disk, new machine id and host keys", (*lab.Lab).Wipe),
		newLabDownCommand(),
		newLabListCommand(),
		&cobra.Command{Use: lab.BootVerb, Hidden: true, RunE: func(*cobra.Command, []string) error { return lab.Boot() }},
		&cobra.Command{Use: lab.GuestVerb, Hidden: true, RunE: func(cmd *cobra.Command, _ []string) error { return lab.Guest(cmd.Context()) }},
	)
	for _, verb := range cmd.Commands() {
		verb.PreRunE = func(*cobra.Command, []string) error {
			if os.Geteuid() != 0 {
				return fault.Refused("a lab is made of namespaces and cgroups, which needs root: run this with sudo")
			}
			return nil
		}
	}
	return cmd
}

func newLabHostCommand(verb, summary string, act func(*lab.Lab, context.Context, netip.Addr) error) *cobra.Command {
	cmd := &cobra.Command{Use: verb + " IP", Short: summary, Args: cobra.ExactArgs(1)}
	name := addClusterFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return onLabHost(cmd.Context(), *name, args[0], act) }
	return cmd
}

func onLabHost(ctx context.Context, name, address string, act func(*lab.Lab, context.Context, netip.Addr) error) error {
	ip, err := parseLabHost(address)
	if err != nil {
		return err
	}
	l, err := lab.Open(ctx, name)
	if err != nil {
		return err
	}
	defer l.Close()
	return act(l, ctx, ip)
}

func newLabDownCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "down", Short: "Remove a lab, and forget its host keys and cluster records", Args: cobra.NoArgs}
	name := addClusterFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		existed, err := lab.Down(cmd.Context(), *name, labSitesDir())
		switch {
		case err != nil:
			return err
		case existed:
			fmt.Fprintf(cmd.ErrOrStderr(), "Removed lab %s.\n", *name)
		default:
			fmt.Fprintf(cmd.ErrOrStderr(), "There is no lab named %s.\n", *name)
		}
		return nil
	}
	return cmd
}

func newLabListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List this machine's labs and their hosts", Args: cobra.NoArgs}
	format := addOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		labs, err := lab.List()
		if err != nil {
			return err
		}
		if *format == formatJSON {
			return printJSON(cmd.OutOrStdout(), labs)
		}
		return printLabs(cmd.OutOrStdout(), labs...)
	}
	return cmd
}

func printLabs(w io.Writer, labs ...lab.Status) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "LAB\tHOST\tKIND\tSSH\tPOWER")
	for _, l := range labs {
		if len(l.Hosts) == 0 {
			fmt.Fprintf(table, "%s\t-\t-\t-\t-\n", l.Name)
		}
		for _, host := range l.Hosts {
			kind, power := "namespace", "off"
			if host.VM {
				kind = "vm"
			}
			if host.Running {
				power = "on"
			}
			fmt.Fprintf(table, "%s\t%s\t%s\t%s@%s\t%s\n", l.Name, host.Name, kind, host.User, netip.AddrPortFrom(host.IP, host.Port), power)
		}
	}
	return table.Flush()
}

func parseLabHost(text string) (netip.Addr, error) {
	ip, err := netip.ParseAddr(text)
	if err != nil {
		return ip, fault.BadInput("%q is not the IP address of a host", text)
	}
	return ip, nil
}

// labSitesDir is empty if there is no usable home, where nothing can have been stored either.
func labSitesDir() string {
	home, err := state.OpenHome("")
	if err != nil {
		return ""
	}
	return home.SitesDir()
}
