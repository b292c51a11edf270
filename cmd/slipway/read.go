package main

import (
	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/internal/render"
	"github.com/slipway-k8s/slipway/internal/templates"
	"github.com/slipway-k8s/slipway/pkg/processor"
)

// newReadCommand makes a verb that finds a cluster and prints something of it.
func newReadCommand(use, short string, read func(*cobra.Command, processor.Target, processor.Options) error) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs}
	target, options := addTargetFlags(cmd), addConnectionFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		target, err := target()
		if err != nil {
			return err
		}
		options := options()
		options.Events = render.Notes(cmd.ErrOrStderr())
		return read(cmd, target, options)
	}
	return cmd
}

func newStatusCommand() *cobra.Command {
	var format *outputFormat
	cmd := newReadCommand("status", "Show a cluster's hosts, etcd members and health",
		func(cmd *cobra.Command, target processor.Target, options processor.Options) error {
			status, err := processor.ReadStatus(cmd.Context(), target, options)
			if err != nil {
				return err
			}
			if *format == formatJSON {
				return printJSON(cmd.OutOrStdout(), status)
			}
			render.Status(cmd.OutOrStdout(), status)
			return nil
		})
	format = addOutputFlag(cmd)
	return cmd
}

func newKubeconfigCommand() *cobra.Command {
	return newReadCommand("kubeconfig", "Print the administrator's kubeconfig",
		func(cmd *cobra.Command, target processor.Target, options processor.Options) error {
			kubeconfig, err := processor.Kubeconfig(cmd.Context(), target, options)
			if err == nil {
				_, err = cmd.OutOrStdout().Write(kubeconfig)
			}
			return err
		})
}

func newClusterfileCommand() *cobra.Command {
	return newReadCommand("clusterfile", "Print the Clusterfile that a cluster's masters hold",
		func(cmd *cobra.Command, target processor.Target, options processor.Options) error {
			cluster, err := processor.ReadClusterfile(cmd.Context(), target, options)
			if err != nil {
				return err
			}
			text, err := cluster.Marshal()
			if err == nil {
				_, err = cmd.OutOrStdout().Write(templates.Escape(text))
			}
			return err
		})
}
