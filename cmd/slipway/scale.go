package main

import (
	"context"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/slipway-k8s/slipway/pkg/processor"
)

type editFunc func(context.Context, processor.Target, processor.Selection, processor.Options) (*processor.Plan, error)

func newAddCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "add", Aliases: []string{"scale-up"}, Short: "Join hosts to a cluster", Args: cobra.NoArgs}
	addEdit(cmd, addChangeFlags(cmd), processor.Add)
	return cmd
}

func newDeleteCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "delete", Aliases: []string{"scale-down"}, Short: "Drain hosts, take them out of a cluster and clean them", Args: cobra.NoArgs}
	flags := addChangeFlags(cmd)
	flags.addForceFlag()
	flags.addRemovalFlags()
	addEdit(cmd, flags, processor.Delete)
	return cmd
}

func addEdit(cmd *cobra.Command, flags *changeFlags, edit editFunc) {
	var masters, nodes addressList
	addHostFlags(cmd, &masters, &nodes)
	target := addTargetFlags(cmd)
	dryRun := cmd.Flags().Bool("dry-run", false, "only show the plan")
	call := func(ctx context.Context, options processor.Options) (*processor.Plan, error) {
		target, err := target()
		if err != nil {
			return nil, err
		}
		return edit(ctx, target, processor.Selection{Masters: masters, Nodes: nodes, DryRun: *dryRun}, options)
	}
	cmd.RunE = func(*cobra.Command, []string) error {
		if *dryRun {
			return flags.show(call)
		}
		return flags.run(call)
	}
}

func addHostFlags(cmd *cobra.Command, masters, nodes pflag.Value) {
	cmd.Flags().Var(masters, "masters", "masters, as a list of addresses, ranges and CIDRs")
	cmd.Flags().Var(nodes, "nodes", "workers, as a list of addresses, ranges and CIDRs")
}
