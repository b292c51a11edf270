package main

import (
	"context"
	"net/netip"
	"os"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/lab"
	"github.com/slipway-k8s/slipway/internal/state"
)

func newLabExecCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "exec [flags] -- COMMAND...",
		Short:   "Run a command of this machine inside a lab's network",
		Example: "  slipway lab exec -c demo -- slipway apply -f Clusterfile",
		Args:    cobra.MinimumNArgs(1),
	}
	name := addClusterFlag(cmd)
	cmd.Flags().SetInterspersed(false)
	cmd.RunE = func(cmd *cobra.Command, argv []string) error {
		l, err := lab.Open(cmd.Context(), *name)
		if err != nil {
			return err
		}
		defer l.Close()
		if err := os.Setenv(state.SiteVariable, l.Site()); err != nil {
			return err
		}
		return l.Exec(cmd.Context(), argv, labSitesDir())
	}
	return cmd
}

func newLabShellCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "shell [flags] IP [-- COMMAND...]",
		Short:   "Run a command or a shell as root on a lab host, not through its sshd",
		Example: "  slipway lab shell -c demo 10.77.0.11 -- journalctl -u kubelet",
		Args:    cobra.MinimumNArgs(1),
	}
	name := addClusterFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return onLabHost(cmd.Context(), *name, args[0], func(l *lab.Lab, ctx context.Context, ip netip.Addr) error {
			status, err := l.Shell(ctx, ip, args[1:])
			if status != 0 {
				return exitStatus(status)
			}
			return err
		})
	}
	return cmd
}
