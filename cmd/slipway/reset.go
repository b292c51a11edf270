package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/pkg/processor"
)

func newResetCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "reset", Short: "Destroy a cluster, and remove from its hosts what Slipway installed", Args: cobra.NoArgs}
	target, flags := addTargetFlags(cmd), addChangeFlags(cmd)
	flags.addForceFlag()
	cmd.RunE = func(*cobra.Command, []string) error {
		return flags.run(func(ctx context.Context, options processor.Options) (*processor.Plan, error) {
			target, err := target()
			if err != nil {
				return nil, err
			}
			return processor.Reset(ctx, target, options)
		})
	}
	return cmd
}
