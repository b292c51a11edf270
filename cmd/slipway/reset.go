package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/pkg/processor"
)

func newResetCommand() *cobra.Command {
	flags := newTargetedChange("reset", "Destroy a cluster, and remove from its hosts what Slipway installed", processor.Reset)
	flags.addForceFlag()
	return flags.cmd
}

func newRecoverCommand() *cobra.Command {
	return newTargetedChange("recover --from IP", "Rebuild etcd from one surviving master after the quorum is lost", processor.Recover).cmd
}

func newTargetedChange(use, short string, change func(context.Context, processor.Target, processor.Options) (*processor.Plan, error)) *changeFlags {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs}
	target, flags := addTargetFlags(cmd), addChangeFlags(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		return flags.run(func(ctx context.Context, options processor.Options) (*processor.Plan, error) {
			target, err := target()
			if err != nil {
				return nil, err
			}
			return change(ctx, target, options)
		})
	}
	return flags
}
