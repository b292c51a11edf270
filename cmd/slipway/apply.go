package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/pkg/clusterfile"
	"github.com/slipway-k8s/slipway/pkg/processor"
)

func newApplyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply",
		Short: "Bring the hosts to the state that a Clusterfile describes",
		Long:  "Create, grow, shrink or repair the cluster that a Clusterfile describes. If a run is interrupted, run it again.",
		Args:  cobra.NoArgs,
	}
	flags := addChangeFlags(cmd)
	file := flags.addFileFlags()
	dryRun := cmd.Flags().Bool("dry-run", false, "only show the plan")
	cmd.RunE = func(*cobra.Command, []string) error {
		if *dryRun {
			return flags.show(withFile(file, processor.Preview))
		}
		return flags.run(withFile(file, processor.Apply))
	}
	return cmd
}

func newPlanCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "plan", Short: "Show what apply would change, and change nothing", Args: cobra.NoArgs}
	flags := addPlanFlags(cmd)
	file := flags.addFileFlags()
	cmd.RunE = func(*cobra.Command, []string) error { return flags.show(withFile(file, processor.Preview)) }
	return cmd
}

func withFile(file *fileFlags, call func(context.Context, *clusterfile.Cluster, processor.Options) (*processor.Plan, error)) planCall {
	return func(ctx context.Context, options processor.Options) (*processor.Plan, error) {
		cluster, err := file.load()
		if err != nil {
			return nil, err
		}
		return call(ctx, cluster, options)
	}
}
