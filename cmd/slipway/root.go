package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/fault"
)

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "slipway",
		Short:         "Build and maintain Kubernetes clusters over SSH",
		Version:       currentVersion().Version,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(
		newValidateCommand(),
		newPlanCommand(),
		newApplyCommand(),
		newAddCommand(),
		newDeleteCommand(),
		newRecoverCommand(),
		newResetCommand(),
		newStatusCommand(),
		newKubeconfigCommand(),
		newClusterfileCommand(),
		newRunCommand(),
		newGenCommand(),
		newExecCommand(),
		newScpCommand(),
		newCertCommand(),
		newVersionCommand(),
		newImageCommand(),
		newLabCommand(),
	)
	root.AddGroup(&cobra.Group{ID: "images", Title: "Commands for sealos images:"})
	for _, cmd := range []*cobra.Command{
		newBuildCommand(), newPullCommand(), newPushCommand(), newLoginCommand(), newLogoutCommand(), newLoadCommand(),
		newSaveCommand(), newImagesCommand(), newTagCommand(), newRmiCommand(), newInspectCommand(),
	} {
		cmd.GroupID = "images"
		root.AddCommand(cmd)
	}
	root.PersistentFlags().Bool("debug", false, "also print the run's log")
	return root
}

// execute runs the command line. Whatever cobra rejects before a command starts is bad input.
func execute(ctx context.Context) error {
	root := newRootCommand()
	started := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		if err := cmd.ValidateRequiredFlags(); err != nil {
			return err
		}
		if err := cmd.ValidateFlagGroups(); err != nil {
			return err
		}
		started = true
		return nil
	}
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && !started {
		return fault.BadInput("%w\nSee '%s --help'.", err, cmd.CommandPath())
	}
	return err
}
