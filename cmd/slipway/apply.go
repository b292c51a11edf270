package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/render"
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
	file, flags, ignoreBudgets := addFileFlag(cmd), addChangeFlags(cmd), addBudgetFlag(cmd)
	dryRun := cmd.Flags().Bool("dry-run", false, "only show the plan")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *dryRun {
			return showPlan(cmd, *file, flags.options(), *ignoreBudgets, *flags.format)
		}
		return flags.run(func(ctx context.Context, options processor.Options) (*processor.Plan, error) {
			cluster, err := clusterfile.Load(*file)
			if err != nil {
				return nil, err
			}
			options.IgnoreDisruptionBudgets = *ignoreBudgets
			return processor.Apply(ctx, cluster, options)
		})
	}
	return cmd
}

func newPlanCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "plan", Short: "Show what apply would change, and change nothing", Args: cobra.NoArgs}
	file, format, options, ignoreBudgets := addFileFlag(cmd), addOutputFlag(cmd), addConnectionFlags(cmd), addBudgetFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return showPlan(cmd, *file, options(), *ignoreBudgets, *format)
	}
	return cmd
}

func addBudgetFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("ignore-disruption-budgets", false, "let a drain delete pods that a disruption budget protects")
}

func showPlan(cmd *cobra.Command, file string, options processor.Options, ignoreBudgets bool, format outputFormat) error {
	cluster, err := clusterfile.Load(file)
	if err != nil {
		return err
	}
	options.IgnoreDisruptionBudgets, options.Events = ignoreBudgets, render.Notes(cmd.ErrOrStderr())
	plan, err := processor.Preview(cmd.Context(), cluster, options)
	if err != nil {
		return err
	}
	if format == formatText {
		render.Plan(cmd.OutOrStdout(), plan)
	} else if err := printJSON(cmd.OutOrStdout(), plan); err != nil {
		return err
	}
	return plan.Err()
}
